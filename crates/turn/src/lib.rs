//! The rules of a turn, as pure functions.

pub mod model;
mod tool;

pub use tool::{ToolInfo, ToolResult};
