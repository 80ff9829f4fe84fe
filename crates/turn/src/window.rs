//! Opening context windows. This is the only place where the prompt does anything but grow.

use std::sync::Arc;

use wakeful_journal::{Event, Exit, Frozen, Item, Reason, Section, ToolSpec, Window, Work};

use crate::decide::Decider;
use crate::model::{ModelInfo, images};
use crate::setup::{hash, section};
use crate::{size, trim};

/// The version of the rules that turn items into requests.
const RENDERER: u32 = 1;
const GUIDE: &str = include_str!("../prompts/guide.md");

/// Providers limit the images in a request, by number and by bytes.
const MAX_IMAGES: usize = 20;
const IMAGES_KEPT: usize = 10;
/// Each time that a provider says "too large" the prompt is halved, up to this many times.
const MAX_OVERFLOWS: u32 = 8;

impl Decider<'_> {
    /// Sees to it that the window is the model's and fits it. Else ends the turn, and returns false.
    pub fn fit_window(&mut self, model: &ModelInfo) -> bool {
        self.note_changed_sections();
        match &self.state.frozen {
            None => self.open_window(Reason::First, self.state.items.clone()),
            Some(frozen) if frozen.model.as_ref() != Some(&model.identity) => {
                self.open_window(Reason::ModelChanged, self.state.items.clone());
            }
            Some(_) => {}
        }
        if self.state.items.iter().map(|item| images(item).len()).sum::<usize>() > MAX_IMAGES {
            self.open_window(
                Reason::TooManyImages,
                trim::keep_images(&self.state.items, IMAGES_KEPT),
            );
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
        self.trim_window(model.room, 0);
        true
    }

    /// Answers a provider's "too large". Returns false when it is time to give up.
    pub fn shrink_window(&mut self) -> bool {
        let overflows = self.turn().map_or(1, |turn| turn.overflows);
        let Some(model) = self.model().filter(|_| overflows <= MAX_OVERFLOWS) else { return false };
        self.trim_window(model.room, overflows);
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
            self.try_window(Reason::Refused, kept);
        }
        has_dropped
    }

    /// Puts back what was left out to please a provider that then failed all the same.
    pub fn undo_cuts(&mut self) {
        if let Some(uncut) = &self.state.work.uncut {
            self.open_window(Reason::Restored, trim::without_extras(uncut));
        }
    }

    /// Tells the model what has changed in the system text, which itself stays as it was frozen.
    pub fn note_changed_sections(&mut self) {
        if self.state.frozen.is_none() {
            return;
        }
        for section in self.sections() {
            if self.state.sections.get(&section.name) != Some(&section.hash) {
                let Section { name, text, .. } = &section;
                let note = format!(
                    "[Wakeful] The `{name}` part of your instructions now reads:\n\n{text}"
                );
                self.record(Event::SectionChanged { section, note });
            }
        }
    }

    pub fn open_window(&mut self, reason: Reason, items: Vec<Arc<Item>>) {
        let starts_over = matches!(reason, Reason::New | Reason::Restored);
        let uncut = self.state.work.uncut.clone().filter(|_| !starts_over);
        self.open(reason, items, Work { uncut, ..self.state.work.clone() });
    }

    /// Opens a window on a guess at what the provider minds, and keeps the way back.
    fn try_window(&mut self, reason: Reason, items: Vec<Arc<Item>>) {
        let mut work = self.state.work.clone();
        work.uncut.get_or_insert_with(|| trim::without_thinking(&self.state.items));
        self.open(reason, items, work);
    }

    fn open(&mut self, reason: Reason, mut items: Vec<Arc<Item>>, work: Work) {
        let frozen = self.freeze();
        // Whatever the reason, the window is for the model that is in charge now.
        if self.state.frozen.as_ref().is_some_and(|old| old.model != frozen.model) {
            items = trim::without_extras(&items);
        }
        self.record(Event::WindowOpened(Box::new(Window {
            reason,
            frozen: Arc::new(frozen),
            items: trim::without_thinking(&items),
            work,
        })));
    }

    /// Leaves half of the room free, so that the new window lasts for a while.
    fn trim_window(&mut self, room: u64, overflows: u32) {
        let fixed = size::frozen(&self.freeze());
        let (size, estimate) = (self.state.size(), fixed + size::items(&self.state.items));
        let fits = if overflows > 0 { room.min(size) } else { room };
        // Trimming goes by estimates, so scale by how far they fall short of the provider's count.
        let target = (u128::from(fits / 2) * u128::from(estimate)
            / u128::from(size.max(estimate).max(1))) as u64;
        let budget = trim::Budget {
            all: target.saturating_sub(fixed),
            needed: room.saturating_sub(fixed) * 3 / 4,
            halve_needed: overflows > 1,
        };
        let items = trim::without_thinking(&self.state.items);
        let kept = trim::to_fit(&items, self.state.work.live_inputs, budget);
        let cuts_request = trim::cuts_request(&items, &kept);
        match overflows {
            0 => self.open_window(Reason::Overflow, kept),
            _ => self.try_window(Reason::Overflow, kept),
        }
        if cuts_request {
            self.tell_owner(
                "Your message is too long for the model, which gets only its start and its end. \
                 Attach it as a file, and the bot can read all of it.",
            );
        }
    }

    fn freeze(&self) -> Frozen {
        let specs = || self.setup.tools.iter().map(|tool| &tool.spec);
        let is_latest = |spec: &&ToolSpec| {
            specs().all(|other| other.name != spec.name || other.version <= spec.version)
        };
        let tools: Vec<_> = specs().filter(is_latest).cloned().collect();
        let text: String =
            tools.iter().flat_map(|t| [&*t.name, &*t.description, &*t.schema]).collect();
        Frozen {
            model: self.model().map(|model| model.identity.clone()),
            renderer: RENDERER,
            tools_hash: hash(&text),
            tools,
            system: self.sections(),
        }
    }

    fn sections(&self) -> Vec<Section> {
        let mut sections = vec![section("guide", GUIDE)];
        sections.extend_from_slice(&self.setup.sections);
        sections.push(section(
            "bot",
            &format!("Your name is {}.\n\n{}", self.bot.name, self.bot.instructions),
        ));
        sections
    }
}
