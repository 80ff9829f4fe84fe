//! A model provider with every fault, and a model that makes every mistake.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use serde_json::json;
use wakeful_engine::Models;
use wakeful_journal::{Fault, FaultKind, Item, Part, Usage};
use wakeful_turn::model::{Completion, Finish, Fragment, ImageData, ModelInfo, Piece, Prompt};

use super::plan::{BAD_IMAGE, FORBIDDEN, STUCK, TIRELESS, pick, span};
use super::size::Size;
use super::tools::{LOOK, POST, SEND, SHELL, WRITE};
use super::world::{Facts, World};

/// After this many requests the model starts nothing new, which keeps runs short.
const BUSY_FOR: usize = 40;

pub struct Provider {
    pub world: Arc<World>,
    pub models: Vec<ModelInfo>,
}

#[derive(Clone)]
pub struct Request {
    pub model: ModelInfo,
    pub prompt: Prompt,
    /// The latest event that was on disk when it was made.
    pub committed: u64,
}

#[async_trait]
impl Models for Provider {
    async fn complete(
        &self,
        name: &str,
        prompt: &Prompt,
        _: &ImageData,
        _: &mut (dyn for<'a> FnMut(Fragment<'a>) + Send),
    ) -> Result<Completion, Fault> {
        let world = &self.world;
        let model = self.models.iter().find(|model| model.name == name);
        let model = model.expect("the engine asks only for models that it was given");
        world.boundary("before a model call").await;
        let request = Request {
            model: model.clone(),
            prompt: prompt.clone(),
            committed: world.committed(&prompt.conversation),
        };
        let answer = answer(&mut world.facts(), request);
        world.take_time(60_000).await;
        world.boundary("after a model call").await;
        answer.map_err(|kind| Fault { kind, detail: format!("it said {kind:?}") })
    }
}

fn answer(facts: &mut Facts, request: Request) -> Result<Completion, FaultKind> {
    facts.requests.push(request.clone());
    let Request { model, prompt, .. } = request;
    let number = facts.requests.len();
    let tokens = Size::of(&prompt.frozen, &prompt.items).tokens;
    if let Some(fault) = fault(facts) {
        return Err(fault);
    }
    // The room leaves some of the context for the reply.
    if tokens > model.room * 5 / 4 {
        return Err(FaultKind::TooLarge);
    }
    if prompt.items.iter().any(|item| says(item, FORBIDDEN))
        || prompt.images().any(|image| image.file.as_str() == BAD_IMAGE)
    {
        return Err(FaultKind::Rejected);
    }

    let is_eager = !facts.is_calm && number <= BUSY_FOR;
    let mut writer = Writer { rng: facts.rng.fork(), identity: &model.identity, number };
    let mut completion = Completion { pieces: writer.reply(&prompt, is_eager), ..<_>::default() };
    if facts.fault(|rates| rates.provider / 2.0) {
        facts.tally.count(format!("reply: {}", writer.spoil(&mut completion)));
    } else if facts.fault(|rates| rates.crash * 2.0) {
        completion.pieces.push(writer.call(LOOK, json!({ "fatal": true })));
    }
    let fresh = writer.rng.u64(..=tokens);
    let usage = Usage { fresh, cache_read: tokens - fresh, cache_write: 0, output: 50 };
    completion.usage = (writer.rng.u8(..8) > 0).then_some(usage);
    // Or a low cap could spread the remaining work over any number of days.
    completion.cost = facts.is_calm.then(Default::default);
    Ok(completion)
}

fn fault(facts: &mut Facts) -> Option<FaultKind> {
    if facts.outage > 0 && !facts.is_calm {
        facts.outage -= 1;
        return Some(FaultKind::Busy { retry_after: None });
    }
    facts.fault(|rates| rates.provider / 2.0).then(|| match facts.rng.u8(..11) {
        0 | 1 => FaultKind::TooLarge,
        2 | 3 => FaultKind::Rejected,
        4 => FaultKind::NoCredit,
        5 => FaultKind::Denied,
        6 => FaultKind::Busy { retry_after: Some(Duration::from_secs(facts.rng.u64(..9_000))) },
        _ => {
            facts.outage = facts.rng.u32(1..8);
            FaultKind::Busy { retry_after: None }
        }
    })
}

