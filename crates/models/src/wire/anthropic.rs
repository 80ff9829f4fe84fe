//! Anthropic's Messages API.

use serde_json::Value;
use wakeful_journal::{Block, CallResult, Item};
use wakeful_turn::model::Finish;

use super::reply::{Kind, append};
use super::{Content, Json, Reply, Request, Step, object, replayable, text};
use crate::Effort;

pub(super) fn render<'a>(request: &Request<'a>) -> Json<'a> {
    let model = request.model;
    let tools = request.prompt.frozen.tools.iter().map(|tool| {
        object! {
            "name": &tool.name,
            "description": &tool.description,
            "input_schema": Json::Raw(&tool.schema),
        }
    });
    let messages = request.marked_items().map(|(item, marked)| message(request, item, marked));
    let thinking = model.thinks && model.effort > Some(Effort::Minimal);
    let effort = model.effort.map(|effort| effort.max(Effort::Low).name());
    object! {
        "model": &model.id,
        "max_tokens": request.max_output(),
        "stream": true,
        "thinking": thinking.then(|| object! { "type": "adaptive" }),
        "output_config": effort.map(|effort| object! { "effort": effort }),
        "tools": Json::list(tools),
        "system": request.marked_system(),
        "messages": Json::list(messages),
    }
}

fn message<'a>(request: &Request<'a>, item: &'a Item, marked: bool) -> Json<'a> {
    let (role, mut blocks): (_, Vec<_>) = match item {
        Item::Input { parts, .. } => ("user", contents(request.input(parts))),
        Item::Reply(blocks) => ("assistant", replayable(blocks).iter().map(block).collect()),
        Item::Results(results) => ("user", results.iter().map(|it| result(request, it)).collect()),
    };
    let Some(last) = blocks.last_mut() else { return Json::Absent };
    if marked {
        last.set("cache_control", request.marker());
    }
    object! { "role": role, "content": blocks }
}

fn block(block: &Block) -> Json<'_> {
    match block {
        Block::Text { text, extra } => {
            object! { "type": "text", "text": text }.with(extra.as_deref())
        }
        Block::Call(call) => object! {
            "type": "tool_use",
            "id": &call.wire_id,
            "name": &call.tool,
            "input": Json::Raw(&call.arguments),
        }
        .with(call.extra.as_deref()),
        Block::Opaque(json) => Json::Raw(json),
    }
}

fn result<'a>(request: &Request<'a>, result: &'a CallResult) -> Json<'a> {
    let mut output = request.output(&result.output);
    if result.output.is_error {
        // An error's content may only be text.
        output.retain(|content| matches!(content, Content::Text(_)));
    }
    object! {
        "type": "tool_result",
        "tool_use_id": &result.wire_id,
        "content": super::plain(&output).unwrap_or_else(|| contents(output).into()),
        "is_error": result.output.is_error.then_some(true),
    }
}

fn contents(contents: Vec<Content<'_>>) -> Vec<Json<'_>> {
    let block = |content| match content {
        Content::Text(text) => object! { "type": "text", "text": text },
        Content::Image { media_type, bytes } => {
            let data = Json::Base64(String::new(), bytes);
            let source = object! { "type": "base64", "media_type": media_type, "data": data };
            object! { "type": "image", "source": source }
        }
    };
    contents.into_iter().map(block).collect()
}

pub(super) fn take(reply: &mut Reply<'_>, event: &Value) -> Step {
    let index = event["index"].as_u64();
    match (text(&event["type"]), reply.latest(|draft| draft.index == index)) {
        ("message_start", _) => {
            take_usage(reply, &event["message"]["usage"]);
            Step::Idle
        }
        ("content_block_start", _) => start(reply, index, &event["content_block"]),
        ("content_block_delta", Some(at)) => grow(reply, at, &event["delta"]),
        ("content_block_stop", Some(at)) => {
            let draft = &mut reply.drafts[at];
            let has = |key: &str| draft.fields.get(key).is_some_and(|it| !text(it).is_empty());
            if draft.kind == Kind::Thinking && (has("signature") || has("data")) {
                draft.kind = Kind::Signed;
            }
            Step::Idle
        }
        ("message_delta", _) => {
            take_usage(reply, &event["usage"]);
            reply.finish = event["delta"]["stop_reason"].as_str().map(finish).or(reply.finish);
            Step::Idle
        }
        ("message_stop", _) => Step::Done,
        _ if !event["error"].is_null() => Step::Failed(event.clone()),
        _ => Step::Idle,
    }
}

fn start(reply: &mut Reply<'_>, index: Option<u64>, block: &Value) -> Step {
    match text(&block["type"]) {
        "text" => {
            let at = reply.open(Kind::Text, index);
            reply.write(at, text(&block["text"]));
        }
        "tool_use" => {
            let at = reply.open(Kind::Call, index);
            let draft = &mut reply.drafts[at];
            draft.id = text(&block["id"]).to_owned();
            draft.tool = text(&block["name"]).to_owned();
            draft.keep(block, &["type", "id", "name", "input"]);
            // Some gateways send the whole input here.
            if block["input"].as_object().is_some_and(|input| !input.is_empty()) {
                reply.write(at, &block["input"].to_string());
            }
        }
        _ => {
            let at = reply.open(Kind::Thinking, index);
            reply.drafts[at].keep(block, &[]);
        }
    }
    Step::Progress
}

fn grow(reply: &mut Reply<'_>, at: usize, delta: &Value) -> Step {
    let key = match text(&delta["type"]) {
        "text_delta" => return reply.write(at, text(&delta["text"])),
        "input_json_delta" => return reply.write(at, text(&delta["partial_json"])),
        "thinking_delta" => "thinking",
        "signature_delta" => "signature",
        _ => return Step::Idle,
    };
    append(&mut reply.drafts[at].fields, key, text(&delta[key]));
    // While thinking is hidden, empty deltas are all that shows it is going on.
    Step::Progress
}

fn finish(reason: &str) -> Finish {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Finish::CutOff,
        "refusal" | "schema_enforcement_failed" => Finish::Declined,
        _ => Finish::Complete,
    }
}

/// The counts are running totals, and a later event may leave some out.
fn take_usage(reply: &mut Reply<'_>, counts: &Value) {
    let usage = reply.usage.get_or_insert_default();
    for (total, key) in [
        (&mut usage.fresh, "input_tokens"),
        (&mut usage.cache_read, "cache_read_input_tokens"),
        (&mut usage.cache_write, "cache_creation_input_tokens"),
        (&mut usage.output, "output_tokens"),
    ] {
        *total = counts[key].as_u64().filter(|count| *count > 0).unwrap_or(*total);
    }
}
