//! Scenarios against the real program, with real sandboxes and a scripted model.
#![cfg(test)]

mod api;
mod browsers;
mod chat;
mod commands;
mod computer;
mod context;
mod crashes;
mod helpers;
mod limits;
mod memory;
mod messenger;
mod real_model;
mod replies;
mod routines;
mod search;
mod skill_files;
mod skills;
mod turns;

use serde_json::json;
use wakeful_testkit::model::{Api, Reply, Request, ScriptedModel};
use wakeful_testkit::server::{Chat, Server};

const PROGRAM: &str = env!("CARGO_BIN_EXE_wakeful");

/// A server that has not been started.
fn server(settings: &str) -> Server {
    Server::new(PROGRAM, env!("CARGO_TARGET_TMPDIR"), settings)
}

/// Keys in `more` that come before any table are the model's.
fn settings(model: &ScriptedModel, api: Api, more: &str) -> String {
    format!("[models.main]\n{}{more}\n", model.settings(api))
}

/// A running server with one bot, `ada`.
async fn start(settings: &str) -> (Server, Chat) {
    let mut server = server(settings);
    server.start().await;
    let chat = server.bot("ada").await;
    (server, chat)
}

async fn start_with(model: &ScriptedModel, more: &str) -> (Server, Chat) {
    start(&settings(model, Api::Anthropic, more)).await
}

fn shell(command: &str) -> Reply {
    Reply::call("shell", json!({ "command": command }))
}

/// A command that makes the file `started`, and ends when the test makes the file `go`.
const WAIT_FOR_GO: &str = "touch started; until [ -e go ]; do sleep 0.02; done";

/// The owner's latest words, without the time before them.
fn words(request: &Request) -> String {
    request.last_text().split_once("] ").map_or(String::new(), |(_, words)| words.to_owned())
}

/// Sends back what the owner wrote.
fn echo() -> ScriptedModel {
    ScriptedModel::start(|request| Reply::send(words(request)))
}

/// Runs what the owner wrote, and sends back the result.
fn runs_commands() -> ScriptedModel {
    ScriptedModel::start(|request| {
        match request.messages.last().and_then(|last| last.results.last()) {
            Some(result) => Reply::send(&result.text),
            None => shell(&words(request)),
        }
    })
}

/// Makes the call that the owner writes as `TOOL {ARGUMENTS}`, and sends back its result. Anything
/// else gets "ok".
fn obey(request: &Request) -> Reply {
    let (words, result) =
        (request.last_text(), request.messages.last().and_then(|last| last.results.last()));
    let call = words.rsplit_once("] ").and_then(|(_, words)| words.split_once(" {"));
    match (result, call) {
        (Some(result), _) if result.text != "Sent." => Reply::send(&result.text),
        (_, Some((tool, arguments))) => Reply::call(tool, format!("{{{arguments}")),
        _ => Reply::send("ok"),
    }
}

/// For a model that obeys. Returns the call's result.
async fn have_call(chat: &Chat, tool: &str, arguments: serde_json::Value) -> String {
    chat.ask(&format!("{tool} {arguments}")).await.concat()
}

/// Of any size, and hard to compress.
fn picture(width: u32, height: u32) -> Vec<u8> {
    let pixel = |x: u32, y: u32| image::Rgb([(x ^ y) as u8, (x * y) as u8, (x + y) as u8]);
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::from_fn(width, height, pixel)
        .write_to(&mut png, image::ImageFormat::Png)
        .unwrap();
    png.into_inner()
}

#[track_caller]
fn assert_has(text: impl AsRef<str>, parts: &[&str]) {
    for part in parts {
        assert!(text.as_ref().contains(part), "no {part:?} in {:?}", text.as_ref());
    }
}
