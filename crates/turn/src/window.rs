//! Opening context windows. This is the only place where the prompt does anything but grow.

use std::sync::Arc;

use wakeful_journal::{Event, Exit, Item, Reason, TodoState, Window, Work};

use crate::decide::Decider;
use crate::model::{ModelInfo, images};
use crate::{preface, size, system, trim};

/// Providers limit the images in a request, by number and by bytes.
const MAX_IMAGES: usize = 20;
const IMAGES_KEPT: usize = 10;
/// Each time that a provider says "too large" the prompt is halved, up to this many times.
const MAX_OVERFLOWS: u32 = 8;
/// Tokens of the latest exchanges that stay word for word after a summary.
const RECENT: u64 = 4000;

impl Decider<'_> {
    /// Sees to it that the window is the model's and fits it. Returns false if the turn has to wait
    /// for a summary, or has been ended.
    pub fn fit_window(&mut self, model: &ModelInfo) -> bool {
        self.note_changed_sections();
        self.renew_window(model);
        if self.summarize_if_full(model) {
            return false;
        }
        if self.state.size() <= model.room {
            return true;
        }

        let fixed = size::frozen(&self.freeze());
        if fixed > model.room * 3 / 4 {
            let why = format!(
                "The bot's instructions and tools take about {fixed} tokens, which leaves too few of \
                 the {} that fit in this model. Shorten the instructions, raise `context_tokens` in \
                 wakeful.toml, or change the model with /model.",
                model.room
            );
            self.give_up(Exit::Failed, why);
            return false;
        }
        self.trim_window(model.room, None);
        true
    }

    /// Whether the window was made for this model, and nothing has been erased from it since.
    pub fn is_for(&self, model: &ModelInfo) -> bool {
        let own = self.state.frozen.as_ref().and_then(|frozen| frozen.model.as_ref());
        own == Some(&model.identity) && !self.state.heard.is_erased
    }

    /// Opens a window if this one cannot be sent to the model as it is, whatever its size.
    pub fn renew_window(&mut self, model: &ModelInfo) {
        let reason = match &self.state.frozen {
            None => Some(Reason::First),
            Some(frozen) if frozen.model.as_ref() != Some(&model.identity) => {
                Some(Reason::ModelChanged)
            }
            Some(_) => self.state.heard.is_erased.then_some(Reason::Erased),
        };
        if let Some(reason) = reason {
            self.open_window(reason, self.state.items.clone());
        }
        if self.state.items.iter().map(|item| images(item).len()).sum::<usize>() > MAX_IMAGES {
            self.open_window(
                Reason::TooManyImages,
                trim::keep_images(&self.state.items, IMAGES_KEPT),
            );
        }
    }

    /// Answers a provider's "too large". Returns false when it is time to give up.
    pub fn shrink_window(&mut self) -> bool {
        let overflows = self.turn().map_or(1, |turn| turn.overflows);
        let Some(model) = self.model().filter(|_| overflows <= MAX_OVERFLOWS) else { return false };
        self.trim_window(model.room, None);
        true
    }

    /// Answers a provider's refusal by leaving out what may have caused it: first images and the
    /// provider's own blocks, then, if the turn before was refused too, what that turn added, and
    /// last the reply before that. Returns false if there is nothing left to leave out.
    pub fn drop_suspects(&mut self) -> bool {
        let items = &self.state.items;
        let mut kept = trim::without_thinking(&trim::without_extras(&trim::keep_images(items, 0)));
        for leave_out in [trim::without_unanswered, trim::without_latest_reply] {
            if kept == *items && self.state.work.refused {
                kept = leave_out(items);
            }
        }
        let has_dropped = kept != *items;
        if has_dropped {
            self.open(Reason::Refused, kept, self.with_way_back());
        }
        has_dropped
    }

    /// Puts back what was left out to please a provider that then failed all the same.
    pub fn undo_cuts(&mut self) {
        if let Some(uncut) = &self.state.work.uncut {
            self.open_window(Reason::Restored, trim::without_extras(uncut));
        }
    }

    pub fn open_window(&mut self, reason: Reason, items: Vec<Arc<Item>>) {
        let mut work = self.state.work.clone();
        if matches!(reason, Reason::New | Reason::Restored) {
            work.uncut = None;
        }
        if reason == Reason::New {
            (work.summary, work.skills) = (None, Vec::new());
        }
        self.open(reason, items, work);
    }

    /// Opens a window with fewer items. With a `summary` of the first so many, it keeps only a little
    /// of those. Else it keeps what leaves half of the room free, so that it lasts for a while.
    pub fn trim_window(&mut self, room: u64, summary: Option<(String, usize)>) {
        let overflows = self.turn().map_or(0, |turn| turn.overflows);
        let fixed = size::frozen(&self.freeze());
        let (size, estimate) = (self.state.size(), fixed + size::items(&self.state.items));
        let fits = if overflows > 0 { room.min(size) } else { room };
        // Trimming goes by estimates, so scale by how far they fall short of the provider's count.
        let scaled = |tokens: u64| {
            (u128::from(tokens) * u128::from(estimate) / u128::from(size.max(estimate).max(1)))
                as u64
        };
        let free = room.saturating_sub(fixed);

        let is_summarized = summary.is_some();
        let mut work = if overflows > 0 && !is_summarized {
            self.with_way_back()
        } else {
            self.state.work.clone()
        };
        let mut all = scaled(fits / 2).saturating_sub(fixed);
        if let Some((text, after)) = summary {
            work.summary = Some(text);
            let unsummarized = size::items(self.state.items.iter().skip(after));
            all = scaled(fits.saturating_sub(fixed) / 2)
                .min(unsummarized + scaled(free / 8).min(RECENT));
        }
        let has_more_to_do = work.todo.iter().any(|todo| todo.state != TodoState::Done);
        if work.turn.is_none() && !has_more_to_do && !self.state.awaits_more() {
            work.skills.clear();
        }
        let preface = preface::write(
            self.state,
            &work,
            is_summarized,
            (free / 8) >> overflows.saturating_sub(1),
        );
        let taken = size::text(&preface);
        let budget = trim::Budget {
            all: if is_summarized { all } else { all.saturating_sub(taken) },
            needed: free.saturating_sub(taken) * 3 / 4,
            halve_needed: overflows > 1,
        };

        let items = trim::without_thinking(&trim::without_summary_requests(&self.state.items));
        // A request must not end with a reply, so a turn keeps at least its latest input.
        let live = work.live_inputs.max(usize::from(work.turn.is_some()));
        let kept = trim::to_fit(&items, preface, live, budget);
        let cuts_request = work.assignment.is_none() && trim::cuts_request(&items, &kept);
        self.open(if is_summarized { Reason::Compacted } else { Reason::Overflow }, kept, work);
        if cuts_request {
            self.tell_owner(
                "Your message is too long for the model, which gets only its start and its end. \
                 Attach it as a file, and the bot can read all of it.",
            );
        }
    }

    /// The work for a window that opens on a guess at what the provider minds.
    fn with_way_back(&self) -> Work {
        let mut work = self.state.work.clone();
        work.uncut.get_or_insert_with(|| trim::without_thinking(&self.state.items));
        work
    }

    fn open(&mut self, reason: Reason, items: Vec<Arc<Item>>, mut work: Work) {
        self.forget_aside();
        let (frozen, mut items) = (self.freeze(), trim::without_summary_requests(&items));
        let old = self.state.frozen.as_deref();
        // Whatever the reason, the window is for the model that is in charge now.
        if old.is_some_and(|old| old.model != frozen.model) {
            (items, work.is_cached) = (trim::without_extras(&items), false);
        }
        self.record(Event::WindowOpened(Box::new(Window {
            reason,
            changed: old.map(|old| system::differences(old, &frozen)).unwrap_or_default(),
            revision: self.knowledge.revision,
            frozen: Arc::new(frozen),
            items: trim::without_thinking(&items),
            work,
        })));
    }
}
