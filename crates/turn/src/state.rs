//! The fold: from a window's events to where the conversation stands.

use std::collections::BTreeMap;
use std::sync::Arc;

use wakeful_journal::{
    Block, Call, CallId, CallResult, ConversationId, Entry, Event, Exit, FaultKind, Frozen, Hold,
    Item, OpenCall, Origin, Output, Part, Phase, Role, Time, Turn, Usage, Work,
};

use crate::model::Prompt;
use crate::setup::hash;

/// How many steps back a repeat is looked for, so that a loop of several steps is seen too.
const STEPS_REMEMBERED: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub(crate) conversation: ConversationId,
    pub(crate) seq: u64,
    pub(crate) last_at: Time,
    pub(crate) frozen: Option<Arc<Frozen>>,
    /// The hash of each section of the system text, as the model last heard it.
    pub(crate) sections: BTreeMap<String, String>,
    pub(crate) items: Vec<Arc<Item>>,
    pub(crate) work: Work,
    pub(crate) asking: Asking,
    pub(crate) exchange: Option<Exchange>,
    /// The latest request that a provider counted: how many items it had, and its tokens.
    pub(crate) measured: Option<(usize, u64)>,
}

/// Where the turn stands with its model.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Asking {
    No,
    /// Event `seq` started a request with the first `items` items.
    Now {
        seq: u64,
        model: String,
        items: usize,
    },
    Again {
        at: Time,
    },
    Held(Hold),
}

/// A reply whose calls do not all have a result yet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Exchange {
    /// The place in the items for the results: after the reply, before all that came meanwhile.
    place: usize,
    calls: Vec<(Call, Option<Output>)>,
}

impl State {
    /// A conversation with nothing to go on from, whose latest event is `seq`.
    pub fn blank(conversation: ConversationId, seq: u64) -> Self {
        Self {
            conversation,
            seq,
            last_at: Time::default(),
            frozen: None,
            sections: BTreeMap::new(),
            items: Vec::new(),
            work: Work::default(),
            asking: Asking::No,
            exchange: None,
            measured: None,
        }
    }

    pub fn fold(conversation: ConversationId, entries: impl IntoIterator<Item = Entry>) -> Self {
        let mut state = Self::blank(conversation, 0);
        entries.into_iter().for_each(|entry| state.apply(entry));
        state
    }

