//! Secrets at rest: encrypted in the database, under a key that is only in the home.

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SystemRandom, generate};
use wakeful_journal::UserId;
use wakeful_store::Store;

use crate::home::Home;

const KEY_FILE: &str = "secret.key";

/// One user's secrets.
#[derive(Clone)]
pub struct Vault {
    key: LessSafeKey,
    store: Store,
    user: UserId,
}

impl Vault {
    pub fn open(home: &Home, store: Store, user: UserId) -> Result<Self> {
        let text = home.read_or_make(KEY_FILE, || Ok(BASE64_STANDARD.encode(random::<32>()?)))?;
        let key = BASE64_STANDARD
            .decode(text)
            .ok()
            .and_then(|key| UnboundKey::new(&CHACHA20_POLY1305, &key).ok());
        let path = home.path().join(KEY_FILE);
        let key = key.with_context(|| {
            format!(
                "{} is damaged. Restore it, or delete it and enter your keys again.",
                path.display()
            )
        })?;
        Ok(Self { key: LessSafeKey::new(key), store, user })
    }

    /// None also if it was sealed with a key that has since been lost.
    pub async fn get(&self, name: &'static str) -> Result<Option<Vec<u8>>> {
        let Some(mut sealed) = self.store.secret(&self.user, name).await? else { return Ok(None) };
        let opened = sealed.split_first_chunk_mut::<NONCE_LEN>().and_then(|(nonce, rest)| {
            self.key
                .open_in_place(Nonce::assume_unique_for_key(*nonce), self.place(name), rest)
                .ok()
        });
        if opened.is_none() {
            tracing::warn!(
                "The secret `{name}` does not match {KEY_FILE}. Restore that file, or set it up again."
            );
        }
        Ok(opened.map(|secret| secret.to_vec()))
    }

    pub async fn set(&self, name: &'static str, mut secret: Vec<u8>) -> Result<()> {
        let nonce = random::<NONCE_LEN>()?;
        let sealing = self.key.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            self.place(name),
            &mut secret,
        );
        sealing.map_err(|_| anyhow!("The secret is too large to encrypt."))?;
        Ok(self.store.set_secret(&self.user, name, [&nonce[..], &secret].concat()).await?)
    }

    /// Binds a secret to its row, so that it cannot be moved to another.
    fn place(&self, name: &str) -> Aad<String> {
        Aad::from(format!("{} {name}", self.user))
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    Ok(generate(&SystemRandom::new())
        .map_err(|_| anyhow!("The system has no source of randomness."))?
        .expose())
}
