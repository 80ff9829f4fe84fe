//! What Wakeful stores about a conversation: its inputs, and the events that record each decision.
//!
//! These types are a storage format. Add a field with `#[serde(default)]` or add a variant; any
//! other change needs a new [`FORMAT`] and a reader for the old one.

mod call;
mod card;
mod content;
mod event;
mod id;
mod input;
mod measure;
mod window;

pub use call::{Conduct, Generation, OpenCall, Output, Phase, Recovery, StopCause};
pub use card::{Card, Field, FieldKind};
pub use content::{Attachment, Block, Call, CallResult, Image, Item, Origin, Part};
pub use event::{Entry, Event, Exit, Fault, FaultKind, Hold, Message, Role};
pub use id::{BotId, CallId, ConversationId, FileId, UserId};
pub use input::{Body, Input, InputKey, Quote};
pub use measure::{Money, Time, Usage};
pub use window::{Frozen, Reason, Section, ToolSpec, Turn, Window, Work};

/// The version of the stored form of events and inputs, kept beside each one.
pub const FORMAT: i64 = 1;
