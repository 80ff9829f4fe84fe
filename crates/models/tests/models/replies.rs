//! What is made of streams, both well-formed and as real servers bend them.

use serde_json::{Value, json};
use wakeful_journal::{Money, Usage};
use wakeful_testkit::model::Usage as Reported;
use wakeful_turn::model::Finish;

use super::*;

fn chat(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let chunks = deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    Reply::events(chunks.chain(["[DONE]".into()]))
}

/// A fragment of a call. An empty id or name is left out.
fn fragment(index: Option<u64>, id: &str, name: &str, arguments: &str) -> Value {
    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let function = json!({ "name": given(name), "arguments": arguments });
    json!({ "tool_calls": [{ "index": index, "id": given(id), "function": function }] })
}

#[tokio::test]
async fn text_and_calls_arrive_whole_and_arguments_also_as_they_stream() {
    for api in Api::ALL {
        let arguments = r#"{"text": "你好 👋"}"#;
        let reply = Reply::text("Hi é.").and_call("send", arguments).id("a");
        let model = ScriptedModel::replies([reply.and_call("time", "").id("b")]);
        let mut talk = Talk::new(&model.settings(api)).await;
        let completion = talk.ask().await.unwrap();
        assert!(matches!(&completion.pieces[0], Piece::Text { text, .. } if text == "Hi é."));
        assert_eq!(calls(&completion), [["a", "send", arguments], ["b", "time", "{}"]]);
        assert_eq!(completion.finish, Finish::Complete);
        assert_eq!(talk.fragments.len(), 3);
        assert!(talk.fragments.iter().all(|(index, tool, _)| *index == 0 && tool == "send"));
        assert_eq!(talk.fragments.into_iter().map(|it| it.2).collect::<String>(), arguments);
    }
}

