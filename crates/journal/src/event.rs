//! Events record decisions as facts, so folding an old journal never runs today's policy.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Attachment, Block, CallId, Card, Conduct, Generation, InputKey, Money, Origin, Output, Part,
    Section, StopCause, Time, Usage, Window,
};

/// An event in its place. A conversation's entries are numbered from 1, without gaps.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub seq: u64,
    pub at: Time,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    WindowOpened(Box<Window>),
    /// An input left the inbox. What came of it is in the events that follow.
    InputTaken(InputKey),
    /// Added to the prompt.
    Told {
        origin: Origin,
        parts: Vec<Part>,
    },
    /// A section of the system text changed. The frozen one stays, and `note` is added.
    SectionChanged {
        section: Section,
        note: String,
    },
    /// Shown to the conversation's audience.
    Sent(Message),
    /// The owner chose another model for the bot.
    ModelChosen {
        name: String,
    },

    TurnStarted {
        for_owner: bool,
    },
    /// A turn starts where the last one left off, with what remains of its steps and tokens.
    TurnContinued,
    /// The turn cannot go on for now, and keeps its place.
    Held(Hold),
    /// The turn goes on after `away` that does not count. A model call in flight was lost.
    Resumed {
        away: Duration,
    },
    /// The turn is over. A model call in flight is dropped.
    TurnEnded(Exit),
    /// Inputs that no turn has begun on stay in the prompt, and start none.
    Stopped,

    /// `model` is its name in the settings.
    ModelStarted {
        model: String,
    },
    /// `blocks` is empty if the model said nothing. `usage` is estimated if none was reported.
    ModelReplied {
        blocks: Vec<Block>,
        usage: Usage,
        cost: Money,
    },
    ModelFailed {
        fault: Fault,
        retry_at: Option<Time>,
    },
    /// The fallback model took over, handed back, or turned out to be out of order.
    FellBack,
    FallbackEnded,
    FallbackFailed,

    /// A call of the latest reply may run.
    CallPlanned {
        call: CallId,
        version: u32,
        conduct: Conduct,
    },
    /// Committed before the call acts, and again before each attempt after a crash.
    CallStarted {
        call: CallId,
        generation: Option<Generation>,
    },
    /// The call goes on, and `output` is its lasting result in the prompt.
    CallBackgrounded {
        call: CallId,
        output: Output,
    },
    CallStopping {
        call: CallId,
        cause: StopCause,
    },
    CallSettled {
        call: CallId,
        output: Output,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        ends_turn: bool,
    },
    /// The computer was told that it may forget the call's output.
    CallReleased {
        call: CallId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attachment>,
    /// The text is an emoji that reacts to the owner's latest message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reaction: bool,
    /// The text is this card's plain-text form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), files: Vec::new(), reaction: false, card: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Bot,
    /// Wakeful itself: limits, failures and the answers to commands.
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    NoModel,
    SpendingCap { until: Time },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// The model ended it.
    Done,
    Interrupted,
    Stopped,
    OutOfSteps,
    OutOfTime,
    OutOfTokens,
    Repeating,
    /// The provider would not take the request.
    Refused,
    Failed,
}

/// Why a model call failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// For the owner: who said what. It never holds a key.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// A rate limit, an overload, or a connection that failed or stalled. Try again later.
    Busy { retry_after: Option<Duration> },
    /// The prompt has too many tokens or bytes. Shrink it.
    TooLarge,
    /// The money has run out. Only the owner can mend it.
    NoCredit,
    /// The key, the address or the model's name is wrong. Only the owner can mend it.
    Denied,
    /// Something in the request was not accepted, perhaps an image or a thinking block.
    Rejected,
}
