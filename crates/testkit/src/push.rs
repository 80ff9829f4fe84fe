//! A push service on loopback, and the browser that it delivers to.
//!
//! It shares no code with the product's sender, so that each checks the other.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::any;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::agreement::{self, ECDH_P256, EphemeralPrivateKey};
use ring::error::Unspecified;
use ring::{aead, hmac, signature};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;

const PATH: &str = "/push/secret";
/// Only a failing test waits this long.
const DEADLINE: Duration = Duration::from_secs(60);

/// Listens until it is dropped. It must be started within a tokio runtime.
pub struct PushService {
    address: SocketAddr,
    browser: Browser,
    status: Arc<AtomicU16>,
    count: Arc<AtomicUsize>,
    accepted: Mutex<mpsc::UnboundedReceiver<(HeaderMap, Bytes)>>,
    server: JoinHandle<()>,
}

/// A push that was verified and decrypted.
pub struct Push {
    pub payload: Value,
    pub topic: Option<String>,
    /// The public key that signed it, in base64url.
    pub sender: String,
}

impl PushService {
    pub fn start() -> Self {
        let (status, count) = (Arc::new(AtomicU16::new(201)), Arc::new(AtomicUsize::new(0)));
        let (accept, accepted) = mpsc::unbounded_channel();
        let (answer, counted) = (status.clone(), count.clone());
        let take = async move |headers: HeaderMap, body: Bytes| {
            let status = StatusCode::from_u16(answer.load(SeqCst)).expect("it is an HTTP status");
            counted.fetch_add(1, SeqCst);
            if status.is_success() {
                _ = accept.send((headers, body));
            }
            // Whoever follows a redirect is counted again.
            (status, [("location", PATH)])
        };
        let app = axum::Router::new().route(PATH, any(take));
        let listen = || {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            listener.set_nonblocking(true)?;
            anyhow::Ok((listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?))
        };
        let (address, listener) = listen().expect("loopback has a free port");
        let server = tokio::spawn(async { _ = axum::serve(listener, app).await });
        Self { address, browser: Browser::new(), status, count, accepted: accepted.into(), server }
    }

    /// What a browser's `subscription.toJSON()` gives.
    pub fn subscription(&self) -> Value {
        let Browser { public, auth, .. } = &self.browser;
        json!({
            "endpoint": format!("http://{}{PATH}", self.address),
            "expirationTime": null,
            "keys": { "p256dh": BASE64.encode(public), "auth": BASE64.encode(auth) },
        })
    }

    /// Its host and port, for `allow`.
    pub fn host(&self) -> String {
        self.address.to_string()
    }

    /// How many requests have come, whatever they were answered with.
    pub fn count(&self) -> usize {
        self.count.load(SeqCst)
    }

    /// Answers so from now on. Only a push that is answered with success reaches the browser.
    pub fn answer_with(&self, status: u16) {
        self.status.store(status, SeqCst);
    }

    /// The next payload to reach the browser. Panics if the push breaks any rule.
    pub async fn next(&self) -> Value {
        self.next_push().await.payload
    }

    pub async fn next_push(&self) -> Push {
        let next =
            tokio::time::timeout(DEADLINE, async { self.accepted.lock().await.recv().await });
        let (headers, body) = next.await.ok().flatten().expect("a push comes");
        self.open(&headers, &body).expect("the push is valid")
    }

    fn open(&self, headers: &HeaderMap, body: &[u8]) -> Result<Push> {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        header("ttl").context("it has no TTL")?.parse::<u32>()?;
        ensure!(header("content-encoding") == Some("aes128gcm"));
        ensure!(body.len() <= 4_096);
        let topic = header("topic");
        ensure!(topic.is_none_or(|topic| topic.len() <= 32 && BASE64.decode(topic).is_ok()));
        Ok(Push {
            sender: self.verify(header("authorization").context("it is not signed")?)?,
            payload: serde_json::from_slice(&self.browser.decrypt(body)?)?,
            topic: topic.map(str::to_owned),
        })
    }

