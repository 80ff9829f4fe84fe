//! Web Push: hands a message to a browser's push service (RFC 8030), signed so that the service
//! knows the sender (RFC 8292).

mod encrypt;

use std::error::Error as _;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use reqwest::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE};
use reqwest::{Client, Url, redirect};
use ring::digest::{SHA256, digest};
use ring::error::Unspecified;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde::{Deserialize, Serialize};
use serde_json::json;
use wakeful_computer::{Allow, is_listed, permitted};

/// What is left of the 4,096 bytes that every push service takes.
pub const MAX_PAYLOAD_BYTES: usize = 3_993;
const MAX_URL_BYTES: usize = 4_096;
/// How long the service keeps a message for a device that is offline.
const TTL: Duration = Duration::from_hours(24);
/// Half of the most that is allowed, which leaves room for a wrong clock.
const TOKEN_LIFE: Duration = Duration::from_hours(12);
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The same push would fail again.
    #[error("{0}")]
    Invalid(String),
    #[error("The browser's subscription has ended. Turn notifications on again on that device.")]
    Gone,
    /// It may work later.
    #[error("{0}")]
    Passing(String),
}

/// Where a browser takes its pushes, and the keys, in base64url, that only it can read them with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    pub endpoint: String,
    pub p256dh: String,
    pub auth: String,
}

impl Subscription {
    /// Whether it is well formed. Its address is judged at each push.
    pub fn check(&self) -> Result<(), Error> {
        self.url()?;
        self.encrypt(&[]).map(drop)
    }

    fn url(&self) -> Result<Url, Error> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "https" | "http")
                && url.username().is_empty()
                && url.password().is_none()
        };
        parse_url(&self.endpoint).filter(is_plain).ok_or_else(|| {
            Error::Invalid(format!(
                "The subscription's endpoint is not a web address of at most {MAX_URL_BYTES} \
                 bytes. Send the one that the browser gave."
            ))
        })
    }

    fn encrypt(&self, payload: &[u8]) -> Result<Vec<u8>, Error> {
        let keys = decode(&self.p256dh).zip(decode(&self.auth));
        keys.and_then(|(key, auth)| encrypt::encrypt(&key, &auth, payload).ok()).ok_or_else(|| {
            let why = "The subscription's keys are not valid. Send those that the browser gave.";
            Error::Invalid(why.to_owned())
        })
    }
}

pub struct Sender {
    key: EcdsaKeyPair,
    contact: String,
    allow: Vec<Allow>,
}

