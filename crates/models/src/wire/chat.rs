//! OpenAI's Chat Completions API, with the habits of the many servers that copy it.

use serde::de::IgnoredAny;
use serde_json::Value;
use wakeful_journal::{Block, Call, CallResult, Item, Money, Usage};
use wakeful_turn::model::Finish;

use super::reply::{Draft, Kind, append};
use super::{
    Content, Json, Reply, Request, Step, count, data_url, object, plain, replayable, text,
};
use crate::{Effort, Provider};

/// Gemini refuses calls without a signature, and takes this for those that it did not make.
const GEMINI_UNSIGNED: &str =
    r#"{"extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}}}"#;
/// DeepSeek refuses a reply without its thinking, even if there was none.
const DEEPSEEK_UNTHOUGHT: &str = r#"{"reasoning_content":""}"#;
const RESULT_IMAGES: &str = "These images are part of the tool results above.";

pub(super) fn render<'a>(request: &Request<'a>) -> Json<'a> {
    let Request { model, prompt, .. } = request;
    let tools = prompt.frozen.tools.iter().map(|tool| {
        let function = object! {
            "name": &tool.name,
            "description": &tool.description,
            "parameters": Json::Raw(&tool.schema),
        };
        object! { "type": "function", "function": function }
    });
    let mut body = object! {
        "model": &model.id,
        "stream": true,
        "stream_options": object! { "include_usage": true },
        "tools": Json::list(tools),
        "messages": messages(request),
    };

    let named = |starts: &[&str]| starts.iter().any(|start| model.id.starts_with(start));
    let openai = model.provider == Some(Provider::Openai);
    let renamed = openai || named(&["gpt-5", "gpt-6"]);
    body.set(if renamed { "max_completion_tokens" } else { "max_tokens" }, request.max_output());
    // Over this API, these models take tools only if they do not think.
    let effort = model.effort.or(named(&["gpt-5.6", "gpt-6"]).then_some(Effort::None));
    let effort = effort.map(Effort::name);
    if model.provider == Some(Provider::Openrouter) {
        body.set("reasoning", effort.map(|effort| object! { "effort": effort }));
        body.set("session_id", prompt.conversation.as_str());
    } else {
        body.set("reasoning_effort", effort);
        body.set("prompt_cache_key", openai.then_some(prompt.conversation.as_str()));
    }
    body
}

fn messages<'a>(request: &Request<'a>) -> Vec<Json<'a>> {
    let model = request.model;
    let markers =
        model.provider == Some(Provider::Openrouter) && model.id.starts_with("anthropic/");
    // A marker needs a list of parts. Where there are markers every message is such a list, so
    // that it keeps its form when they move on.
    let content = |contents: &[Content<'a>], marked: bool| {
        plain(contents).filter(|_| !markers).unwrap_or_else(|| {
            let mut parts: Vec<_> = contents.iter().map(part).collect();
            if let Some(last) = parts.last_mut().filter(|_| markers && marked) {
                last.set("cache_control", request.marker());
            }
            parts.into()
        })
    };

    let mut messages = Vec::new();
    if !request.prompt.frozen.system.is_empty() {
        let text =
            if markers { request.marked_system() } else { Json::Paragraphs(request.system()) };
        messages.push(object! { "role": "system", "content": text });
    }
    for (item, marked) in request.marked_items() {
        match item {
            Item::Input { parts, .. } => {
                let content = content(&request.input(parts), marked);
                messages.push(object! { "role": "user", "content": content });
            }
            Item::Reply(blocks) => messages.push(assistant(model.provider, replayable(blocks))),
            Item::Results(results) => {
                // A tool message holds only text, so images follow as the user's.
                let mut images = Vec::new();
                for (index, CallResult { wire_id, output }) in results.iter().enumerate() {
                    let (texts, pictures): (Vec<_>, Vec<_>) = (request.output(output).into_iter())
                        .partition(|content| matches!(content, Content::Text(_)));
                    images.extend(pictures);
                    let last = index + 1 == results.len() && images.is_empty();
                    let content = content(&texts, marked && last);
                    messages.push(
                        object! { "role": "tool", "tool_call_id": wire_id, "content": content },
                    );
                }
                if !images.is_empty() {
                    images.insert(0, Content::Text(RESULT_IMAGES));
                    messages.push(object! { "role": "user", "content": content(&images, marked) });
                }
            }
        }
    }
    messages
}