    /// Returns the key that signed the token.
    fn verify(&self, authorization: &str) -> Result<String> {
        let parameters = authorization.strip_prefix("vapid t=").context("it is not VAPID")?;
        let (token, key) = parameters.split_once(", k=").context("it names no key")?;
        let (signed, mark) = token.rsplit_once('.').context("the token has no signature")?;
        signature::UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_FIXED, BASE64.decode(key)?)
            .verify(signed.as_bytes(), &BASE64.decode(mark)?)
            .map_err(|_| anyhow!("the signature is wrong"))?;

        let part = |text| anyhow::Ok(serde_json::from_slice::<Value>(&BASE64.decode(text)?)?);
        let (header, claims) = signed.split_once('.').context("the token has no claims")?;
        let (header, claims) = (part(header)?, part(claims)?);
        ensure!(header["alg"] == "ES256");
        ensure!(claims["aud"] == format!("http://{}", self.address));
        let life = claims["exp"].as_i64().unwrap_or(0) - jiff::Timestamp::now().as_second();
        ensure!((1..=24 * 60 * 60).contains(&life));
        let contact = claims["sub"].as_str().unwrap_or_default();
        ensure!(contact.starts_with("mailto:") || contact.starts_with("https://"));
        Ok(key.to_owned())
    }
}

impl Drop for PushService {
    fn drop(&mut self) {
        self.server.abort();
    }
}

struct Browser {
    seed: [u8; 32],
    public: Vec<u8>,
    auth: [u8; 16],
}

impl Browser {
    fn new() -> Self {
        // With its top bit clear, any such number is a private key.
        let seed = std::array::from_fn(|_| fastrand::u8(1..128));
        let public = private_key(&seed).and_then(|key| key.compute_public_key());
        let public = public.expect("the seed is a key").as_ref().to_vec();
        Self { seed, public, auth: std::array::from_fn(|_| fastrand::u8(..)) }
    }

    fn decrypt(&self, body: &[u8]) -> Result<Vec<u8>> {
        let (head, record) = body.split_at_checked(86).context("the body is too short")?;
        let (salt, size, sender) = (&head[..16], &head[16..20], &head[21..]);
        ensure!(head[20] == 65 && u32::from_be_bytes(size.try_into()?) as usize > record.len());
        let open = || {
            let peer = agreement::UnparsedPublicKey::new(&ECDH_P256, sender);
            let shared =
                agreement::agree_ephemeral(private_key(&self.seed)?, &peer, <[u8]>::to_vec)?;
            let info = [b"WebPush: info\0".as_slice(), &self.public, sender, &[1]].concat();
            let secret = mac(salt, &mac(&mac(&self.auth, &shared), &info));
            let key = mac(&secret, b"Content-Encoding: aes128gcm\0\x01");
            let nonce = mac(&secret, b"Content-Encoding: nonce\0\x01");
            let nonce = aead::Nonce::try_assume_unique_for_key(&nonce[..12])?;
            aead::LessSafeKey::new(aead::UnboundKey::new(&aead::AES_128_GCM, &key[..16])?)
                .open_in_place(nonce, aead::Aad::empty(), &mut record.to_vec())
                .map(|plain| plain.to_vec())
        };
        let mut plain = open().map_err(|_| anyhow!("it cannot be decrypted"))?;
        while plain.pop_if(|byte| *byte == 0).is_some() {}
        ensure!(plain.pop() == Some(2));
        Ok(plain)
    }
}

#[allow(deprecated, reason = "ring has no other way to use a key for more than one agreement")]
fn private_key(seed: &[u8]) -> Result<EphemeralPrivateKey, Unspecified> {
    EphemeralPrivateKey::generate(&ECDH_P256, &ring::test::rand::FixedSliceRandom { bytes: seed })
}

fn mac(key: &[u8], message: &[u8]) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message).as_ref().to_vec()
}