#[tokio::test]
async fn a_new_id_opens_a_call_and_a_bare_fragment_continues_the_latest() {
    for index in [Some(0), None] {
        for [a, b] in [["a", "b"], ["", ""], ["same", "same"]] {
            let reply = chat([
                fragment(index, a, "read", r#"{"n":"#),
                fragment(index, "", "", "1}"),
                fragment(index, b, "write", r#"{"n""#),
                fragment(index, b, "write", ":"),
                fragment(None, "", "", "2}"),
            ]);
            let completion = outcome(Api::Chat, reply).await.unwrap();
            assert_eq!(calls(&completion), [[a, "read", r#"{"n":1}"#], [b, "write", r#"{"n":2}"#]]);
        }
    }
}

#[tokio::test]
async fn interleaved_calls_are_told_apart_by_index() {
    let reply = chat([
        fragment(Some(0), "a", "read", "{"),
        fragment(Some(1), "b", "write", "{ "),
        fragment(Some(0), "", "", "}"),
        fragment(Some(1), "", "", "}"),
    ]);
    let completion = outcome(Api::Chat, reply).await.unwrap();
    assert_eq!(calls(&completion), [["a", "read", "{}"], ["b", "write", "{ }"]]);
}

#[tokio::test]
async fn broken_arguments_are_passed_on_and_never_mended() {
    for api in Api::ALL {
        let call = |arguments| Reply::call("read", arguments).id("a");
        for (reply, arguments, finish) in [
            (call(r#"{"path":"a"#), r#"{"path":"a"#, Finish::Complete),
            (call(r#"{"path":"a"#).cut_off(), r#"{"path":"a"#, Finish::CutOff),
            (call("").cut_off(), "", Finish::CutOff),
            (call("{}").declined(), "{}", Finish::Declined),
        ] {
            let completion = outcome(api, reply).await.unwrap();
            assert_eq!(calls(&completion), [["a", "read", arguments]]);
            assert_eq!(completion.finish, finish);
        }
    }
}

#[tokio::test]
async fn a_model_that_says_nothing_gives_an_empty_reply() {
    for api in Api::ALL {
        assert_eq!(outcome(api, Reply::empty()).await.unwrap().pieces, []);
    }
}

#[tokio::test]
async fn usage_keeps_cached_tokens_apart_and_may_be_absent() {
    for api in Api::ALL {
        let reported = Reported { fresh: 3, cache_read: 190_000, cache_write: 40, output: 7 };
        let usage = outcome(api, Reply::text("Hi.").usage(reported)).await.unwrap().usage;
        assert_eq!(
            usage,
            Some(Usage { fresh: 3, cache_read: 190_000, cache_write: 40, output: 7 })
        );
        for reply in [Reply::text("Hi.").no_usage(), Reply::text("Hi.").usage(Reported::default())]
        {
            assert_eq!(outcome(api, reply).await.unwrap().usage, None);
        }
    }
}

#[tokio::test]
async fn cost_is_taken_from_openrouter_and_hidden_thinking_counts_as_output() {
    let usage = json!({
        "prompt_tokens": 100, "prompt_cache_hit_tokens": 60,
        "completion_tokens": 5, "total_tokens": 130, "cost": 0.25,
    });
    let model =
        ScriptedModel::start(move |_| Reply::events([json!({ "usage": usage }), "[DONE]".into()]));
    for (provider, cost) in [("provider = 'openrouter'", Some(Money(250_000))), ("", None)] {
        let completion =
            Talk::new(&(model.settings(Api::Chat) + provider)).await.ask().await.unwrap();
        assert_eq!(completion.cost, cost);
        assert_eq!(
            completion.usage,
            Some(Usage { fresh: 40, cache_read: 60, cache_write: 0, output: 30 })
        );
    }
}

#[tokio::test]
async fn unsigned_or_unfinished_thinking_is_left_out() {
    let start = |index, block| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let stop = |index| json!({ "type": "content_block_stop", "index": index });
    let redacted = json!({ "type": "redacted_thinking", "data": "abc" });
    let anthropic = Reply::events([
        start(0, redacted.clone()),
        stop(0),
        start(1, json!({ "type": "thinking", "thinking": "Unsigned.", "signature": "" })),
        stop(1),
        start(2, json!({ "type": "thinking", "thinking": "Unfinished.", "signature": "ab" })),
        json!({ "type": "message_stop" }),
    ]);
    let pieces = outcome(Api::Anthropic, anthropic).await.unwrap().pieces;
    assert_eq!(pieces, [Piece::Opaque(redacted.to_string())]);

    let item =
        |event, item| json!({ "type": format!("response.output_item.{event}"), "item": item });
    let responses = Reply::events([
        item("done", json!({ "type": "reasoning", "id": "a", "summary": [] })),
        item("added", json!({ "type": "reasoning", "id": "b", "encrypted_content": "half" })),
        json!({ "type": "response.incomplete", "response": { "status": "incomplete" } }),
    ]);
    assert_eq!(outcome(Api::Responses, responses).await.unwrap().pieces, []);
}

#[tokio::test]
async fn openrouters_thinking_is_joined_and_kept_only_if_signed() {
    let details = |fields: Value| {
        let mut detail =
            json!({ "type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0 });
        detail.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        json!({ "reasoning_details": [detail] })
    };
    let stream = [json!({ "text": "Let" }), json!({ "text": " me" }), json!({ "signature": "s" })];
    let stream = stream.map(details);
    let whole = details(json!({ "text": "Let me", "signature": "s" })).to_string();
    assert_eq!(
        outcome(Api::Chat, chat(stream.clone())).await.unwrap().pieces,
        [Piece::Opaque(whole)]
    );
    assert_eq!(outcome(Api::Chat, chat(stream[..2].to_vec())).await.unwrap().pieces, []);
}

#[tokio::test]
async fn llama_cpps_streams_are_read_although_they_leave_things_out() {
    let item = |event, id, arguments| {
        let item =
            json!({ "type": "function_call", "call_id": id, "name": "f", "arguments": arguments });
        json!({ "type": format!("response.output_item.{event}"), "item": item })
    };
    let delta = |text| json!({ "type": "response.function_call_arguments.delta", "delta": text });
    let responses = Reply::events([
        item("added", "a", ""),
        delta("{}"),
        item("added", "b", ""),
        delta("{ "),
        item("done", "a", "{}"),
        item("done", "b", "{ }"),
        json!({ "type": "response.completed", "response": {} }),
    ]);
    let completion = outcome(Api::Responses, responses).await.unwrap();
    assert_eq!(calls(&completion), [["a", "f", "{}"], ["b", "f", "{ }"]]);

    let block = json!({ "type": "tool_use", "id": "a", "name": "f" });
    let delta = json!({ "type": "input_json_delta", "partial_json": "{ }" });
    let messages = Reply::events([
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "message_stop" }),
    ]);
    assert_eq!(calls(&outcome(Api::Anthropic, messages).await.unwrap()), [["a", "f", "{ }"]]);
}

#[tokio::test]
async fn a_stream_may_have_a_byte_order_mark_and_crlf_and_lack_its_done() {
    let chunk = json!({ "choices": [{ "delta": { "content": "Hi" }, "finish_reason": "stop" }] });
    let completion = outcome(Api::Chat, Reply::raw(format!("\u{feff}data:{chunk}\r\n\r\n"))).await;
    assert_eq!(completion.unwrap().pieces, [Piece::Text { text: "Hi".into(), extra: None }]);
}
