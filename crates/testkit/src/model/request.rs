//! A request as a script sees it, the same whichever API carried it.

use std::time::Instant;

use axum::body::Bytes;
use axum::http::HeaderMap;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    Chat,
    Responses,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::Chat, Self::Responses];

    /// As in the settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Chat => "openai-chat",
            Self::Responses => "openai-responses",
        }
    }

    /// The field that holds the conversation.
    pub(super) fn history(self) -> &'static str {
        if self == Self::Responses { "input" } else { "messages" }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Counts the requests that reached the script, from 0.
    pub number: usize,
    pub api: Api,
    pub model: String,
    /// The sections, with a blank line between them.
    pub system: String,
    /// Their names.
    pub tools: Vec<String>,
    pub messages: Vec<Message>,
    pub headers: HeaderMap,
    pub body: Value,
    pub raw: Bytes,
    pub arrived: Instant,
    /// What its input was charged.
    pub usage: Usage,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub role: Role,
    pub texts: Vec<String>,
    pub thinking: Vec<String>,
    pub calls: Vec<Call>,
    pub results: Vec<ToolResult>,
    /// Those in results too.
    pub images: Vec<Image>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    User,
    Assistant,
    /// The results of all the calls of one reply.
    Tool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// Null if they are not JSON.
    pub arguments: Value,
    /// The call as it was sent.
    pub raw: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub media_type: String,
    /// Empty if it is not base64.
    pub bytes: Vec<u8>,
}

/// Tokens. The three kinds of input do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub fresh: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    pub fn input(&self) -> u64 {
        self.fresh + self.cache_read + self.cache_write
    }
}

impl Message {
    /// Its texts and its results, a line apart.
    pub fn text(&self) -> String {
        let results = self.results.iter().map(|result| result.text.as_str());
        results.chain(self.texts.iter().map(String::as_str)).collect::<Vec<_>>().join("\n")
    }
}

impl Request {
    /// The text of the last message, be it an input or results.
    pub fn last_text(&self) -> String {
        self.messages.last().map(Message::text).unwrap_or_default()
    }

    /// All that the model has been told since it last replied.
    pub fn news(&self) -> String {
        self.unanswered().iter().map(Message::text).collect::<Vec<_>>().join("\n")
    }

    /// The last result, if the model's last reply made calls.
    pub fn last_result(&self) -> Option<&ToolResult> {
        self.unanswered().iter().flat_map(|message| &message.results).next_back()
    }

    fn unanswered(&self) -> &[Message] {
        self.messages.rsplit(|message| message.role == Role::Assistant).next().unwrap_or_default()
    }

    /// Whether any message has this text.
    pub fn mentions(&self, text: &str) -> bool {
        self.messages.iter().any(|message| message.text().contains(text))
    }

    pub fn calls(&self) -> Vec<&Call> {
        self.messages.iter().flat_map(|message| &message.calls).collect()
    }

    pub fn results(&self) -> Vec<&ToolResult> {
        self.messages.iter().flat_map(|message| &message.results).collect()
    }

    pub fn images(&self) -> Vec<&Image> {
        self.messages.iter().flat_map(|message| &message.images).collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether this is `earlier` with at most more messages, cache markers and the limit on output
    /// aside. If it is not, says what changed.
    pub fn extends(&self, earlier: &Request) -> Result<(), String> {
        let history = self.api.history();
        let (old, new) = (unmarked(&earlier.body), unmarked(&self.body));
        // As text, so that the order of keys counts.
        let same = |place: String, old: &Value, new: &Value| {
            let (old, new) = (old.to_string(), new.to_string());
            if old == new { Ok(()) } else { Err(format!("{place} was {old}, and is now {new}")) }
        };
        let keys = [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        for key in keys
            .filter(|key| *key != history && !(key.starts_with("max_") && key.ends_with("tokens")))
        {
            same(key.clone(), &old[key], &new[key])?;
        }
        for (index, message) in list(&old[history]).iter().enumerate() {
            same(format!("{history}[{index}]"), message, &new[history][index])?;
        }
        Ok(())
    }
}

pub(super) fn unmarked(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(unmarked).collect(),
        Value::Object(fields) => (fields.iter().filter(|(key, _)| *key != "cache_control"))
            .map(|(key, value)| (key.clone(), unmarked(value)))
            .collect(),
        other => other.clone(),
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
