//! What a model is shown of a conversation.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Context {
    /// About how many the next request will have, and how many fit in the model.
    pub tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room: Option<u64>,
    /// When the provider's cache expires. Left out if it is cold.
    #[schema(format = DateTime)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_until: Option<String>,
    /// Of all that came before this window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The version of the built-in prompts that the server uses.
    pub prompt_version: u32,
    /// The system text, as the window froze it.
    pub sections: Vec<Section>,
    /// The names of the tools whose definitions it froze.
    pub tools: Vec<String>,
    /// Messages that wait for the end of the quiet hours, or for the digest.
    pub held: Vec<HeldMessage>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Section {
    pub name: String,
    pub hash: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HeldMessage {
    pub text: String,
    #[schema(format = DateTime)]
    pub at: String,
    pub for_digest: bool,
}
