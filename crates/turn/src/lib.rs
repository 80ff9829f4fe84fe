//! The rules of a turn, as pure functions: no I/O, no clock and no randomness.
//!
//! A [`State`] is a conversation's journal, folded. [`decide`] adds to it what has happened since,
//! and returns the events to commit. [`State::effects`] then says what should be running.

mod ask;
mod calls;
mod commands;
mod decide;
mod effect;
mod inputs;
pub mod model;
mod reply;
mod setup;
mod size;
mod state;
mod tool;
mod trim;
mod window;

pub use decide::{Decision, Profile, Situation, Start, decide};
pub use effect::{Effect, Outcome};
pub use setup::{Limits, MAIN_MODEL, Setup, section};
pub use state::State;
pub use tool::{ToolInfo, ToolResult};

#[cfg(test)]
mod tests;
