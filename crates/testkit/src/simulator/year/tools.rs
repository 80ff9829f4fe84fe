//! Tools that never fail.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use wakeful_engine::{CallContext, Offer, Registry, Site, Tool, ToolResult};
use wakeful_journal::{Conduct, Generation, Message, Output, Recovery, Role, Time};
use wakeful_turn::CHECK;

use super::home::{Shared, is_idle};
use crate::simulator::acts;
use crate::simulator::tools::{LOOK, SEND, quick};

/// Mail comes at these hours.
const MAIL_AT: [i64; 2] = [10, 14];
const HOUR: i64 = 3_600_000;

pub fn registry(shared: &Arc<Shared>) -> Registry {
    let mut registry = Registry::default();
    registry.add(Say);
    registry.add(Look);
    registry.add(Check(shared.clone()));
    acts::add_to(&mut registry);
    registry
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    text: String,
    words: usize,
}

struct Say;

#[async_trait]
impl Tool for Say {
    type Arguments = Arguments;
    const NAME: &'static str = SEND;
    const VERSION: u32 = 1;
    const DESCRIPTION: &'static str = "Sends the text, and ends the turn.";

    fn conduct(&self) -> Conduct {
        quick(Recovery::Retry)
    }

    async fn run(&self, _: &CallContext, Arguments { text, .. }: Arguments) -> ToolResult {
        let messages = vec![Message::new(Role::Bot, text)];
        ToolResult { messages, ends_turn: true, ..Output::text("Sent.").into() }
    }
}

struct Look;

#[async_trait]
impl Tool for Look {
    type Arguments = Arguments;
    const NAME: &'static str = LOOK;
    const VERSION: u32 = 1;
    const DESCRIPTION: &'static str = "Finds so many words.";

    fn conduct(&self) -> Conduct {
        quick(Recovery::Retry)
    }

    async fn run(&self, _: &CallContext, Arguments { words, .. }: Arguments) -> ToolResult {
        Output::text("word ".repeat(words)).into()
    }
}

struct Check(Arc<Shared>);

#[async_trait]
impl Tool for Check {
    type Arguments = Arguments;
    const NAME: &'static str = CHECK;
    const VERSION: u32 = 1;
    const DESCRIPTION: &'static str = "Names the latest mail.";
    const OFFER: Offer = Offer::Never;

    fn conduct(&self) -> Conduct {
        quick(Recovery::Reattach)
    }

    fn site(&self) -> Option<Arc<dyn Site>> {
        Some(self.0.clone())
    }

    async fn run(&self, call: &CallContext, _: Arguments) -> ToolResult {
        self.0.notes().counts.checks += 1;
        let had_mail = |hour: &i64| MAIL_AT.contains(&(hour % 24)) && !is_idle(Time(hour * HOUR));
        let latest = (0..=call.now.0 / HOUR).rfind(had_mail).unwrap_or_default();
        Output::text(format!("The latest mail is number {latest}.")).into()
    }
}

#[async_trait]
impl Site for Shared {
    async fn prepare(&self, _: &CallContext) -> Result<Generation, String> {
        Ok(Generation("only".to_owned()))
    }

    async fn stop(&self, _: &CallContext) -> Output {
        Output::error("It was killed.")
    }

    async fn release(&self, _: &CallContext) {}
}