/// Whether the item is an input with these words in it.
pub fn says(item: &Item, words: &str) -> bool {
    let has_them = |part: &Part| matches!(part, Part::Text(text) if text.contains(words));
    matches!(item, Item::Input { parts, .. } if parts.iter().any(has_them))
}

/// Writes the reply to one request. Each text is unique, so that one sent twice shows.
struct Writer<'a> {
    rng: Rng,
    identity: &'a str,
    number: usize,
}

impl Writer<'_> {
    fn reply(&mut self, prompt: &Prompt, is_eager: bool) -> Vec<Piece> {
        let latest = prompt.items.iter().rfind(|item| says(item, "<in"));
        let was_asked = |wish| latest.is_some_and(|item| says(item, wish));
        let has_results = matches!(prompt.items.last().map(|item| &**item), Some(Item::Results(_)));

        let mut pieces = Vec::new();
        if self.rng.bool() {
            pieces.push(self.thinking());
        }
        if was_asked(STUCK) {
            pieces.push(self.call(LOOK, json!({ "words": 1 })));
        } else if was_asked(TIRELESS) {
            pieces.push(self.call(LOOK, json!({ "ms": self.number })));
        } else if is_eager && self.rng.u8(..8) < if has_results { 3 } else { 7 } {
            if self.rng.bool() {
                pieces.push(self.text());
            }
            for _ in 0..pick(&mut self.rng, [1, 1, 2, 4]) {
                pieces.push(self.any_call());
            }
        } else if self.rng.bool() {
            pieces.push(self.text());
        } else {
            let arguments = json!({ "text": self.words(), "end_turn": true });
            pieces.push(self.call(SEND, arguments));
        }
        pieces
    }

    fn any_call(&mut self) -> Piece {
        let rng = &mut self.rng;
        let tool = pick(rng, [SEND, LOOK, LOOK, POST, POST, WRITE, SHELL, SHELL, SHELL]);
        let ms = match tool {
            SHELL if rng.u8(..4) == 0 => rng.u128(..14_000_000),
            SHELL => span(rng, 1_000_000).as_millis(),
            _ => span(rng, 100_000).as_millis(),
        };
        let words = pick(rng, [0, 3, 3, 3, 100, 1_000]);
        let images = if tool == LOOK { pick(rng, [0, 0, 1, 12, 12, 21]) } else { 0 };
        let arguments = match tool {
            SEND => json!({ "ms": ms / 8, "end_turn": rng.bool(), "text": self.words() }),
            _ => json!({ "ms": ms, "words": words, "images": images }),
        };
        self.call(tool, arguments)
    }

    /// Returns what is now wrong with the reply.
    fn spoil(&mut self, completion: &mut Completion) -> &'static str {
        let pieces = &mut completion.pieces;
        match self.rng.u8(..6) {
            0 | 1 => {
                *pieces = vec![self.thinking(), Piece::Text { text: " \n".into(), extra: None }];
                pieces.truncate(self.rng.usize(..=2));
                "empty"
            }
            2 => {
                pieces.push(self.call(POST, r#"{"text": "a"#));
                completion.finish = Finish::CutOff;
                "cut off"
            }
            3 => {
                completion.finish = Finish::Declined;
                "declined"
            }
            _ => {
                let tool = pick(&mut self.rng, [POST, SHELL, "", "no such tool", "missing"]);
                let arguments = pick(&mut self.rng, ["", "[]", "{", r#"{"ms": "soon"}"#]);
                pieces.insert(0, self.call(tool, arguments));
                "malformed"
            }
        }
    }

    fn call(&mut self, tool: &str, arguments: impl ToString) -> Piece {
        let id = match self.rng.u8(..8) {
            0 => pick(&mut self.rng, ["", "same", "same", "not an id"]).to_owned(),
            _ => format!("toolu_{}", self.rng.u32(..)),
        };
        let (tool, arguments) = (tool.to_owned(), arguments.to_string());
        Piece::Call { id, tool, arguments, extra: self.extra() }
    }

    fn text(&mut self) -> Piece {
        Piece::Text { text: self.words(), extra: self.extra() }
    }

    fn words(&mut self) -> String {
        format!("Reply {}.{}", self.number, self.rng.u64(..))
    }

    /// Names the request that it answers, by which the audit finds its window.
    fn thinking(&self) -> Piece {
        Piece::Opaque(self.number.to_string())
    }

    fn extra(&mut self) -> Option<String> {
        self.rng.bool().then(|| self.identity.to_owned())
    }
}
