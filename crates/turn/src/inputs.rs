//! Who goes first. The owner interrupts; notices wait until the bot is free, and come as a batch.

use std::fmt::Write;

use wakeful_journal::{Attachment, Body, Event, Exit, Input, Origin, Part, Quote, Role};

use crate::commands::Command;
use crate::decide::Decider;
use crate::size;

const GREET: &str = include_str!("../prompts/greet.md");

impl Decider<'_> {
    /// Takes every input that does not have to wait, and returns the notices.
    pub fn take_inputs<'i>(&mut self, inbox: &'i [Input]) -> Vec<&'i Input> {
        let mut notices = Vec::new();
        for input in inbox {
            match &input.body {
                Body::Notice { .. } => notices.push(input),
                Body::CallEnded { call, output } => {
                    self.take(input);
                    self.take_result(call, output.clone().into());
                }
                Body::Stop => {
                    self.take(input);
                    self.stop(&mut notices);
                }
                Body::Answer { card, text: Some(text) } => {
                    self.take_message(
                        input,
                        &format!("Answering your card {}:\n{text}", quoted(card)),
                        &[],
                    );
                }
                Body::Answer { card, text: None } => {
                    self.take(input);
                    self.tell_model(
                        Origin::Note,
                        &format!("Your owner dismissed your card {}.", quoted(card)),
                    );
                }
                Body::Reaction { to, emoji } => {
                    self.take(input);
                    if !emoji.is_empty() {
                        self.tell_model(
                            Origin::Note,
                            &format!("Your owner reacted {emoji} to {}.", quoted(to)),
                        );
                    }
                }
                Body::Greet => {
                    self.take(input);
                    self.tell_model(Origin::Owner, GREET.trim());
                }
                Body::Message { text, files, reply_to: Some(earlier) } => {
                    let whose = if earlier.role == Role::Bot { "your" } else { "the" };
                    self.take_message(
                        input,
                        &format!("Replying to {whose} message {}:\n{text}", quoted(earlier)),
                        files,
                    );
                }
                Body::Message { text, files, reply_to: None } => {
                    match Command::parse(text).filter(|_| files.is_empty()) {
                        // A window cannot open in the middle of an exchange. This one ends in moments.
                        Some(Command::New) if !self.clear_the_way() => break,
                        Some(command) => {
                            self.take(input);
                            self.obey(command, &mut notices);
                        }
                        None => self.take_message(input, text, files),
                    }
                }
            }
        }
        notices
    }

    /// Takes as many notices as fit well in a prompt, and returns the rest.
    pub fn take_notices<'n, 'i>(&mut self, notices: &'n [&'i Input]) -> &'n [&'i Input] {
        let mut room = self.model().map_or(0, |model| model.room / 4);
        let mut rest = notices.iter();
        for notice in rest.by_ref() {
            room = room.saturating_sub(self.take_notice(notice));
            if room == 0 {
                break;
            }
        }
        rest.as_slice()
    }

    /// Returns whether there was anything to stop. The notices that were waiting are part of the
    /// work: they go into the prompt, so that they are not lost, and start nothing.
    pub fn stop(&mut self, notices: &mut Vec<&Input>) -> bool {
        for notice in notices.drain(..) {
            self.take_notice(notice);
        }
        let stopped = self.stop_everything();
        if stopped {
            self.tell_model(
                Origin::Note,
                "Your owner stopped this work. Leave it unless they ask again.",
            );
            self.tell_owner("Stopped.");
        }
        stopped
    }

    pub fn stop_everything(&mut self) -> bool {
        let work = &self.state.work;
        let was_busy = work.turn.is_some() || work.unseen.is_some();
        self.end_turn(Exit::Stopped);
        let stopped = self.stop_calls(|_| true) || was_busy;
        if stopped {
            self.record(Event::Stopped);
        }
        stopped
    }

    /// Ends the turn for `/new`, and returns whether its exchange is over too.
    fn clear_the_way(&mut self) -> bool {
        self.interrupt();
        self.stop_calls(|call| !call.background);
        self.state.exchange.is_none()
    }

    fn interrupt(&mut self) {
        self.end_turn(Exit::Interrupted);
        self.interrupt_calls();
    }

    fn take(&mut self, input: &Input) {
        self.record(Event::InputTaken(input.key.clone()));
    }

    fn take_message(&mut self, input: &Input, text: &str, files: &[Attachment]) {
        self.take(input);
        self.interrupt();
        self.note_changed_sections();
        let mut text = format!("{} {text}", self.setup.stamp(input.at));
        for Attachment { path, media_type, size, .. } in files {
            let _ = write!(text, "\n[Attached: {path} ({media_type}, {size} bytes)]");
        }
        let images = files.iter().filter_map(|file| file.image.clone()).map(Part::Image);
        let parts = std::iter::once(Part::Text(text)).chain(images).collect();
        self.record(Event::Told { origin: Origin::Owner, parts });
    }

    /// Returns its size in tokens.
    fn take_notice(&mut self, input: &Input) -> u64 {
        let Body::Notice { text } = &input.body else { return 0 };
        self.take(input);
        self.note_changed_sections();
        let text = format!("{} A notice, not from your owner:\n{text}", self.setup.stamp(input.at));
        let tokens = size::text(&text);
        self.record(Event::Told { origin: Origin::Other, parts: vec![Part::Text(text)] });
        tokens
    }
}

fn quoted(quote: &Quote) -> String {
    format!("“{}”", quote.text.replace('\n', " "))
}
