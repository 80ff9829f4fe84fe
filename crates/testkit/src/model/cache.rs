//! A prompt as a chain of prefixes. Caching and the signatures on thinking both rest on it.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::request::{list, text, unmarked};
use super::{Api, Request, Usage};

const LOOKBACK: usize = 20;
const IMAGE_TOKENS: u64 = 1_000;

/// The prompt up to the end of one block.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefix {
    hash: u64,
    /// A hash of all but the thinking, to which signatures are bound.
    bound: u64,
    /// A hash of the latest thinking.
    thought: Option<u64>,
    pub tokens: u64,
    /// A run of calls, or of results, takes one position.
    position: usize,
    pub marked: bool,
}

/// Each block, with the prefix that ends in it. The first stands for the model.
pub(super) fn chain(request: &Request) -> Vec<(&Value, Prefix)> {
    let body = &request.body;
    let mut blocks: Vec<_> = [&body["model"]].into_iter().chain(list(&body["tools"])).collect();
    blocks.extend(parts(&body["system"]).iter().chain(parts(&body["instructions"])));
    for entry in list(&body[request.api.history()]) {
        match request.api {
            Api::Anthropic => blocks.extend(parts(&entry["content"])),
            _ => blocks.push(entry),
        }
    }

    let (mut prefix, mut last_kind) = (Prefix::default(), "");
    let mut chain = Vec::new();
    for block in blocks {
        let mut plain = unmarked(block);
        plain.sort_all_objects();
        let (own, kind) = (hash(plain.to_string()), text(&block["type"]));
        prefix.hash = hash((prefix.hash, own));
        match kind {
            "thinking" => prefix.thought = Some(own),
            _ => prefix.bound = hash((prefix.bound, own)),
        }
        prefix.tokens += tokens(&plain);
        prefix.position += usize::from(kind != last_kind || !kind.starts_with("tool_"));
        prefix.marked = block.get("cache_control").is_some();
        last_kind = kind;
        chain.push((block, prefix));
    }
    if let Some((_, last)) = chain.last_mut() {
        last.marked |= body.get("cache_control").is_some();
    }
    chain
}

fn parts(content: &Value) -> &[Value] {
    if content.is_string() { std::slice::from_ref(content) } else { list(content) }
}

fn tokens(value: &Value) -> u64 {
    match value {
        _ if text(&value["type"]).contains("image") => IMAGE_TOKENS,
        Value::String(text) => text.len().div_ceil(4) as u64,
        Value::Array(items) => items.iter().map(tokens).sum(),
        Value::Object(fields) => fields.values().map(tokens).sum(),
        _ => 1,
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Shows that this model wrote this thinking.
pub(super) fn seal(model: &str, thinking: &str) -> String {
    format!("{:x}", hash((model, thinking)))
}

impl Prefix {
    /// Anthropic's signature for thinking that follows this prefix.
    pub fn sign(&self, model: &str, thinking: &str) -> String {
        format!("{}.{:x}.{:x}", seal(model, thinking), self.bound, self.thought.unwrap_or(0))
    }

    /// The oldest thinking may be left out, but a gap may not.
    pub fn binds(&self, signature: &str) -> bool {
        let mut parts = signature.split('.').skip(1).map(|part| u64::from_str_radix(part, 16).ok());
        parts.next() == Some(Some(self.bound))
            && (self.thought.is_none() || parts.next() == Some(self.thought))
    }
}

/// The prefixes that have been stored. They never expire.
#[derive(Default)]
pub(super) struct Cache(HashSet<u64>);

impl Cache {
    pub fn charge(&mut self, api: Api, chain: &[(&Value, Prefix)]) -> Usage {
        let anthropic = api == Api::Anthropic;
        let prefixes = || chain.iter().map(|(_, prefix)| prefix);
        let shortest = if anthropic { 512 } else { 1_024 };
        let stored: Vec<_> =
            prefixes().filter(|it| it.tokens >= shortest && (it.marked || !anthropic)).collect();
        let in_reach = |prefix: &Prefix| {
            let reaches = |marker: &&Prefix| {
                marker.tokens >= prefix.tokens && marker.position < prefix.position + LOOKBACK
            };
            !anthropic || stored.iter().any(reaches)
        };
        let hit = prefixes().rfind(|prefix| self.0.contains(&prefix.hash) && in_reach(prefix));
        let cache_read = hit.map_or(0, |prefix| prefix.tokens);
        let written = stored.last().filter(|_| anthropic).map_or(0, |prefix| prefix.tokens);
        let cache_write = written.saturating_sub(cache_read);
        self.0.extend(stored.iter().map(|prefix| prefix.hash));
        let total = prefixes().next_back().map_or(0, |prefix| prefix.tokens);
        Usage { fresh: total - cache_read - cache_write, cache_read, cache_write, output: 0 }
    }
}
