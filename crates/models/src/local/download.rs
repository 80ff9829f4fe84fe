//! Downloads a GGUF file from Hugging Face. It gets its name only once it is whole and verified.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use reqwest::header::RANGE;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use wakeful_journal::Fault;

use crate::{Env, fault, http};

const USUAL_QUANT: &str = "Q4_K_M";
const STALL: Duration = Duration::from_mins(1);
const BAR: &str = "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left";

pub(super) struct Download {
    hub: Url,
    token: Option<SecretString>,
    repo: String,
    quant: Option<String>,
    pub file: PathBuf,
    /// The bytes done and the bytes in all, during an attempt.
    pub progress: watch::Sender<Option<(u64, u64)>>,
}

/// An entry in a repository's list of files.
#[derive(Deserialize)]
struct Entry {
    path: String,
    lfs: Option<Stored>,
}

#[derive(Deserialize)]
struct Stored {
    /// The SHA-256, in hex.
    oid: String,
    size: u64,
}

impl Download {
    pub fn new(name: &str, folder: &Path, env: Env<'_>) -> Result<Self, String> {
        let (repo, quant) = name.split_once(':').map_or((name, None), |(r, q)| (r, Some(q)));
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if repo.split('/').count() != 2 || !repo.split('/').chain(quant).all(is_word) {
            return Err(format!(
                "`{name}` is neither a .gguf file nor a Hugging Face name such as \
                 `owner/repo:Q4_K_M`."
            ));
        }
        let hub = env("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        Ok(Self {
            hub: http::parse_url(&hub).map_err(|_| "HF_ENDPOINT is not an HTTP address.")?,
            token: env("HF_TOKEN").map(SecretString::from),
            repo: repo.to_owned(),
            quant: quant.map(str::to_owned),
            file: folder.join(format!("{}.gguf", name.replace(['/', ':'], "--"))),
            progress: watch::Sender::new(None),
        })
    }

    /// Goes on from where the last attempt stopped. Once the file is there, it asks nobody.
    pub async fn fetch(&self) -> Result<&Path, Fault> {
        let fetched = self.attempt().await;
        self.progress.send_replace(None);
        fetched
    }

    async fn attempt(&self) -> Result<&Path, Fault> {
        if self.file.exists() {
            return Ok(&self.file);
        }
        let unwritable = |error| self.unwritable(error);
        let path = self.file.with_extension("partial");
        let partial = open_locked(&path).await.map_err(unwritable)?;
        if self.file.exists() {
            // Another table that names the same model had the lock.
            _ = fs::remove_file(&path);
            return Ok(&self.file);
        }
        // This client follows redirects, and leaves the token behind when the host changes.
        let client = http::client_for(&self.hub).read_timeout(STALL).build();
        let client = client.map_err(|error| self.broken(error))?;
        let (name, stored) = self.choose(&client).await?;
        let mut partial = tokio::fs::File::from_std(partial);
        self.receive(&client, &name, stored.size, &mut partial).await?;
        partial.sync_all().await.map_err(unwritable)?;

        let whole = File::open(&path).map_err(unwritable)?;
        let hash = tokio::task::spawn_blocking(|| sha256(whole)).await;
        if hash.map_err(io::Error::from).flatten().map_err(unwritable)? != stored.oid {
            fs::remove_file(&path).map_err(unwritable)?;
            return Err(fault::busy(format!("{name} arrived damaged, and will be fetched again.")));
        }
        fs::rename(&path, &self.file).map_err(unwritable)?;
        Ok(&self.file)
    }

    async fn choose(&self, client: &Client) -> Result<(String, Stored), Fault> {
        let repo = &self.repo;
        let request = self.get(client, &format!("api/models/{repo}/tree/main"));
        let listing = http::json(self.send(request.query(&[("recursive", "true")])).await?).await;
        let entries: Vec<Entry> =
            listing.and_then(|it| serde_json::from_value(it).ok()).ok_or_else(|| {
                fault::busy(format!("{} did not list the files of {repo}.", http::host(&self.hub)))
            })?;
        // A projector is not a model, and nor is one part of a split file.
        let is_model = |path: &str| {
            path.ends_with(".gguf") && !path.contains("mmproj") && !path.contains("-of-0")
        };
        let mut models: Vec<_> = (entries.into_iter().filter(|entry| is_model(&entry.path)))
            .filter_map(|entry| Some((entry.path, entry.lfs?)))
            .collect();
        models.sort_by_key(|(path, _)| path.len());

        let quant = self.quant.as_deref().unwrap_or(USUAL_QUANT);
        let ending = format!("{}.gguf", quant.to_lowercase());
        let matches = |path: &str| {
            let path = path.to_lowercase();
            let start = path.strip_suffix(&ending);
            start.is_some_and(|start| !start.ends_with(char::is_alphanumeric))
        };
        let only = (self.quant.is_none() && models.len() == 1).then_some(0);
        if let Some(at) = models.iter().position(|(path, _)| matches(path)).or(only) {
            return Ok(models.swap_remove(at));
        }
        let names: Vec<_> = models.iter().take(30).map(|(path, _)| path.as_str()).collect();
        Err(fault::denied(match names.is_empty() {
            true => format!("{repo} has no model in one GGUF file. Set `model` to one that has."),
            false => format!(
                "{repo} has no {quant} file. Set `model` to `{repo}:QUANT`, with the ending of one \
                 of these: {}.",
                names.join(", ")
            ),
        }))
    }

    async fn receive(
        &self,
        client: &Client,
        name: &str,
        size: u64,
        partial: &mut tokio::fs::File,
    ) -> Result<(), Fault> {
        let unwritable = |error| self.unwritable(error);
        let mut have = partial.metadata().await.map_err(unwritable)?.len();
        self.progress.send_replace(Some((have.min(size), size)));
        if have >= size {
            return Ok(());
        }
        let request = self.get(client, &format!("{}/resolve/main/{name}", self.repo));
        let mut response = self.send(request.header(RANGE, format!("bytes={have}-"))).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            have = 0;
            partial.set_len(0).await.map_err(unwritable)?;
        }
        tracing::info!("Downloading {name} ({} MB) to {}.", size / 1_000_000, self.file.display());
        let style =
            ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(size).with_style(style).with_message(name.to_owned());
        let bar = bar.with_position(have);
        bar.reset_eta();
        while have < size {
            let chunk = response.chunk().await.map_err(|error| self.broken(error))?;
            let chunk = chunk.ok_or_else(|| fault::busy(format!("{name} stopped arriving.")))?;
            partial.write_all(&chunk).await.map_err(unwritable)?;
            partial.flush().await.map_err(unwritable)?;
            have += chunk.len() as u64;
            bar.set_position(have);
            self.progress.send_replace(Some((have.min(size), size)));
        }
        Ok(())
    }

    fn get(&self, client: &Client, path: &str) -> RequestBuilder {
        let mut url = self.hub.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/'));
        }
        match &self.token {
            Some(token) => client.get(url).bearer_auth(token.expose_secret()),
            None => client.get(url),
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let response = request.send().await.map_err(|error| self.broken(error))?;
        let status = response.status().as_u16();
        let what = format!("{} answered {status} for {}.", http::host(&self.hub), self.repo);
        match status {
            200..300 => Ok(response),
            401 | 403 | 404 => Err(fault::denied(format!(
                "{what} Check the name in `model`. A private or gated model needs HF_TOKEN."
            ))),
            _ => Err(fault::busy(what)),
        }
    }

    fn broken(&self, error: reqwest::Error) -> Fault {
        let (repo, cause) = (&self.repo, fault::cause(error));
        fault::busy(format!("The download of {repo} failed: {cause}. It will be resumed."))
    }

    fn unwritable(&self, error: io::Error) -> Fault {
        let file = self.file.display();
        fault::denied(format!("{file} cannot be saved: {error}. Check the disk's free space."))
    }
}

async fn open_locked(path: &Path) -> io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let file = File::options().create(true).append(true).open(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_secs(1)).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

fn sha256(mut file: File) -> io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
