//! What the real providers refuse. Where they differ on something harmless, the strictest wins.

use std::collections::HashSet;

use serde_json::Value;

use super::cache::{Prefix, seal};
use super::request::{list, text};
use super::{Api, Image, Message, Request, Role};

type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($reason)+));
        }
    };
}

pub(super) fn check(request: &Request, chain: &[(&Value, Prefix)]) -> Verdict {
    parameters(request)?;
    tools(request)?;
    conversation(request)?;
    for image in request.images() {
        self::image(request.api, image)?;
    }
    match request.api {
        Api::Anthropic => anthropic(request, chain),
        Api::Chat => chat(request),
        Api::Responses => responses(request),
    }
}

fn parameters(request: &Request) -> Verdict {
    let own = match request.api {
        Api::Anthropic => "messages max_tokens system thinking output_config cache_control",
        Api::Chat => {
            "messages max_tokens max_completion_tokens stream_options reasoning_effort reasoning \
             response_format prompt_cache_key session_id temperature"
        }
        Api::Responses => {
            "input instructions max_output_tokens store include reasoning text prompt_cache_key \
             prompt_cache_options temperature"
        }
    };
    let known = || own.split(' ').chain(["model", "stream", "tools", "tool_choice", "metadata"]);
    for key in request.body.as_object().into_iter().flat_map(|body| body.keys()) {
        require!(known().any(|known| known == key), "{key}: Extra inputs are not permitted");
    }
    require!(!request.model.is_empty(), "model: Field required");
    require!(request.body["stream"] == true, "stream: the scripted model only streams");
    Ok(())
}

