//! Presets: where each provider is, which API it speaks and where its key is kept.

use reqwest::Url;
use serde::Deserialize;

use crate::{Api, Env, ollama};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Anthropic,
    Openai,
    Xai,
    Openrouter,
    Gemini,
    Deepseek,
    Ollama,
}

pub(crate) struct Preset {
    pub provider: Provider,
    id: &'static str,
    name: &'static str,
    pub api: Api,
    base_url: &'static str,
    /// The variable with which the provider's own SDK is pointed at a gateway.
    base_url_env: Option<&'static str>,
    pub key_env: &'static str,
    pub model: &'static str,
    /// How its models' names begin.
    family: Option<&'static str>,
}

/// The hosted providers, in the order in which their keys are looked for.
static PRESETS: [Preset; 6] = [
    Preset {
        provider: Provider::Anthropic,
        id: "anthropic",
        name: "Anthropic",
        api: Api::Anthropic,
        base_url: "https://api.anthropic.com/v1",
        base_url_env: Some("ANTHROPIC_BASE_URL"),
        key_env: "ANTHROPIC_API_KEY",
        model: "claude-sonnet-5-5",
        family: Some("claude-"),
    },
    Preset {
        provider: Provider::Openai,
        id: "openai",
        name: "OpenAI",
        api: Api::OpenaiResponses,
        base_url: "https://api.openai.com/v1",
        base_url_env: Some("OPENAI_BASE_URL"),
        key_env: "OPENAI_API_KEY",
        model: "gpt-6.2-sol",
        family: Some("gpt-"),
    },
    Preset {
        provider: Provider::Xai,
        id: "xai",
        name: "xAI",
        api: Api::OpenaiChat,
        base_url: "https://api.x.ai/v1",
        base_url_env: None,
        key_env: "XAI_API_KEY",
        model: "grok-4.7",
        family: Some("grok-"),
    },
    Preset {
        provider: Provider::Openrouter,
        id: "openrouter",
        name: "OpenRouter",
        api: Api::OpenaiChat,
        base_url: "https://openrouter.ai/api/v1",
        base_url_env: None,
        key_env: "OPENROUTER_API_KEY",
        model: "anthropic/claude-sonnet-5.5",
        family: None,
    },
    Preset {
        provider: Provider::Gemini,
        id: "gemini",
        name: "Google Gemini",
        api: Api::OpenaiChat,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        base_url_env: None,
        key_env: "GEMINI_API_KEY",
        model: "gemini-3.8-flash",
        family: Some("gemini-"),
    },
    Preset {
        provider: Provider::Deepseek,
        id: "deepseek",
        name: "DeepSeek",
        api: Api::OpenaiChat,
        base_url: "https://api.deepseek.com/v1",
        base_url_env: None,
        key_env: "DEEPSEEK_API_KEY",
        model: "deepseek-flash",
        family: Some("deepseek-"),
    },
];

/// A hosted provider, for the owner to choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProviderInfo {
    /// As `provider` is written in the settings.
    pub id: &'static str,
    pub name: &'static str,
    /// The model that is used unless another is named.
    pub model: Option<&'static str>,
}

pub fn providers() -> Vec<ProviderInfo> {
    let info = |it: &Preset| ProviderInfo { id: it.id, name: it.name, model: Some(it.model) };
    PRESETS.iter().map(info).collect()
}

/// The environment variables that say where models are, and hold their keys.
pub fn variables<'a>() -> impl Iterator<Item = &'a str> {
    let hosted = PRESETS.iter().flat_map(|preset| [Some(preset.key_env), preset.base_url_env]);
    hosted.flatten().chain(["OLLAMA_HOST", "HF_ENDPOINT", "HF_TOKEN"])
}

impl Provider {
    /// Ollama has none: its address and its models differ from machine to machine.
    pub(crate) fn preset(self) -> Option<&'static Preset> {
        PRESETS.iter().find(|preset| preset.provider == self)
    }

    pub(crate) fn at(url: &Url) -> Option<Self> {
        let hosted = PRESETS.iter().find(|preset| same_origin(preset.base_url, url));
        let ollama = (url.port() == Some(ollama::PORT)).then_some(Self::Ollama);
        hosted.map(|preset| preset.provider).or(ollama)
    }

    /// A name with a tag, such as `gpt-oss:20b`, is Ollama's.
    pub(crate) fn of_model(name: &str) -> Option<Self> {
        if name.contains(':') && !name.contains('/') {
            return Some(Self::Ollama);
        }
        let makes = |preset: &&Preset| preset.family.is_some_and(|start| name.starts_with(start));
        PRESETS.iter().find(makes).map(|preset| preset.provider)
    }
}

impl Preset {
    pub fn with_key(env: Env<'_>) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| env(preset.key_env).is_some())
    }

    pub fn base_url(&self, env: Env<'_>) -> String {
        self.base_url_env.and_then(env).unwrap_or_else(|| self.base_url.to_owned())
    }

    /// Whether the key in [`Self::key_env`] is meant for this address.
    pub fn owns(&self, url: &Url, env: Env<'_>) -> bool {
        same_origin(&self.base_url(env), url)
    }
}

fn same_origin(known: &str, url: &Url) -> bool {
    Url::parse(known).is_ok_and(|known| known.origin() == url.origin())
}