    /// The number of the latest event.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    pub fn call(&self, id: &CallId) -> Option<&OpenCall> {
        self.work.calls.iter().find(|call| call.id == *id)
    }

    /// The name of the model that is being asked, and the request.
    pub fn request(&self) -> Option<(String, Prompt)> {
        let Asking::Now { model, items, .. } = &self.asking else { return None };
        let prompt = Prompt {
            conversation: self.conversation.clone(),
            frozen: self.frozen.clone()?,
            items: self.items.get(..*items)?.to_vec(),
        };
        Some((model.clone(), prompt))
    }

    /// Whether a turn is under way or about to be, as opposed to asleep or held.
    pub fn is_working(&self) -> bool {
        !self.is_held() && (self.work.turn.is_some() || self.exchange.is_some())
    }

    pub fn is_held(&self) -> bool {
        matches!(self.asking, Asking::Held(_))
    }

    /// How many calls are running in the background.
    pub fn background(&self) -> usize {
        self.work
            .calls
            .iter()
            .filter(|call| call.background && call.phase != Phase::Settled)
            .count()
    }

    pub(crate) fn apply(&mut self, Entry { seq, at, event }: Entry) {
        (self.seq, self.last_at) = (seq, at);
        match event {
            Event::WindowOpened(window) => {
                let sections = window.frozen.system.iter();
                *self = Self {
                    last_at: at,
                    sections: sections.map(|s| (s.name.clone(), s.hash.clone())).collect(),
                    frozen: Some(window.frozen),
                    items: window.items,
                    work: window.work,
                    ..Self::blank(self.conversation.clone(), seq)
                };
            }
            Event::InputTaken(_) => {}
            // The pause was for the model before.
            Event::ModelChosen { .. } => {
                if matches!(self.asking, Asking::Again { .. }) {
                    self.asking = Asking::No;
                }
            }
            Event::Told { origin, parts } => self.add_input(origin, parts),
            Event::SectionChanged { section, note } => {
                self.sections.insert(section.name, section.hash);
                self.add_input(Origin::Note, vec![Part::Text(note)]);
            }
            Event::Sent(message) => self.on_turn(|turn| turn.has_sent |= message.role == Role::Bot),

            Event::TurnStarted { for_owner } => {
                self.work.turn = Some(Turn { started_at: at, for_owner, ..Turn::default() });
                self.work.unseen = None;
            }
            Event::TurnContinued => {
                let last = self.work.last_turn.take().unwrap_or_default();
                let Turn { for_owner, steps, tokens, has_sent, recent_steps, repeats, .. } = last;
                self.work.turn = Some(Turn {
                    started_at: at,
                    for_owner,
                    steps,
                    tokens,
                    has_sent,
                    recent_steps,
                    repeats,
                    ..Turn::default()
                });
                self.work.unseen = None;
            }
            Event::Held(hold) => self.asking = Asking::Held(hold),
            Event::Resumed { away } => {
                self.on_turn(|turn| turn.started_at = turn.started_at + away);
                if matches!(self.asking, Asking::Now { .. }) {
                    self.asking = Asking::No;
                }
            }
            Event::TurnEnded(exit) => {
                (self.work.last_turn, self.asking) = (self.work.turn.take(), Asking::No);
                self.work.refused |= exit == Exit::Refused;
                if exit == Exit::Done && self.work.unseen.is_none() {
                    self.work.live_inputs = 0;
                }
            }
            Event::Stopped => (self.work.unseen, self.work.live_inputs) = (None, 0),

            Event::ModelStarted { model } => {
                self.asking = Asking::Now { seq, model, items: self.items.len() };
                self.work.unseen = None;
            }
            Event::ModelReplied { blocks, usage, .. } => self.add_reply(blocks, usage),
            Event::ModelFailed { fault, retry_at } => {
                self.asking = retry_at.map_or(Asking::No, |at| Asking::Again { at });
                self.on_turn(|turn| {
                    turn.failures += 1;
                    turn.overflows += u32::from(fault.kind == FaultKind::TooLarge);
                });
            }
            Event::FellBack => self.work.fell_back_at = Some(at),
            Event::FallbackEnded => self.work.fell_back_at = None,
            Event::FallbackFailed => {
                self.work.fell_back_at = None;
                self.on_turn(|turn| turn.fallback_failed = true);
            }

            Event::CallPlanned { call, version, conduct } => {
                let mut asked = self.exchange.iter().flat_map(|exchange| &exchange.calls);
                let Some((asked, _)) = asked.find(|(asked, _)| asked.id == call) else { return };
                self.work.calls.push(OpenCall {
                    id: call,
                    tool: asked.tool.clone(),
                    version,
                    arguments: asked.arguments.clone(),
                    conduct,
                    phase: Phase::Queued,
                    generation: None,
                    background: false,
                });
            }
            Event::CallStarted { call, generation } => self.on_call(&call, |call| {
                (call.phase, call.generation) = (Phase::Running { since: at }, generation);
            }),
            Event::CallBackgrounded { call, output } => {
                self.on_call(&call, |call| call.background = true);
                self.add_result(&call, output);
            }
            Event::CallStopping { call, cause } => {
                self.on_call(&call, |call| call.phase = Phase::Stopping(cause));
            }
            Event::CallSettled { call, output, ends_turn } => {
                if let Some(open) = self.call(&call).filter(|open| open.background) {
                    self.remember_step(
                        &[&open.tool, &open.arguments, &output.text].map(String::as_str).concat(),
                    );
                }
                self.on_call(&call, |call| call.phase = Phase::Settled);
                // Only a call that ran on the computer has output there to release.
                self.work.calls.retain(|open| open.id != call || open.generation.is_some());
                self.on_turn(|turn| turn.ending |= ends_turn);
                self.add_result(&call, output);
            }
            Event::CallReleased { call } => self.work.calls.retain(|open| open.id != call),
        }
    }

    fn add_input(&mut self, origin: Origin, parts: Vec<Part>) {
        let item = Arc::new(Item::Input { origin, parts });
        self.work.uncut.iter_mut().for_each(|uncut| uncut.push(Arc::clone(&item)));
        self.items.push(item);
        if origin != Origin::Note {
            self.work.unseen = self.work.unseen.max(Some(origin));
            self.work.live_inputs += 1;
        }
    }

    /// The reply goes where its request ended, so inputs that came meanwhile follow it.
    fn add_reply(&mut self, blocks: Vec<Block>, usage: Usage) {
        let Asking::Now { items: place, .. } = std::mem::replace(&mut self.asking, Asking::No)
        else {
            return;
        };
        self.measured = Some((place, usage.input()));
        (self.work.refused, self.work.uncut) = (false, None);
        self.on_turn(|turn| {
            turn.steps += 1;
            turn.tokens = turn.tokens.saturating_add(usage.uncached());
            (turn.failures, turn.overflows) = (0, 0);
            turn.empty_replies = if blocks.is_empty() { turn.empty_replies + 1 } else { 0 };
        });
        let calls: Vec<_> = calls(&blocks).map(|call| (call.clone(), None)).collect();
        if !calls.is_empty() {
            self.exchange = Some(Exchange { place: place + 1, calls });
        }
        if !blocks.is_empty() {
            self.items.insert(place, Arc::new(Item::Reply(blocks)));
        }
    }

    /// Does nothing for a background call, which already has its result in the prompt.
    fn add_result(&mut self, id: &CallId, output: Output) {
        let mut calls = self.exchange.iter_mut().flat_map(|exchange| &mut exchange.calls);
        let Some((_, result @ None)) = calls.find(|(call, _)| call.id == *id) else { return };
        *result = Some(output);
        let is_whole = |exchange: &mut Exchange| exchange.calls.iter().all(|(_, r)| r.is_some());
        let Some(Exchange { place, calls }) = self.exchange.take_if(is_whole) else { return };

        let mut step = String::new();
        let mut results = Vec::new();
        for (call, output) in calls.into_iter().filter_map(|(call, r)| Some((call, r?))) {
            // A background call counts as a step of its own, once it has its real result.
            if !self.call(&call.id).is_some_and(|open| open.background) {
                step.extend([&call.tool, &call.arguments, &output.text].map(String::as_str));
            }
            results.push(CallResult { wire_id: call.wire_id, output });
        }
        self.items.insert(place, Arc::new(Item::Results(results)));
        if !step.is_empty() {
            self.remember_step(&step);
        }
    }

    fn remember_step(&mut self, step: &str) {
        let Some(turn) = self.work.turn.as_mut().or(self.work.last_turn.as_mut()) else { return };
        let step = hash(step);
        turn.repeats = if turn.recent_steps.contains(&step) { turn.repeats + 1 } else { 0 };
        turn.recent_steps.insert(0, step);
        turn.recent_steps.truncate(STEPS_REMEMBERED);
    }

    fn on_turn(&mut self, change: impl FnOnce(&mut Turn)) {
        self.work.turn.as_mut().map(change);
    }

    fn on_call(&mut self, id: &CallId, change: impl FnOnce(&mut OpenCall)) {
        self.work.calls.iter_mut().find(|call| call.id == *id).map(change);
    }
}

pub(crate) fn calls(blocks: &[Block]) -> impl Iterator<Item = &Call> {
    blocks.iter().filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
}
