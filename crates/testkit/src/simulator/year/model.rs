//! A strict provider with a cache, and a model that does as each message says.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use fastrand::Rng;
use serde_json::{Value, json};
use wakeful_engine::{Clock, Models};
use wakeful_journal::{Aside, ConversationId, Fault, Item, Time, Usage};
use wakeful_turn::MAIN_MODEL;
use wakeful_turn::model::{Completion, Fragment, ImageData, ModelInfo, Piece, Prompt};

use super::home::{Notes, Shared};
use crate::simulator::acts::{REMEMBER, START_HELPER, TODO};
use crate::simulator::plan::pick;
use crate::simulator::provider::{are_paired, latest_wish, says};
use crate::simulator::size::Size;
use crate::simulator::tools::{LOOK, SEND};

pub const CACHE_TTL: Duration = Duration::from_mins(5);
const ROOM: u64 = 100_000;
const REPLY_TAKES: Duration = Duration::from_secs(3);

/// The latest request of each conversation. Only one that extends all of it, in time, is a hit.
pub type Cache = BTreeMap<ConversationId, Cached>;

pub struct Cached {
    prompt: Prompt,
    tokens: u64,
    until: Time,
    /// The answer, if it asked for a summary.
    summary: Option<String>,
}

pub fn info() -> ModelInfo {
    let (name, identity) = (MAIN_MODEL.to_owned(), "model".to_owned());
    ModelInfo { name, identity, room: ROOM, cache_ttl: CACHE_TTL, price: None, fallback: None }
}

pub fn message(rng: &mut Rng) -> String {
    let wish = match rng.u8(..100) {
        0..55 => "chat",
        55..87 => pick(rng, ["look 1", "look 1", "look 2", "look 3"]),
        87..94 => pick(rng, ["remember log", "remember log", "remember note", "remember profile"]),
        94..97 => "plan",
        _ => "hand off",
    };
    format!("<in> {wish}\n{}", prose(rng, 40))
}

/// A routine's prompt.
pub fn run(wish: &str) -> String {
    format!("<in-run> {wish}")
}

#[async_trait]
impl Models for Shared {
    async fn complete(
        &self,
        _: &str,
        prompt: &Prompt,
        _: &ImageData,
        _: &mut (dyn for<'a> FnMut(Fragment<'a>) + Send),
    ) -> Result<Completion, Fault> {
        let now = self.now();
        // By the time of day, so that two bots with one script get much the same replies.
        let rng = &mut Rng::with_seed(now.0.unsigned_abs());
        let piece = match prompt.aside {
            None => reply(rng, prompt),
            Some(Aside::Warming) => text(String::new()),
            Some(_) => text(format!("log: {}\n{}", prose(rng, 15), prose(rng, 400))),
        };
        let usage = take(&mut self.notes(), prompt, &piece, now);
        tokio::time::sleep(REPLY_TAKES).await;

        let counts = &mut self.notes().counts;
        match &piece {
            Piece::Call { tool, .. } if tool == REMEMBER => counts.memories += 1,
            Piece::Call { tool, .. } if tool != SEND => {}
            _ if prompt.aside.is_some() => {}
            _ => {
                let latest = prompt.items.iter().rfind(|item| says(item, "<in"));
                counts.turns += 1;
                counts.helpers += u64::from(is_helper(prompt));
                counts.routine_runs += u64::from(latest.is_some_and(|it| says(it, "<in-run>")));
            }
        }
        Ok(Completion { pieces: vec![piece], usage: Some(usage), ..Completion::default() })
    }
}

fn take(notes: &mut Notes, prompt: &Prompt, answer: &Piece, now: Time) -> Usage {
    let (counts, tokens) = (&mut notes.counts, Size::of(&prompt.frozen, &prompt.items).tokens);
    notes.refusal = notes.refusal.take().or(check(prompt, tokens).err());
    counts.requests += 1;
    counts.warmings += u64::from(prompt.aside == Some(Aside::Warming));

    let mut cached = 0;
    if let Some(last) = notes.cache.get(&prompt.conversation) {
        let new_items = prompt.items.strip_prefix(&last.prompt.items[..]);
        if let Some(new_items) = new_items.filter(|_| prompt.frozen == last.prompt.frozen) {
            cached = if now < last.until { last.tokens } else { 0 };
            let has_note = new_items.iter().any(|item| says(item, "The `guide` part"));
            counts.upgrade_notes += u64::from(has_note);
        } else if last.summary.as_ref().is_some_and(|summary| says(&prompt.items[0], summary)) {
            counts.compactions += 1;
        } else {
            counts.prefix_breaks += 1;
        }
    }
    for sum in [&mut counts.all]
        .into_iter()
        .chain((now < notes.active_until).then_some(&mut counts.active))
    {
        sum.input += tokens;
        sum.cached += cached;
    }

    let summary = match (prompt.aside, answer) {
        (Some(aside), Piece::Text { text, .. }) if aside != Aside::Warming => Some(text.clone()),
        _ => None,
    };
    // No helper lasts a day.
    notes.cache.retain(|_, it| !is_helper(&it.prompt) || now < it.until + Duration::from_hours(24));
    let entry = Cached { prompt: prompt.clone(), tokens, until: now + CACHE_TTL, summary };
    notes.cache.insert(prompt.conversation.clone(), entry);
    Usage { fresh: 0, cache_read: cached, cache_write: tokens - cached, output: 100 }
}

fn check(Prompt { items, .. }: &Prompt, tokens: u64) -> Result<()> {
    let (first, last) = (items.first().map(|it| &**it), items.last().map(|it| &**it));
    ensure!(matches!(first, Some(Item::Input { .. })), "it does not start with an input");
    ensure!(!matches!(last, Some(Item::Reply(_))), "it ends with a reply");
    ensure!(tokens <= ROOM, "it has {tokens} tokens");
    are_paired(items)
}

fn reply(rng: &mut Rng, prompt: &Prompt) -> Piece {
    let (wish, replies) = latest_wish(prompt);
    let (verb, object) = wish.split_once(' ').unwrap_or((wish, ""));
    match (verb, replies) {
        ("look", _) if object.parse().is_ok_and(|looks| replies < looks) => {
            call(LOOK, json!({ "words": rng.usize(..600) }))
        }
        ("remember", 0) => call(REMEMBER, json!({ "tier": object, "text": prose(rng, 12) })),
        ("plan", 0) => call(TODO, json!({ "text": prose(rng, 10) })),
        ("hand", 0) => call(START_HELPER, json!({ "text": "Research\n<in-job> look 9" })),
        _ if is_helper(prompt) && says(&prompt.items[0], "<in-job>") => text(prose(rng, 200)),
        _ => call(SEND, json!({ "text": prose(rng, 80) })),
    }
}

fn is_helper(prompt: &Prompt) -> bool {
    prompt.frozen.system.iter().any(|section| section.name == "kind")
}

fn call(tool: &str, arguments: Value) -> Piece {
    let (tool, arguments) = (tool.to_owned(), arguments.to_string());
    Piece::Call { id: String::new(), tool, arguments, extra: None }
}

fn text(text: String) -> Piece {
    Piece::Text { text, extra: None }
}

/// From half as many words to that many, out of some thousands, for the search index to work on.
fn prose(rng: &mut Rng, most: usize) -> String {
    let words = (0..rng.usize(most / 2..=most)).map(|_| format!("w{:x}", rng.u16(..4096)));
    words.collect::<Vec<_>>().join(" ")
}
