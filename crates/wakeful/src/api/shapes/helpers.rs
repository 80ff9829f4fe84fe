//! Helpers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::CallSummary;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Helper {
    /// Also the id of its conversation, which has turns and can be stopped like any other.
    pub id: String,
    /// The conversation that started it: the bot's, or another helper's.
    pub parent_id: String,
    /// What its parent calls it.
    pub number: u64,
    pub kind: String,
    pub title: String,
    pub task: String,
    /// The routine that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routine_id: Option<String>,
    pub state: HelperState,
    #[schema(format = DateTime)]
    pub started_at: String,
    #[schema(format = DateTime)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<String>,
    /// What it reported, or what went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    pub steps: u64,
    /// In dollars, without its own helpers'.
    pub cost: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest_call: Option<CallSummary>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum HelperState {
    Running,
    Done,
    Failed,
    Stopped,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HelperKinds {
    pub items: Vec<HelperKind>,
    /// The files that could not be loaded when the server started.
    pub problems: Vec<BadFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HelperKind {
    pub name: String,
    pub description: String,
    pub instructions: String,
    /// The name of a `[models.NAME]` table, if not `helper`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// If given, it has only these of its parent's tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BadFile {
    pub path: String,
    /// What is wrong, and what to do about it.
    pub detail: String,
}

impl std::fmt::Display for BadFile {
    fn fmt(&self, to: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(to, "{} was not loaded. {}", self.path, self.detail)
    }
}
