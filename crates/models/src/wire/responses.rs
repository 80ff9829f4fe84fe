//! OpenAI's Responses API, used without storing anything at the provider.

use serde_json::Value;
use wakeful_journal::{Block, Item, Usage};
use wakeful_turn::model::Finish;

use super::reply::{Draft, Kind};
use super::{
    Content, Json, Reply, Request, Step, count, data_url, object, plain, replayable, text,
};
use crate::Provider;

pub(super) fn render<'a>(request: &Request<'a>) -> Json<'a> {
    let Request { model, prompt, .. } = request;
    let tools = prompt.frozen.tools.iter().map(|tool| {
        object! {
            "type": "function",
            "name": &tool.name,
            "description": &tool.description,
            "parameters": Json::Raw(&tool.schema),
            // Strict schemas may have no optional arguments.
            "strict": false,
        }
    });
    let mut input = Vec::new();
    for item in &prompt.items {
        match &**item {
            Item::Input { parts, .. } => {
                let content = content(&request.input(parts));
                input.push(object! { "type": "message", "role": "user", "content": content });
            }
            Item::Reply(blocks) => input.extend(replayable(blocks).iter().map(block)),
            Item::Results(results) => input.extend(results.iter().map(|result| {
                object! {
                    "type": "function_call_output",
                    "call_id": &result.wire_id,
                    "output": content(&request.output(&result.output)),
                }
            })),
        }
    }
    let system = request.system();
    let routed = matches!(model.provider, Some(Provider::Openai | Provider::Xai));
    object! {
        "model": &model.id,
        "max_output_tokens": request.max_output(),
        "stream": true,
        "store": false,
        "reasoning": model.effort.map(|effort| object! { "effort": effort.name() }),
        "prompt_cache_key": routed.then_some(prompt.conversation.as_str()),
        "prompt_cache_options": model.long_cache.then(|| object! { "ttl": "12h" }),
        "tools": Json::list(tools),
        "instructions": (!system.is_empty()).then_some(Json::Paragraphs(system)),
        "input": input,
    }
}

fn content<'a>(contents: &[Content<'a>]) -> Json<'a> {
    let part = |content: &Content<'a>| match *content {
        Content::Text(text) => object! { "type": "input_text", "text": text },
        Content::Image { media_type, bytes } => object! {
            "type": "input_image",
            "image_url": data_url(media_type, bytes),
            "detail": "auto",
        },
    };
    plain(contents).unwrap_or_else(|| Json::list(contents.iter().map(part)))
}

fn block(block: &Block) -> Json<'_> {
    match block {
        Block::Text { text, extra } => {
            let content = vec![object! { "type": "output_text", "text": text }];
            object! { "type": "message", "role": "assistant", "content": content }
                .with(extra.as_deref())
        }
        Block::Call(call) => object! {
            "type": "function_call",
            "call_id": &call.wire_id,
            "name": &call.tool,
            "arguments": &call.arguments,
        }
        .with(call.extra.as_deref()),
        Block::Opaque(json) => Json::Raw(json),
    }
}

pub(super) fn take(reply: &mut Reply<'_>, event: &Value) -> Step {
    let index = event["output_index"].as_u64();
    let name = text(&event["type"]).trim_start_matches("response.");
    match name {
        "output_item.added" | "output_item.done" => {
            take_item(reply, index, &event["item"], name == "output_item.done");
            Step::Progress
        }
        "output_text.delta" | "refusal.delta" | "function_call_arguments.delta" => {
            let kind = if name.starts_with("function") { Kind::Call } else { Kind::Text };
            // llama.cpp gives no index, and streams one item at a time.
            let at = reply.latest(|it| it.kind == kind && (index.is_none() || it.index == index));
            let at = at.unwrap_or_else(|| reply.open(kind, index));
            reply.write(at, text(&event["delta"]))
        }
        "completed" | "incomplete" => {
            end(reply, &event["response"]);
            Step::Done
        }
        "failed" => Step::Failed(event["response"]["error"].clone()),
        _ if name == "error" || !event["error"].is_null() => Step::Failed(event.clone()),
        _ => Step::progress_if(!text(&event["delta"]).is_empty()),
    }
}

/// No item keeps its id. Ids tie a call to its reasoning, which a new window drops.
fn take_item(reply: &mut Reply<'_>, index: Option<u64>, item: &Value, done: bool) {
    let (kind, id) = match text(&item["type"]) {
        "message" => (Kind::Text, text(&item["id"])),
        "function_call" => (Kind::Call, text(&item["call_id"])),
        "reasoning" => (Kind::Thinking, text(&item["id"])),
        _ => return,
    };
    let same = |draft: &Draft| match index {
        Some(_) => draft.index == index,
        None => draft.id == id || draft.id.is_empty(),
    };
    let begun = reply.latest(|draft| done && draft.kind == kind && same(draft));
    let at = begun.unwrap_or_else(|| reply.open(kind, index));
    let draft = &mut reply.drafts[at];
    id.clone_into(&mut draft.id);
    if kind == Kind::Thinking {
        if done && item["status"] != "incomplete" && !text(&item["encrypted_content"]).is_empty() {
            draft.kind = Kind::Signed;
            draft.keep(item, &["id", "status"]);
        }
        return;
    }
    text(&item["name"]).clone_into(&mut draft.tool);
    draft.keep(item, &["type", "id", "status", "role", "content", "call_id", "name", "arguments"]);

    let mut whole = text(&item["arguments"]).to_owned();
    for part in item["content"].as_array().into_iter().flatten() {
        reply.declined |= part["type"] == "refusal";
        whole.extend([text(&part["text"]), text(&part["refusal"])]);
    }
    if done && !whole.is_empty() {
        match whole.strip_prefix(&draft.text) {
            Some(rest) => _ = reply.write(at, rest),
            None => draft.text = whole,
        }
    }
}

fn end(reply: &mut Reply<'_>, response: &Value) {
    if reply.drafts.is_empty() {
        for (index, item) in (0..).zip(response["output"].as_array().into_iter().flatten()) {
            take_item(reply, Some(index), item, true);
        }
    }
    reply.finish = Some(match text(&response["incomplete_details"]["reason"]) {
        "content_filter" => Finish::Declined,
        "" if response["status"] != "incomplete" => Finish::Complete,
        _ => Finish::CutOff,
    });
    let usage = &response["usage"];
    let cache_read = count(&usage["input_tokens_details"]["cached_tokens"]);
    let cache_write = count(&usage["input_tokens_details"]["cache_write_tokens"]);
    reply.usage = Some(Usage {
        fresh: count(&usage["input_tokens"]).saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        output: count(&usage["output_tokens"]),
    });
}
