//! The commands. Those that change anything go through the server's API, so there is one writer.

pub mod bot;
pub mod chat;
mod client;
pub mod computer;
pub mod device;
pub mod doctor;
pub mod file;
mod follow;
pub mod history;
pub mod init;
pub mod open;
mod screen;
pub mod send;
pub mod service;
pub mod usage;

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::api::shapes::Message;

/// Takes out whatever a terminal would obey instead of showing.
pub fn plain(text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{FFFD}")
}

/// Unlike `println!`, it does not panic when the reader has gone.
fn say(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", plain(&line.to_string()))
}

/// For what a script that reads the output should not get.
fn remark(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", plain(&line.to_string()));
}

fn say_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

/// A message's text, with a line for each of its files.
fn text_of(message: &Message) -> String {
    let files = message
        .files
        .iter()
        .map(|file| format!("[{}, {} bytes: wakeful file get {}]", file.name, file.size, file.id));
    let text = Some(message.text.clone()).filter(|text| !text.is_empty());
    text.into_iter().chain(files).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_do_not_reach_the_terminal() {
        assert_eq!(super::plain("a\x1b[2J\u{9b}\r\n\tb\r"), "a\u{FFFD}[2J\u{FFFD}\n\tb\u{FFFD}");
    }
}
