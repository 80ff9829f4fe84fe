//! Who is asking. A token is needed on loopback too, where any program or web page can knock.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use wakeful_journal::UserId;

use super::{App, Problem};

/// Holds and compares only hashes, so the time that a comparison takes gives nothing away.
pub struct Tokens {
    owner: UserId,
    hashes: Vec<[u8; 32]>,
}

impl Tokens {
    pub fn new(owner: UserId, tokens: impl IntoIterator<Item = String>) -> Self {
        Self {
            owner,
            hashes: tokens.into_iter().map(|token| Sha256::digest(token).into()).collect(),
        }
    }

    fn user(&self, authorization: &[u8]) -> Option<UserId> {
        let (scheme, token) = authorization.split_at_checked("Bearer ".len())?;
        let is_known = self.hashes.contains(&Sha256::digest(token.trim_ascii()).into());
        (scheme.eq_ignore_ascii_case(b"Bearer ") && is_known).then(|| self.owner.clone())
    }
}

/// Gives the handlers an `Extension<UserId>`.
pub async fn check(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    let authorization = request.headers().get(header::AUTHORIZATION);
    let Some(user) = authorization.and_then(|value| app.tokens.user(value.as_bytes())) else {
        let detail = "The token is missing or wrong. Send `Authorization: Bearer TOKEN`, with the token \
                      from the file `token` in the server's home, or the server's WAKEFUL_TOKEN.";
        return (
            [(header::WWW_AUTHENTICATE, "Bearer")],
            Problem::new(StatusCode::UNAUTHORIZED, detail),
        )
            .into_response();
    };
    request.extensions_mut().insert(user);
    next.run(request).await
}