impl Sender {
    /// A private key. Keep it: browsers take pushes only under the key that they subscribed with.
    pub fn new_key() -> Vec<u8> {
        let key = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new());
        key.expect("the system has random numbers").as_ref().to_vec()
    }

    /// `contact` tells push services whom to write to. `allow` lists the hosts that may be
    /// private, or without TLS.
    pub fn new(key: &[u8], contact: String, allow: Vec<Allow>) -> Result<Self, Error> {
        if !parse_url(&contact).is_some_and(|url| matches!(url.scheme(), "mailto" | "https")) {
            let why = "The contact for push services is not valid. Give a mailto: or https: URL.";
            return Err(Error::Invalid(why.to_owned()));
        }
        let key = EcdsaKeyPair::from_pkcs8(&ES256, key, &SystemRandom::new()).map_err(|_| {
            let why = "The key for notifications is damaged. Restore it, or make a new one.";
            Error::Invalid(why.to_owned())
        })?;
        Ok(Self { key, contact, allow })
    }

    /// The `applicationServerKey` that a browser subscribes with, in base64url.
    pub fn public_key(&self) -> String {
        BASE64.encode(self.key.public_key())
    }

    /// Makes one attempt. The push replaces any of the same `topic` that is not yet delivered.
    pub async fn send(&self, to: &Subscription, topic: &str, payload: &[u8]) -> Result<(), Error> {
        if payload.len() > MAX_PAYLOAD_BYTES {
            let why = format!("A push is limited to {MAX_PAYLOAD_BYTES} bytes. Shorten it.");
            return Err(Error::Invalid(why));
        }
        let (url, body) = (to.url()?, to.encrypt(payload)?);
        // The rest of the address is a secret, which errors must not show.
        let host = url.host_str().unwrap_or_default();
        let passing = |what: &str| Error::Passing(format!("{host} {what}. Try again later."));
        let authorization = self.authorization(&url).map_err(|_| passing("was not signed for"))?;
        // A topic is at most 32 characters of base64url.
        let topic = BASE64.encode(&digest(&SHA256, topic.as_bytes()).as_ref()[..24]);
        let post = async {
            let request = (self.client(&url).await?.post(url.clone()))
                .header(AUTHORIZATION, authorization)
                .header(CONTENT_ENCODING, "aes128gcm")
                .header(CONTENT_TYPE, "application/octet-stream")
                .header("ttl", TTL.as_secs())
                .header("topic", topic)
                // Otherwise a phone that is dozing gets it only when it wakes.
                .header("urgency", "high");
            let response = request.body(body).send().await;
            response.map_err(|error| passing(&format!("could not be reached: {}", cause(error))))
        };
        let response = tokio::time::timeout(TIMEOUT, post).await;
        match response.map_err(|_| passing("did not answer in time"))??.status().as_u16() {
            200..300 => Ok(()),
            404 | 410 => Err(Error::Gone),
            status @ (408 | 429 | 500..) => Err(passing(&format!("answered {status}"))),
            status => Err(Error::Invalid(format!(
                "{host} refused the push with {status}. Check the server's clock, then turn \
                 notifications off and on again on that device."
            ))),
        }
    }

    fn authorization(&self, url: &Url) -> Result<String, Unspecified> {
        let expiry = jiff::Timestamp::now().as_second() + TOKEN_LIFE.as_secs().cast_signed();
        let header = json!({ "typ": "JWT", "alg": "ES256" });
        let audience = url.origin().ascii_serialization();
        let claims = json!({ "aud": audience, "exp": expiry, "sub": self.contact });
        let token = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let signature = BASE64.encode(self.key.sign(&SystemRandom::new(), token.as_bytes())?);
        Ok(format!("vapid t={token}.{signature}, k={}", self.public_key()))
    }

    /// A client for one push, which connects only to the addresses that were checked.
    async fn client(&self, url: &Url) -> Result<Client, Error> {
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        let mut addresses = permitted(&self.allow, host, port).await.map_err(Error::Passing)?;
        let mut builder = Client::builder().no_proxy().redirect(redirect::Policy::none());
        if url.scheme() == "http" {
            addresses.retain(|&address| is_listed(&self.allow, host, address));
            builder = builder.tls_certs_only([]);
        }
        if addresses.is_empty() {
            return Err(Error::Invalid(format!(
                "{host} is not reached over HTTPS. To push to it all the same, add it to `allow` \
                 under `[computer]` in wakeful.toml."
            )));
        }
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is quick to build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        // This fails only if a provider is installed already.
        _ = provider.install_default();
        builder.resolve_to_addrs(host, &addresses).build().map_err(|error| {
            let cause = cause(error);
            Error::Passing(format!("HTTPS cannot be set up: {cause}. Install ca-certificates."))
        })
    }
}

fn parse_url(text: &str) -> Option<Url> {
    (text.len() <= MAX_URL_BYTES).then(|| Url::parse(text).ok())?
}

fn decode<const N: usize>(text: &str) -> Option<[u8; N]> {
    let text = (text.len() <= 2 * N).then(|| text.trim_end_matches('='))?;
    BASE64.decode(text).ok()?.try_into().ok()
}

/// The innermost reason, which is the one that a person can act on.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |&error| error.source()).last();
    innermost.map_or_else(|| error.to_string(), ToString::to_string)
}
