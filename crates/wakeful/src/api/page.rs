//! Serves the web app.

use std::path::{Component, Path};

use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

use super::{Problem, Shared, origin};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; \
                      media-src 'self' blob:; font-src 'self'; connect-src 'self'; manifest-src 'self'; \
                      worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Answers whatever is not a route.
pub async fn serve(
    State(app): Shared,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let path = if uri.path() == "/" { "/index.html" } else { uri.path() };
    let takes_gzip =
        origin::text(&headers, "accept-encoding").is_some_and(|ways| ways.contains("gzip"));
    let found = if method == Method::GET || method == Method::HEAD {
        find(path, takes_gzip).await
    } else {
        None
    };
    let missing = || {
        Problem::new(
            StatusCode::NOT_FOUND,
            format!("There is no route {}. See /openapi.json.", uri.path()),
        )
    };
    let mut response = found.ok_or_else(missing)?;
    origin::check_host(&app, &headers)?;

    // The names of these files change with their contents.
    let keep = if path.starts_with("/assets/") {
        "public, max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    response.headers_mut().extend(
        [
            (header::CACHE_CONTROL, keep),
            (header::VARY, "accept-encoding"),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
        ]
        .map(|(name, value)| (name, HeaderValue::from_static(value))),
    );
    Ok(response)
}

async fn find(path: &str, takes_gzip: bool) -> Option<Response> {
    // For working on the app without building the server again.
    if let Some(folder) = crate::home::variable("WAKEFUL_WEB_DIR") {
        let inside = Path::new(path.trim_start_matches('/'));
        let is_inside = inside.components().all(|part| matches!(part, Component::Normal(_)));
        let bytes =
            tokio::fs::read(is_inside.then(|| Path::new(&folder).join(inside))?).await.ok()?;
        return Some(
            ([(header::CONTENT_TYPE, wakeful_tools::media_type(path, &bytes))], bytes)
                .into_response(),
        );
    }
    let asset = wakeful_web::asset(path)?;
    let media_type = [(header::CONTENT_TYPE, asset.media_type)];
    Some(match asset.gzip.filter(|_| takes_gzip) {
        Some(gzip) => (media_type, [(header::CONTENT_ENCODING, "gzip")], gzip).into_response(),
        None => (media_type, asset.bytes).into_response(),
    })
}
