//! Writes a scripted reply as each API's stream of events.

use serde_json::{Value, json};

use super::cache::{Prefix, seal};
use super::reply::{Ending, Failure, ScriptedCall};
use super::{Api, Reply, Request, Usage};

struct Writer<'a> {
    request: &'a Request,
    reply: &'a Reply,
    usage: Option<Usage>,
    events: Vec<Value>,
}

/// `prompt` is the request's whole prefix, to which thinking is bound.
pub(super) fn frames(request: &Request, prompt: &Prefix, reply: &Reply) -> Vec<String> {
    let arguments = reply.calls.iter().map(|call| &call.arguments);
    let written: usize = arguments.chain(&reply.text).chain(&reply.thinking).map(String::len).sum();
    let charged = Usage { output: written.div_ceil(4) as u64, ..request.usage };
    let usage = reply.usage.unwrap_or(Some(charged));
    let mut writer = Writer { request, reply, usage, events: Vec::new() };
    let mut ending = match request.api {
        Api::Anthropic => writer.anthropic(prompt),
        Api::Chat => writer.chat(),
        Api::Responses => writer.responses(),
    };
    match reply.ending {
        Ending::KeepAlives | Ending::BrokenOff => ending.clear(),
        Ending::ErrorEvent if request.api == Api::Responses => {
            let error = json!({ "code": "server_error", "message": "Overloaded" });
            let response = json!({ "status": "failed", "error": error });
            ending = vec![json!({ "type": "response.failed", "response": response })];
        }
        Ending::ErrorEvent => ending = vec![Failure::Overloaded.answer(request.api).1],
        Ending::Whole | Ending::CutOff | Ending::Declined => {}
    }
    writer.events.iter().chain(&ending).map(frame).collect()
}

/// A JSON string is sent bare, as `[DONE]` is.
pub(super) fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(bare), _) => format!("data: {bare}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    }
}

pub(super) fn keep_alive(api: Api) -> String {
    match api {
        Api::Anthropic => frame(&json!({ "type": "ping" })),
        Api::Chat => format!(": busy\n\n{}", frame(&chunk(json!({ "content": "" }), None))),
        Api::Responses => frame(&json!({ "type": "response.in_progress", "response": {} })),
    }
}

/// Up to three pieces, so that clients have to join them.
fn pieces(text: &str) -> Vec<String> {
    let chars: Vec<_> = text.chars().collect();
    chars.chunks(chars.len().div_ceil(3).max(1)).map(String::from_iter).collect()
}

fn chunk(delta: Value, finish: Option<&str>) -> Value {
    let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
    json!({ "object": "chat.completion.chunk", "choices": [choice] })
}

fn with_extra(mut object: Value, call: &ScriptedCall) -> Value {
    for (key, value) in &call.extra {
        object[key] = value.clone();
    }
    object
}

/// Each API's method writes the content, and returns the events that would end it well.
impl<'a> Writer<'a> {
    fn calls(&self) -> impl Iterator<Item = (String, &'a ScriptedCall)> + use<'a> {
        // Ids must not repeat in a conversation that has also talked to another scripted model.
        let (number, before) = (self.request.number, self.request.calls().len());
        self.reply.calls.iter().enumerate().map(move |(index, call)| {
            (call.id.clone().unwrap_or_else(|| format!("tool_{number}_{}", before + index)), call)
        })
    }

    fn reason(&self, [done, calls, cut_off, declined]: [&'static str; 4]) -> &'static str {
        match self.reply.ending {
            Ending::CutOff => cut_off,
            Ending::Declined => declined,
            _ if self.reply.calls.is_empty() => done,
            _ => calls,
        }
    }

    fn anthropic(&mut self, prompt: &Prefix) -> Vec<Value> {
        let deltas = |kind: &str, key: &str, text: &str| -> Vec<Value> {
            pieces(text).into_iter().map(|piece| json!({ "type": kind, key: piece })).collect()
        };
        let mut blocks = Vec::new();
        if let Some(thinking) = &self.reply.thinking {
            let mut deltas = deltas("thinking_delta", "thinking", thinking);
            let signature = prompt.sign(&self.request.model, thinking);
            deltas.push(json!({ "type": "signature_delta", "signature": signature }));
            blocks.push((json!({ "type": "thinking", "thinking": "", "signature": "" }), deltas));
        }
        if let Some(text) = &self.reply.text {
            blocks
                .push((json!({ "type": "text", "text": "" }), deltas("text_delta", "text", text)));
        }
        for (id, call) in self.calls() {
            let block = json!({ "type": "tool_use", "id": id, "name": call.tool, "input": {} });
            let deltas = deltas("input_json_delta", "partial_json", &call.arguments);
            blocks.push((with_extra(block, call), deltas));
        }

        let input = self.usage.map(|usage| {
            json!({
                "input_tokens": usage.fresh,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
                "output_tokens": 0,
            })
        });
        let message =
            json!({ "type": "message", "role": "assistant", "content": [], "usage": input });
        self.events.push(json!({ "type": "message_start", "message": message }));
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            let delta = |it| json!({ "type": "content_block_delta", "index": index, "delta": it });
            self.events.push(
                json!({ "type": "content_block_start", "index": index, "content_block": block }),
            );
            self.events.extend(deltas.into_iter().map(delta));
            self.events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        let reason = self.reason(["end_turn", "tool_use", "max_tokens", "refusal"]);
        let output = self.usage.map(|usage| json!({ "output_tokens": usage.output }));
        vec![
            json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": output }),
            json!({ "type": "message_stop" }),
        ]
    }

    fn chat(&mut self) -> Vec<Value> {
        let mut deltas = vec![json!({ "role": "assistant", "content": null })];
        for (key, text) in
            [("reasoning_content", &self.reply.thinking), ("content", &self.reply.text)]
        {
            let pieces = pieces(text.as_deref().unwrap_or_default());
            deltas.extend(pieces.into_iter().map(|piece| json!({ key: piece })));
        }
        for (index, (id, call)) in self.calls().enumerate() {
            let function = json!({ "name": call.tool, "arguments": "" });
            let start =
                json!({ "index": index, "id": id, "type": "function", "function": function });
            deltas.push(json!({ "tool_calls": [with_extra(start, call)] }));
            deltas.extend(pieces(&call.arguments).into_iter().map(|piece| {
                json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] })
            }));
        }
        self.events.extend(deltas.into_iter().map(|delta| chunk(delta, None)));

        let reason = self.reason(["stop", "tool_calls", "length", "content_filter"]);
        let mut ending = vec![chunk(json!({}), Some(reason))];
        if self.request.body["stream_options"]["include_usage"] == true {
            ending
                .push(json!({ "choices": [], "usage": self.openai_usage("prompt", "completion") }));
        }
        ending.push("[DONE]".into());
        ending
    }

