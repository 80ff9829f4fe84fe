//! The chat's terminal: lasting lines, then a few passing ones that are redrawn, then the prompt.

use std::io::Write;

use anyhow::Result;
use rustix::termios::{self, OptionalActions, Termios};
use rustyline::{DefaultEditor, ExternalPrinter};
use tokio::sync::mpsc;

use super::plain;

const PROMPT: &str = "> ";
/// Only the end of a long preview shows, since rows that have scrolled away cannot be redrawn.
const PASSING_ROWS: usize = 12;

#[derive(Clone, Copy)]
pub enum Tone {
    Owner,
    Bot,
    Notice,
    Quiet,
}

pub struct Screen {
    printer: Box<dyn ExternalPrinter + Send>,
    passing: Vec<String>,
    /// The editor's thread cannot be stopped while it reads, so it cannot put these back itself.
    modes: Termios,
}

impl Screen {
    /// Also gives the lines that are typed, until the user leaves.
    pub fn open() -> Result<(Self, mpsc::Receiver<String>)> {
        let modes = termios::tcgetattr(std::io::stdin())?;
        let mut editor = DefaultEditor::new()?;
        let printer = Box::new(editor.create_external_printer()?);
        let (lines, receiver) = mpsc::channel(16);
        std::thread::spawn(move || {
            while let Ok(line) = editor.readline(PROMPT) {
                take_back(&line);
                let _ = editor.add_history_entry(&line);
                if matches!(line.trim(), "/quit" | "/exit") || lines.blocking_send(line).is_err() {
                    break;
                }
            }
        });
        Ok((Self { printer, passing: Vec::new(), modes }, receiver))
    }

    pub fn add(&mut self, tone: Tone, speaker: &str, text: &str) {
        self.redraw(&rows(tone, speaker, text), self.passing.clone());
    }

    pub fn set_passing(&mut self, tone: Tone, speaker: &str, text: &str) {
        let mut rows = if text.is_empty() { Vec::new() } else { rows(tone, speaker, text) };
        rows.drain(..rows.len().saturating_sub(PASSING_ROWS));
        if rows != self.passing {
            self.redraw(&[], rows);
        }
    }

    fn redraw(&mut self, lasting: &[String], passing: Vec<String>) {
        let mut output = match self.passing.len() {
            0 => String::new(),
            rows => format!("\x1b[{rows}A\r\x1b[J"),
        };
        if lasting.is_empty() && passing.is_empty() {
            // The editor ends whatever it prints with a new line, so give it one to end.
            output.push_str("\x1b[A\n");
        }
        output.extend(lasting.iter().chain(&passing).flat_map(|row| [row, "\n"]));
        self.passing = passing;
        let _ = self.printer.print(output);
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &self.modes);
    }
}

/// Rubs out a line that was just typed. It shows again, in its place, once the server has it. This
/// is done on the editor's thread, ahead of any redraw that was waiting and does not know of it.
fn take_back(line: &str) {
    let rows_of = |line: &str| textwrap::core::display_width(line) / width() + 1;
    let rows: usize = format!("{PROMPT}{line}").split('\n').map(rows_of).sum();
    let _ =
        write!(std::io::stdout(), "\x1b[{rows}A\r\x1b[J").and_then(|()| std::io::stdout().flush());
}

fn rows(tone: Tone, speaker: &str, text: &str) -> Vec<String> {
    let colour = match tone {
        Tone::Owner => "1;36",
        Tone::Bot => "1;32",
        Tone::Notice => "33",
        Tone::Quiet => "2",
    };
    let has_colour = crate::home::variable("NO_COLOR").is_none();
    let paint = |text: &str| {
        if has_colour { format!("\x1b[{colour}m{text}\x1b[0m") } else { text.to_owned() }
    };
    let text = plain(text).replace('\t', "    ");
    if speaker.is_empty() {
        return textwrap::wrap(&text, width() - 1).iter().map(|row| paint(row)).collect();
    }
    let text = format!("{} {text}", paint(&format!("{}:", plain(speaker))));
    textwrap::wrap(&text, width() - 1).into_iter().map(String::from).collect()
}

fn width() -> usize {
    let columns = termios::tcgetwinsize(std::io::stdout()).map_or(0, |size| size.ws_col);
    if columns < 10 { 80 } else { columns.into() }
}