fn is_name(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

fn tools(request: &Request) -> Verdict {
    let (schema, longest) = match request.api {
        Api::Anthropic => ("/input_schema", 128),
        Api::Chat => ("/function/parameters", 64),
        Api::Responses => ("/parameters", 64),
    };
    require!(request.body["tools"] != Value::Array(Vec::new()), "tools: empty array");
    let mut names = HashSet::new();
    for (name, tool) in request.tools.iter().zip(list(&request.body["tools"])) {
        require!(names.insert(name), "tools: Tool names must be unique: {name}");
        let is_object = tool.pointer(schema).is_some_and(|schema| schema["type"] == "object");
        require!(is_object, "tools: the schema of {name} must have type 'object'");
    }
    for name in request.tools.iter().chain(request.calls().into_iter().map(|call| &call.tool)) {
        require!(is_name(name, longest), "name {name:?} should match [a-zA-Z0-9_-]{{1,{longest}}}");
    }
    Ok(())
}

fn conversation(request: &Request) -> Verdict {
    let roles = || request.messages.iter().map(|message| message.role);
    require!(roles().next().is_some(), "messages: at least one message is required");
    require!(roles().next() != Some(Role::Assistant), "the first message must be the user's");
    require!(roles().next_back() != Some(Role::Assistant), "assistant prefill is not supported");

    let longest_id = if request.api == Api::Chat { 40 } else { 64 };
    let (mut ids, mut open) = (HashSet::new(), HashSet::new());
    for (index, message) in request.messages.iter().enumerate() {
        let Message { texts, calls, results, images, .. } = message;
        let parts = texts.len() + calls.len() + results.len() + images.len();
        require!(parts > 0, "messages.{index}: all messages must have non-empty content");
        let blank = texts.iter().chain(results.iter().map(|it| &it.text)).any(|it| is_blank(it));
        require!(!blank, "messages.{index}: text content blocks must be non-empty");

        for id in results.iter().map(|result| &result.id) {
            require!(open.remove(id), "messages.{index}: the result {id} answers no open call");
        }
        require!(open.is_empty(), "messages.{index}: calls without a result right after: {open:?}");
        for call in calls {
            let id = &call.id;
            require!(is_name(id, longest_id), "messages.{index}: the call id {id:?} is not valid");
            require!(ids.insert(id), "messages.{index}: call ids must be unique: {id}");
            require!(call.arguments.is_object(), "the arguments of {id} are not a JSON object");
            open.insert(id);
        }
    }
    Ok(())
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

fn image(api: Api, Image { media_type, bytes }: &Image) -> Verdict {
    let megabytes = if api == Api::Anthropic { 5 } else { 20 };
    require!(
        bytes.len().div_ceil(3) * 4 <= megabytes << 20,
        "image exceeds {megabytes} MB maximum"
    );
    let magic: &[u8] = match media_type.as_str() {
        "image/png" => b"\x89PNG",
        "image/jpeg" => b"\xff\xd8",
        "image/gif" => b"GIF8",
        "image/webp" => b"RIFF",
        other => return Err(format!("the image type {other:?} is not supported")),
    };
    require!(bytes.starts_with(magic), "the image does not match its type, {media_type}");
    if api == Api::Anthropic && bytes.get(12..16) == Some(b"IHDR") {
        let (sides, _) = bytes.get(16..24).unwrap_or_default().as_chunks();
        let fits = sides.iter().all(|side| u32::from_be_bytes(*side) <= 8_000);
        require!(fits, "image dimensions exceed max allowed size: 8000 pixels");
    }
    Ok(())
}

/// Each part of `content` has one of these types.
fn only(content: &Value, types: &str) -> Verdict {
    for kind in list(content).iter().map(|part| text(&part["type"])) {
        require!(types.split(' ').any(|it| it == kind), "{kind:?} is not one of: {types}");
    }
    Ok(())
}

fn anthropic(request: &Request, chain: &[(&Value, Prefix)]) -> Verdict {
    let body = &request.body;
    require!(request.header("anthropic-version").is_some(), "anthropic-version: header required");
    require!(body["max_tokens"].as_u64() > Some(0), "max_tokens: Field required");
    let blank = list(&body["system"]).iter().any(|block| is_blank(text(&block["text"])));
    require!(!blank, "system: text content blocks must be non-empty");
    let markers = chain.iter().filter(|(_, prefix)| prefix.marked).count();
    require!(markers <= 4, "A maximum of 4 blocks with cache_control may be provided");

    for message in list(&body["messages"]) {
        let content = &message["content"];
        match text(&message["role"]) {
            "assistant" => only(content, "text tool_use thinking redacted_thinking")?,
            "user" => only(content, "text image tool_result")?,
            other => return Err(format!("messages: Unexpected role {other:?}")),
        }
        let blocks = list(content);
        let last = blocks.last().map(|block| text(&block["type"]));
        require!(last != Some("thinking"), "The final block of a message cannot be `thinking`");
        let results_first = blocks.is_sorted_by_key(|block| block["type"] != "tool_result");
        require!(results_first, "`tool_result` blocks must come before all others");
        for error in blocks.iter().filter(|block| block["is_error"] == true) {
            only(&error["content"], "text")?;
        }
    }
    for ((_, before), (block, prefix)) in chain.iter().zip(&chain[1..]) {
        if block["type"] == "thinking" {
            let signature = text(&block["signature"]);
            let own = signature.starts_with(&seal(&request.model, text(&block["thinking"])));
            require!(own, "Invalid `signature` in `thinking` block");
            require!(before.binds(signature), "`thinking` is bound to a different conversation");
            require!(!prefix.marked, "thinking.cache_control: Extra inputs are not permitted");
        }
    }
    Ok(())
}

/// A model's name brings in its provider's own rules.
fn chat(request: &Request) -> Verdict {
    let Request { model, body, .. } = request;
    if model.starts_with("gpt-5.6") || model.starts_with("gpt-6") {
        require!(body.get("max_tokens").is_none(), "Use 'max_completion_tokens' with this model");
        let thinks = body["reasoning_effort"] != "none";
        require!(request.tools.is_empty() || !thinks, "Function tools need reasoning_effort none");
    }
    let messages = list(&body["messages"]);
    let parts = messages.iter().flat_map(|message| list(&message["content"]));
    let markers = parts.filter(|part| part.get("cache_control").is_some()).count();
    let allowed = if model.starts_with("anthropic/") { 4 } else { 0 };
    require!(markers <= allowed, "A maximum of {allowed} blocks with cache_control is allowed");

    for message in messages {
        let types = if message["role"] == "user" { "text image_url" } else { "text" };
        only(&message["content"], types)?;
        require!(message["tool_calls"] != Value::Array(Vec::new()), "tool_calls: empty array");
        if let Some(call) = message["tool_calls"].get(0).filter(|_| model.starts_with("gemini")) {
            let signature = text(&call["extra_content"]["google"]["thought_signature"]);
            require!(!signature.is_empty(), "Function call is missing a thought_signature");
        }
        if model.starts_with("deepseek") && message["role"] == "assistant" {
            let passed = request.tools.is_empty() || message["reasoning_content"].is_string();
            require!(passed, "The `reasoning_content` must be passed back to the API");
        }
    }
    Ok(())
}

fn responses(request: &Request) -> Verdict {
    let items = list(&request.body["input"]);
    let mut reasoned = false;
    for (index, item) in items.iter().enumerate() {
        match (text(&item["type"]), text(&item["role"])) {
            ("reasoning", _) => {
                require!(item["summary"].is_array(), "Missing parameter: input[{index}].summary");
                let sealed = seal(&request.model, text(&item["summary"][0]["text"]));
                let own = item["encrypted_content"] == *sealed;
                require!(own, "The encrypted content of input[{index}] could not be verified");
                let followed = items.get(index + 1).is_some_and(|next| {
                    next["role"] == "assistant" || next["type"] == "function_call"
                });
                require!(followed, "reasoning was provided without its required following item");
                reasoned = true;
            }
            ("function_call", _) | ("message" | "", "assistant") => {
                only(&item["content"], "output_text refusal")?;
                let alone = !reasoned && text(&item["id"]).contains("reasoned");
                require!(!alone, "input[{index}] was provided without its required reasoning item");
            }
            ("function_call_output", _) | ("message" | "", "user" | "system" | "developer") => {
                only(item.get("output").unwrap_or(&item["content"]), "input_text input_image")?;
                reasoned = false;
            }
            (kind, role) => return Err(format!("input[{index}]: invalid item {kind:?} {role:?}")),
        }
    }
    Ok(())
}
