//! Asks a running Ollama what it has installed.
//!
//! The context size matters more here than elsewhere: Ollama silently drops what does not fit.

use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Url;
use serde_json::{Value, json};

use crate::Env;
use crate::http::{self, Endpoint};

pub(crate) const PORT: u16 = 11434;
/// What Ollama gives a model unless the machine has a large graphics card.
pub(crate) const SMALLEST_CONTEXT: u64 = 4_096;
const MAX_MODELS: usize = 32;
/// The server's start waits for these.
const FIRST_ANSWER: Duration = Duration::from_secs(1);
const LATER_ANSWERS: Duration = Duration::from_secs(2);

pub(crate) struct Installed {
    pub name: String,
    pub tools: bool,
    pub images: bool,
    /// Known if the model is loaded, or sets its own.
    pub known_context: Option<u64>,
    loaded: bool,
}

impl Installed {
    pub fn context(&self) -> u64 {
        self.known_context.unwrap_or(SMALLEST_CONTEXT)
    }
}

/// Reads `OLLAMA_HOST` as Ollama does: the scheme, the host and the port are all optional.
pub(crate) fn address(env: Env<'_>) -> Result<Url, String> {
    let given = env("OLLAMA_HOST").unwrap_or_default();
    let host = if given.is_empty() || given.starts_with(':') { "127.0.0.1" } else { "" };
    let has_port = given.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let text = match (given.contains("://"), has_port) {
        (true, _) => given,
        (false, true) => format!("http://{host}{given}"),
        (false, false) => format!("http://{host}{given}:{PORT}"),
    };
    http::parse_url(&text)
        .map_err(|_| "OLLAMA_HOST is not an address. Write one such as 127.0.0.1:11434.".to_owned())
}

/// The model that is `wanted`, or else one that supports tools: a loaded one, or the newest.
pub(crate) async fn choose(endpoint: &Endpoint, wanted: Option<&str>) -> Option<Installed> {
    let running = endpoint.ask("/api/ps", None, FIRST_ANSWER).await?;
    if let Some(name) = wanted {
        return inspect(endpoint, name, &running).await;
    }
    let tags = endpoint.ask("/api/tags", None, LATER_ANSWERS).await?;
    // A cloud model would send the owner's messages away without their having chosen it.
    let here = tags["models"].as_array()?.iter().filter(|model| model["remote_host"].is_null());
    let names = here.filter_map(|model| model["name"].as_str()).take(MAX_MODELS);
    let inspections: Vec<_> = names.map(|name| inspect(endpoint, name, &running)).collect();
    let models = join_all(inspections).await;
    models.into_iter().flatten().filter(|model| model.tools).min_by_key(|model| !model.loaded)
}

async fn inspect(endpoint: &Endpoint, name: &str, running: &Value) -> Option<Installed> {
    let shown = endpoint.ask("/api/show", Some(json!({ "model": name })), LATER_ANSWERS).await?;
    let can =
        |what: &str| shown["capabilities"].as_array().is_some_and(|all| all.contains(&what.into()));
    let tagged = format!("{name}:latest");
    let mut running = running["models"].as_array().into_iter().flatten();
    let loaded = running.find(|model| model["name"] == name || model["name"] == *tagged);

    let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let own: Option<u64> =
        parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    let info = &shown["model_info"];
    let architecture = info["general.architecture"].as_str().unwrap_or_default();
    let trained = info[format!("{architecture}.context_length")].as_u64().unwrap_or(u64::MAX);
    let context = own.or(loaded.and_then(|model| model["context_length"].as_u64()));
    Some(Installed {
        name: name.to_owned(),
        tools: can("tools"),
        images: can("vision"),
        known_context: context.filter(|size| *size > 0).map(|size| size.min(trained)),
        loaded: loaded.is_some(),
    })
}
