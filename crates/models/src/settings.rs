//! One `[models.NAME]` table, as the operator wrote it.

use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use wakeful_turn::model::Price;

use crate::Provider;
use crate::model::Model;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub provider: Option<Provider>,
    pub api: Option<Api>,
    pub base_url: Option<String>,
    /// For [`Api::Local`], a GGUF file or a Hugging Face name such as `owner/repo:Q4_K_M`.
    pub model: Option<String>,
    pub api_key_env: Option<String>,
    /// A key that the owner typed in the app. It wins over any variable.
    #[serde(skip)]
    pub api_key: Option<SecretString>,
    pub context_tokens: Option<u64>,
    pub max_output_tokens: Option<u64>,
    #[serde(deserialize_with = "duration")]
    pub cache_ttl: Option<Duration>,
    pub effort: Option<Effort>,
    /// The name of another table.
    pub fallback: Option<String>,
    pub price: Option<PriceSettings>,
    /// How long a reply may make no progress.
    #[serde(deserialize_with = "duration")]
    pub stall_timeout: Option<Duration>,
    /// Whether the model can look at images.
    pub images: Option<bool>,

    /// The `llama-server` to run. This and the keys below are for [`Api::Local`].
    pub program: Option<PathBuf>,
    /// A Jinja file to use in place of the model's own template.
    pub chat_template: Option<PathBuf>,
    pub args: Vec<String>,
}

impl ModelSettings {
    /// Whether the table says where its model is, rather than leaving that to be found.
    pub fn names_a_place(&self) -> bool {
        self.provider.is_some()
            || self.base_url.is_some()
            || self.api.is_some()
            || self.model.as_deref().and_then(Provider::of_model).is_some()
    }

    /// Fills in a table that names no place from the main model's, with more effort.
    pub(crate) fn like(self, table: &Self, main: &Model) -> Self {
        // What is true of one model need not be of another at the same place.
        let same = if self.model.is_none() { table.clone() } else { Self::default() };
        Self {
            provider: main.provider,
            api: Some(main.api),
            base_url: table.base_url.clone(),
            api_key: table.api_key.clone().filter(|_| self.api_key_env.is_none()),
            api_key_env: self.api_key_env.or_else(|| table.api_key_env.clone()),
            effort: self.effort.or(main
                .effort
                .filter(|_| self.model.is_none())
                .map(|effort| effort.max(Effort::Medium))),
            model: self.model.or_else(|| Some(main.id.clone())),
            context_tokens: self.context_tokens.or(same.context_tokens),
            max_output_tokens: self.max_output_tokens.or(same.max_output_tokens),
            cache_ttl: self.cache_ttl.or(same.cache_ttl),
            fallback: self
                .fallback
                .or(same.fallback)
                .filter(|other| other != wakeful_turn::HELPER_MODEL),
            price: self.price.or(same.price),
            stall_timeout: self.stall_timeout.or(table.stall_timeout),
            images: self.images.or(same.images),
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Anthropic,
    OpenaiChat,
    OpenaiResponses,
    /// Chat Completions, from a `llama-server` that Wakeful runs.
    Local,
}

impl Api {
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenaiChat => "openai-chat",
            Self::OpenaiResponses => "openai-responses",
            Self::Local => "local",
        }
    }
}

/// How hard a model thinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
            Self::Max => "max",
        }
    }
}

/// Dollars for a million tokens. A cache price that is left out is that of input.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceSettings {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl PriceSettings {
    pub(crate) fn price(self) -> Result<Price, String> {
        let Self { input, output, .. } = self;
        let cache_read = self.cache_read.unwrap_or(input);
        let cache_write = self.cache_write.unwrap_or(input);
        if [input, output, cache_read, cache_write].iter().all(|n| n.is_finite() && *n >= 0.0) {
            Ok(Price { input, output, cache_read, cache_write })
        } else {
            Err("`price` takes dollars for a million tokens, each zero or more.".to_owned())
        }
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    const LONGEST: Duration = Duration::from_hours(24);
    let text = String::deserialize(deserializer)?;
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|span| span.try_into().ok());
    match parsed {
        Some(span) if span > Duration::ZERO && span <= LONGEST => Ok(Some(span)),
        _ => Err(D::Error::custom(format!(
            "`{text}` is not a duration of up to 24 hours. Write one such as \"30s\", \"5m\" or \"1h\"."
        ))),
    }
}