fn part<'a>(content: &Content<'a>) -> Json<'a> {
    match *content {
        Content::Text(text) => object! { "type": "text", "text": text },
        Content::Image { media_type, bytes } => {
            let image = object! { "url": data_url(media_type, bytes) };
            object! { "type": "image_url", "image_url": image }
        }
    }
}

fn assistant(provider: Option<Provider>, blocks: &[Block]) -> Json<'_> {
    let (mut texts, mut calls, mut thinking, mut text_extra) = (Vec::new(), Vec::new(), None, None);
    for block in blocks {
        match block {
            Block::Text { text, extra } => {
                texts.push(text.as_str());
                text_extra = text_extra.or(extra.as_deref());
            }
            Block::Call(Call { wire_id, tool, arguments, extra, .. }) => {
                let needs_signature = provider == Some(Provider::Gemini) && calls.is_empty();
                let function = object! { "name": tool, "arguments": arguments };
                let call = object! { "id": wire_id, "type": "function", "function": function };
                calls.push(
                    call.with(extra.as_deref().or(needs_signature.then_some(GEMINI_UNSIGNED))),
                );
            }
            Block::Opaque(json) => thinking = Some(json.as_str()),
        }
    }
    let content = match (texts.is_empty(), calls.is_empty()) {
        (true, true) => return Json::Absent,
        (true, false) => Json::Raw("null"),
        (false, _) => Json::Paragraphs(texts),
    };
    object! { "role": "assistant", "content": content, "tool_calls": Json::list(calls) }
        .with(thinking.or((provider == Some(Provider::Deepseek)).then_some(DEEPSEEK_UNTHOUGHT)))
        .with(text_extra)
}

pub(super) fn take(reply: &mut Reply<'_>, chunk: &Value) -> Step {
    let choice = &chunk["choices"][0];
    if let Some(failed) = [chunk, choice].into_iter().find(|it| !it["error"].is_null()) {
        return Step::Failed(failed.clone());
    }
    if chunk["usage"].is_object() {
        take_usage(reply, &chunk["usage"]);
    }
    let delta = &choice["delta"];
    let mut wrote = take_thinking(reply, delta);
    reply.declined |= !text(&delta["refusal"]).is_empty();
    let words = [text(&delta["content"]), text(&delta["refusal"])].concat();
    if !words.is_empty() || delta["extra_content"].is_object() {
        let at = reply.latest(|draft| draft.kind == Kind::Text);
        let at = at.unwrap_or_else(|| reply.open(Kind::Text, None));
        reply.write(at, &words);
        if let extra @ Value::Object(_) = &delta["extra_content"] {
            reply.drafts[at].fields.insert("extra_content".to_owned(), extra.clone());
        }
        wrote = true;
    }
    for call in delta["tool_calls"].as_array().into_iter().flatten() {
        wrote |= take_call(reply, call);
    }
    reply.finish = match text(&choice["finish_reason"]) {
        "" => reply.finish,
        "length" => Some(Finish::CutOff),
        "content_filter" => Some(Finish::Declined),
        reason @ ("error" | "insufficient_system_resource") => return Step::Failed(reason.into()),
        _ => Some(Finish::Complete),
    };
    Step::progress_if(wrote)
}

