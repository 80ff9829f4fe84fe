//! What the API takes and gives. The command line reads and writes the same types.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub status: String,
    pub version: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// The URL of the next page, if more follow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Bot {
    pub id: String,
    pub name: String,
    /// Its main conversation.
    pub conversation_id: String,
    pub instructions: String,
    /// The name of a `[models.NAME]` table in the settings.
    pub model: String,
    #[schema(format = DateTime)]
    pub created_at: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBot {
    /// Up to 100 characters, on one line. No two bots' names differ only in letter case.
    pub name: String,
    /// Up to 100 KB.
    pub instructions: Option<String>,
    pub model: Option<String>,
}

/// What is left out stays as it is.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BotChange {
    pub name: Option<String>,
    pub instructions: Option<String>,
    pub model: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Conversation {
    pub id: String,
    pub bot_id: String,
    pub status: Status,
    /// How many commands are running in the background. Each wakes the bot when it ends.
    pub background: u64,
    /// The number of its latest message, or 0.
    pub last_seq: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Working,
    /// For a person's answer.
    Waiting,
    Asleep,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Message {
    /// From 1, without gaps.
    pub seq: u64,
    pub id: String,
    pub role: Role,
    pub text: String,
    #[schema(format = DateTime)]
    pub at: String,
    pub files: Vec<File>,
    /// If this is a reaction, the id of the message that it reacts to. Its text is the emoji.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reacts_to: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Bot,
    System,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMessage {
    /// The client's choice, up to 128 characters. A repeat changes nothing.
    pub id: String,
    /// Up to 2 MB.
    #[serde(default)]
    pub text: String,
    /// The ids of up to 20 files that were uploaded to this conversation.
    #[serde(default)]
    pub files: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewNotice {
    /// The client's choice, up to 128 characters. A repeat changes nothing.
    pub id: String,
    /// Up to 100 KB.
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub id: String,
    /// The message's number. A notice has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct File {
    pub id: String,
    pub name: String,
    pub media_type: String,
    pub size: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Computer {
    pub state: ComputerState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ComputerState {
    Asleep,
    Awake,
}

/// The data of a `changed` event.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Changed {
    /// Left out if signals were lost, and any conversation may have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
}

/// The data of a `preview` event.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub conversation_id: String,
    /// All of the text so far. The bot may never send it.
    pub text: String,
}
