//! Steps, effects and the embedded driver.

mod tool;

pub use tool::{CallContext, Registry, Site, Tool};
pub use wakeful_turn::ToolResult;