    fn responses(&mut self) -> Vec<Value> {
        // Each item as it begins and as it ends, and the kind and text of the deltas between.
        let mut items = Vec::new();
        // The rules refuse an id with this mark once its reasoning has gone.
        let mark = if self.reply.thinking.is_some() { "reasoned" } else { "plain" };
        let number = self.request.number;
        if let Some(thinking) = &self.reply.thinking {
            let begun = json!({
                "type": "reasoning", "id": format!("rs_{number}"),
                "summary": [], "encrypted_content": "incomplete",
            });
            let mut done = begun.clone();
            done["summary"] = json!([{ "type": "summary_text", "text": thinking }]);
            done["encrypted_content"] = seal(&self.request.model, thinking).into();
            items.push((begun, done, "reasoning_summary_text", thinking));
        }
        if let Some(text) = &self.reply.text {
            let phase = if self.reply.calls.is_empty() { "final_answer" } else { "commentary" };
            let begun = json!({
                "type": "message", "id": format!("msg_{mark}_{number}"),
                "role": "assistant", "phase": phase, "content": [],
            });
            let mut done = begun.clone();
            done["content"] = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
            items.push((begun, done, "output_text", text));
        }
        for (id, call) in self.calls() {
            let begun = json!({
                "type": "function_call", "id": format!("fc_{mark}_{id}"),
                "call_id": id, "name": call.tool, "arguments": "",
            });
            let mut done = with_extra(begun.clone(), call);
            done["arguments"] = call.arguments.as_str().into();
            items.push((begun, done, "function_call_arguments", &call.arguments));
        }

        self.events
            .push(json!({ "type": "response.created", "response": { "status": "in_progress" } }));
        let mut output = Vec::new();
        for (index, (begun, done, kind, text)) in items.into_iter().enumerate() {
            let event = |name: &str, key: &str, value: Value| json!({ "type": format!("response.{name}"), "output_index": index, key: value });
            let delta = |piece: String| event(&format!("{kind}.delta"), "delta", piece.into());
            self.events.push(event("output_item.added", "item", begun));
            self.events.extend(pieces(text).into_iter().map(delta));
            self.events.push(event("output_item.done", "item", done.clone()));
            output.push(done);
        }
        let reason = self.reason(["", "", "max_output_tokens", "content_filter"]);
        let status = if reason.is_empty() { "completed" } else { "incomplete" };
        let response = json!({
            "status": status,
            "incomplete_details": (!reason.is_empty()).then(|| json!({ "reason": reason })),
            "output": output,
            "usage": self.openai_usage("input", "output"),
        });
        vec![json!({ "type": format!("response.{status}"), "response": response })]
    }

    fn openai_usage(&self, input: &str, output: &str) -> Option<Value> {
        self.usage.map(|usage| {
            json!({
                format!("{input}_tokens"): usage.input(),
                format!("{input}_tokens_details"): {
                    "cached_tokens": usage.cache_read,
                    "cache_write_tokens": usage.cache_write,
                },
                format!("{output}_tokens"): usage.output,
                "total_tokens": usage.input() + usage.output,
            })
        })
    }
}