/// Servers leave out the index, give every call the same one, or leave out the id.
fn take_call(reply: &mut Reply<'_>, call: &Value) -> bool {
    let (index, id) = (call["index"].as_u64(), text(&call["id"]));
    let tool = text(&call["function"]["name"]);
    let arguments = match &call["function"]["arguments"] {
        object @ Value::Object(_) => object.to_string(),
        other => text(other).to_owned(),
    };
    let is_call = |draft: &Draft| draft.kind == Kind::Call;
    let fits = |draft: &Draft| {
        is_call(draft)
            && (index.is_none() || draft.index == index)
            && (id.is_empty() || draft.id == id)
    };
    // A name and new arguments, after arguments that were whole, are another call.
    let is_over = |draft: &Draft| {
        !tool.is_empty()
            && arguments.starts_with('{')
            && draft.text.ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&draft.text).is_ok()
    };
    let open = (reply.latest(fits).filter(|&at| !is_over(&reply.drafts[at])))
        .or_else(|| reply.latest(is_call).filter(|_| id.is_empty() && tool.is_empty()));

    let at = open.unwrap_or_else(|| reply.open(Kind::Call, index));
    let draft = &mut reply.drafts[at];
    if draft.id.is_empty() {
        id.clone_into(&mut draft.id);
    }
    if draft.tool.is_empty() {
        tool.clone_into(&mut draft.tool);
    }
    draft.keep(call, &["index", "id", "type", "function"]);
    reply.write(at, &arguments);
    open.is_none() || !arguments.is_empty()
}

/// Gathers all thinking into one piece, as the fields that go back on the message.
fn take_thinking(reply: &mut Reply<'_>, delta: &Value) -> bool {
    let words = text(&delta["reasoning_content"]);
    let details = delta["reasoning_details"].as_array().map_or(&[][..], Vec::as_slice);
    if words.is_empty() && details.is_empty() {
        return !text(&delta["reasoning"]).is_empty();
    }
    if !reply
        .drafts
        .first()
        .is_some_and(|draft| matches!(draft.kind, Kind::Thinking | Kind::Signed))
    {
        reply.drafts.insert(0, Draft::default());
    }
    let Draft { kind, fields, .. } = &mut reply.drafts[0];
    if !words.is_empty() {
        append(fields, "reasoning_content", words);
    }
    for detail in details {
        let list = fields.entry("reasoning_details").or_insert_with(|| Value::Array(Vec::new()));
        if let Value::Array(list) = list {
            merge_detail(list, detail);
        }
    }
    let unsigned = |detail: &Value| {
        detail["type"] == "reasoning.text"
            && text(&detail["format"]).starts_with("anthropic")
            && text(&detail["signature"]).is_empty()
    };
    let last = fields.get("reasoning_details").and_then(|list| list.as_array()?.last());
    *kind = if last.is_some_and(unsigned) { Kind::Thinking } else { Kind::Signed };
    true
}

/// OpenRouter streams one block of thinking as many entries, and wants it back as one.
fn merge_detail(list: &mut Vec<Value>, detail: &Value) {
    let continued = |last: &&mut Value| {
        detail["type"] != "reasoning.encrypted"
            && last["type"] == detail["type"]
            && last["index"] == detail["index"]
            && text(&last["signature"]).is_empty()
    };
    let Some(Value::Object(last)) = list.last_mut().filter(continued) else {
        return list.push(detail.clone());
    };
    for (key, value) in detail.as_object().into_iter().flatten() {
        match key.as_str() {
            _ if value.is_null() => {}
            "text" | "summary" => append(last, key, text(value)),
            _ => _ = last.insert(key.clone(), value.clone()),
        }
    }
}

fn take_usage(reply: &mut Reply<'_>, usage: &Value) {
    let (input, details) = (count(&usage["prompt_tokens"]), &usage["prompt_tokens_details"]);
    let cache_read = count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
    let cache_write = count(&details["cache_write_tokens"]);
    // xAI and Gemini count thinking only in the total.
    let rest = count(&usage["total_tokens"]).saturating_sub(input);
    reply.usage = Some(Usage {
        fresh: input.saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        output: count(&usage["completion_tokens"]).max(rest),
    });
    // With the owner's own key behind OpenRouter, `cost` is only its fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = upstream.filter(|_| usage["is_byok"] == true).unwrap_or(0.0);
    reply.cost = usage["cost"].as_f64().map(|cost| Money::from_dollars(cost + upstream));
}
