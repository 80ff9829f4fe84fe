//! The provider's cache: warming it, and explaining each time that it missed.

use wakeful_journal::{Aside, Event, Item, Miss, Time, Usage};

use crate::decide::Decider;
use crate::model::ModelInfo;
use crate::state::Request;

/// Between two turns. With one for each lifetime of the cache, this bounds what typing can cost.
const MAX_WARMINGS: u32 = 2;
/// Providers cache in blocks, and some only from this many tokens up.
const SLACK: u64 = 1024;
const ALWAYS_CACHED: u64 = 4096;

impl Decider<'_> {
    pub fn warm(&mut self, model: &ModelInfo) {
        let is_wanted = self.warm_until() <= self.now && self.state.work.warmings < MAX_WARMINGS;
        if !is_wanted || self.is_capped(model) {
            return;
        }
        self.note_changes();
        self.renew_window(model);
        if !self.is_full(model) {
            // A request has to end with something for the model to answer.
            let is_open =
                self.state.items.last().is_some_and(|item| !matches!(**item, Item::Reply(_)));
            let note = (!is_open).then(|| "[Wakeful] Your owner is typing.".to_owned());
            let (aside, model, after) =
                (Aside::Warming, model.name.clone(), self.state.items.len());
            self.record(Event::AsideStarted { aside, model, after, note });
        }
    }

    pub fn warm_until(&self) -> Time {
        let heard = &self.state.heard;
        let model = self.model().filter(|model| heard.measured.is_some() && self.is_for(model));
        heard.asked_at + model.map(|model| model.cache_ttl).unwrap_or_default()
    }

    /// A provider that has never reported a cached token is not held to it.
    pub fn cache_miss(&self, request: &Request, usage: Usage) -> Option<Event> {
        let heard = &self.state.heard;
        let expected =
            heard.measured.map_or(usage.input(), |(_, tokens)| tokens.min(usage.input()));
        let tokens = expected.saturating_sub(usage.cache_read);
        let is_too_short =
            usage.cache_read == 0 && usage.cache_write == 0 && expected < ALWAYS_CACHED;
        let had_cache = self.state.work.is_cached && !is_too_short;
        if !had_cache || tokens <= SLACK.max(expected / 10) {
            return None;
        }
        let idle = request.since.since(heard.asked_at);
        let cause = match heard.measured {
            None => heard.first_miss.clone()?,
            Some(_) if idle >= self.setup.model(&request.model)?.cache_ttl => {
                Miss::Expired { idle }
            }
            Some(_) => Miss::Unexplained,
        };
        Some(Event::CacheMissed { tokens, cause })
    }
}
