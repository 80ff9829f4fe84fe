//! What a turn knows of tools.

use wakeful_journal::{Conduct, Message, Output, ToolSpec};

#[derive(Clone, Debug, PartialEq)]
pub struct ToolInfo {
    pub spec: ToolSpec,
    pub conduct: Conduct,
}

/// What came of a call. All of it is committed together.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub output: Output,
    /// For the conversation's audience. A message is sent by being committed, so it is sent once.
    pub messages: Vec<Message>,
    /// Ends the turn with no further model call.
    pub ends_turn: bool,
}

impl From<Output> for ToolResult {
    fn from(output: Output) -> Self {
        Self { output, messages: Vec::new(), ends_turn: false }
    }
}
