//! Reads a body of any of the three APIs into a [`Request`]. Judging it is left to the rules.

use std::time::Instant;

use axum::body::Bytes;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::request::{list, text};
use super::{Api, Call, Image, Message, Request, Role, ToolResult, Usage};

pub(super) fn request(api: Api, headers: HeaderMap, raw: Bytes) -> serde_json::Result<Request> {
    let arrived = Instant::now();
    let body: Value = serde_json::from_slice(&raw)?;
    let mut system = Message::default();
    add_content(&mut system, &body["system"]);
    add_content(&mut system, &body["instructions"]);

    let mut messages: Vec<Message> = Vec::new();
    for entry in list(&body[api.history()]) {
        let role = match (text(&entry["role"]), text(&entry["type"])) {
            ("system" | "developer", _) => {
                add_content(&mut system, &entry["content"]);
                continue;
            }
            ("tool", _) | (_, "function_call_output") => Role::Tool,
            ("user", _) if entry["content"][0]["type"] == "tool_result" => Role::Tool,
            ("user", _) => Role::User,
            _ => Role::Assistant,
        };
        // OpenAI spreads one reply's results over several entries, and Responses the reply too.
        let spread = role == Role::Tool || (role == Role::Assistant && api == Api::Responses);
        let begun = messages.pop_if(|last| spread && last.role == role);
        let mut message = begun.unwrap_or(Message { role, ..Message::default() });
        add_entry(&mut message, entry);
        messages.push(message);
    }

    let name = |tool: &Value| text(&tool.get("function").unwrap_or(tool)["name"]).to_owned();
    Ok(Request {
        number: 0,
        api,
        model: text(&body["model"]).to_owned(),
        system: system.texts.join("\n\n"),
        tools: list(&body["tools"]).iter().map(name).collect(),
        messages,
        headers,
        usage: Usage { fresh: raw.len() as u64 / 4, ..Usage::default() },
        body,
        raw,
        arrived,
    })
}

fn add_entry(message: &mut Message, entry: &Value) {
    match (text(&entry["role"]), text(&entry["type"])) {
        ("tool", _) => add_result(message, &entry["tool_call_id"], &entry["content"]),
        (_, "function_call_output") => add_result(message, &entry["call_id"], &entry["output"]),
        (_, "function_call") => add_call(message, entry, &entry["call_id"], entry),
        (_, "reasoning") => message.thinking.push(text(&entry["summary"][0]["text"]).to_owned()),
        _ => {
            let thinking = entry["reasoning_content"].as_str().filter(|it| !it.is_empty());
            message.thinking.extend(thinking.map(str::to_owned));
            add_content(message, &entry["content"]);
            for call in list(&entry["tool_calls"]) {
                add_call(message, call, &call["id"], &call["function"]);
            }
        }
    }
}

fn add_content(message: &mut Message, content: &Value) {
    message.texts.extend(content.as_str().map(str::to_owned));
    for part in list(content) {
        match text(&part["type"]) {
            "thinking" => message.thinking.push(text(&part["thinking"]).to_owned()),
            "tool_use" => add_call(message, part, &part["id"], part),
            "tool_result" => add_result(message, &part["tool_use_id"], &part["content"]),
            "image" => {
                let source = &part["source"];
                message.images.push(image(text(&source["media_type"]), text(&source["data"])));
            }
            "image_url" | "input_image" => {
                let url = text(part["image_url"].get("url").unwrap_or(&part["image_url"]));
                let data = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
                let (media_type, data) = data.unwrap_or_default();
                message.images.push(image(media_type, data));
            }
            _ => message.texts.extend(part["text"].as_str().map(str::to_owned)),
        }
    }
}

fn add_call(message: &mut Message, raw: &Value, id: &Value, function: &Value) {
    let parsed = || serde_json::from_str(text(&function["arguments"])).unwrap_or_default();
    message.calls.push(Call {
        id: text(id).to_owned(),
        tool: text(&function["name"]).to_owned(),
        arguments: function.get("input").cloned().unwrap_or_else(parsed),
        raw: raw.clone(),
    });
}

fn add_result(message: &mut Message, id: &Value, content: &Value) {
    let mut inner = Message::default();
    add_content(&mut inner, content);
    message.images.append(&mut inner.images);
    message.results.push(ToolResult { id: text(id).to_owned(), text: inner.texts.join("\n\n") });
}

fn image(media_type: &str, data: &str) -> Image {
    let bytes = BASE64_STANDARD.decode(data).unwrap_or_default();
    Image { media_type: media_type.to_owned(), bytes }
}
