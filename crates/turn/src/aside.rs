//! Requests that are not steps of a turn: a summary, or a warming of the cache. One runs at a time.

use std::time::Duration;

use wakeful_journal::{
    Aside, AsideEnd, Checkpoint, Event, Fault, FaultKind, Money, Origin, Time, Usage,
};

use crate::compact::MARK;
use crate::decide::Decider;
use crate::model::{Completion, ModelInfo};
use crate::state::Asking;

/// How long one may take if the owner is waiting, and if not.
const HURRIED: Duration = Duration::from_mins(2);
const UNHURRIED: Duration = Duration::from_mins(10);
/// A checkpoint is due past this many events, and some more for each item that it must copy.
const EVENTS_UNCHECKED: u64 = 200;
const EVENTS_PER_ITEM: u64 = 6;

impl Decider<'_> {
    /// With no turn to run: summarizes, warms the cache, or saves the next load some reading.
    pub fn use_the_lull(&mut self) {
        let Some(model) = self.model().filter(|_| self.is_lull()) else { return self.checkpoint() };
        match self.next_summary() {
            Some((at, aside)) if at <= self.now => {
                self.summarize(aside, model, self.state.items.len())
            }
            _ if self.is_typing => self.warm(model),
            _ => self.checkpoint(),
        }
    }

    pub fn is_lull(&self) -> bool {
        self.turn().is_none() && self.state.exchange.is_none() && self.state.aside.is_none()
    }

    pub fn take_aside(&mut self, answer: Result<Completion, Fault>) {
        let Some((aside, request)) = self.state.aside.clone() else { return };
        match answer {
            Ok(completion) if aside == Aside::Warming => {
                let (usage, cost) = self.pay(&request, completion.usage, completion.cost, 0);
                self.record(Event::AsideEnded { end: AsideEnd::Done, usage, cost });
            }
            Ok(completion) => self.take_summary(aside, &request, completion),
            Err(fault) => self.fail_aside(fault.detail, Some(fault.kind)),
        }
    }

    /// Whether the turn's next step has to wait. The owner's does only if it would not fit otherwise.
    pub fn must_wait_for_aside(&mut self, model: &ModelInfo) -> bool {
        let is_hurried = self.turn().is_some_and(|turn| turn.for_owner) && !self.is_full(model);
        match self.state.aside {
            Some((Aside::Warming, _)) => self.drop_aside(),
            Some((Aside::Idle | Aside::Filling | Aside::Asked, _)) if is_hurried => {
                self.drop_aside()
            }
            _ => {}
        }
        self.state.aside.is_some()
    }

    pub fn drop_aside(&mut self) {
        if let Some(aside) = self.forget_aside() {
            self.withdraw(aside);
        }
    }

    /// For when a new window is about to open, which leaves nothing to withdraw.
    pub fn forget_aside(&mut self) -> Option<Aside> {
        let (aside, _) = *self.state.aside.as_ref()?;
        self.end_aside(AsideEnd::Dropped);
        Some(aside)
    }

    /// The request for a summary stays in the prompt, so the model is told that it no longer holds.
    pub fn withdraw(&mut self, aside: Aside) {
        match (aside, self.model()) {
            (Aside::Warming, _) => {}
            // This one's request stands in the middle of the window, which was too large in any case.
            (Aside::Overflow, Some(model)) => self.trim_window(model.room, None),
            _ => self.tell_model(
                Origin::Note,
                &format!("{MARK} no summary is wanted after all. Carry on as before."),
            ),
        }
    }

    /// After a restart, asks again for a summary that is still worth its cost.
    pub fn recover_aside(&mut self) {
        let Some((aside, request)) = self.state.aside.clone() else { return };
        let is_wanted = |model: &&ModelInfo| {
            let is_warm = self.now < request.since + model.cache_ttl;
            aside != Aside::Warming && self.is_for(model) && (is_warm || self.turn().is_some())
        };
        let Some(model) = self.model().filter(is_wanted) else { return self.drop_aside() };
        let (model, after) = (model.name.clone(), request.items);
        self.record(Event::AsideStarted { aside, model, after, note: None });
    }

    pub fn time_aside(&mut self) {
        if self.aside_deadline().is_some_and(|deadline| deadline <= self.now) {
            self.fail_aside("It took too long.".to_owned(), None);
        }
    }

    pub fn aside_deadline(&self) -> Option<Time> {
        let (_, request) = self.state.aside.as_ref()?;
        let is_hurried =
            self.state.assignment().is_none() && self.turn().is_some_and(|turn| turn.for_owner);
        Some(request.since + if is_hurried { HURRIED } else { UNHURRIED })
    }

    fn fail_aside(&mut self, why: String, kind: Option<FaultKind>) {
        let Some((aside, request)) = self.state.aside.clone() else { return };
        self.end_aside(AsideEnd::Failed(why));
        let is_settled = aside == Aside::Warming
            || kind == Some(FaultKind::TooLarge) && self.summarize_less(&request);
        if !is_settled {
            self.after_failed_summary(
                aside,
                &request,
                matches!(kind, Some(FaultKind::Busy { .. })),
            );
        }
    }

    fn end_aside(&mut self, end: AsideEnd) {
        self.record(Event::AsideEnded { end, usage: Usage::default(), cost: Money::default() });
    }

    fn checkpoint(&mut self) {
        let state = &*self.state;
        let allowed = EVENTS_UNCHECKED + EVENTS_PER_ITEM * state.items.len() as u64;
        if self.is_lull() && state.asking == Asking::No && state.seq - state.first_seq > allowed {
            self.record(Event::Checkpoint(Box::new(Checkpoint {
                frozen: state.frozen.clone(),
                items: state.items.clone(),
                work: state.work.clone(),
                heard: state.heard.clone(),
            })));
        }
    }
}
