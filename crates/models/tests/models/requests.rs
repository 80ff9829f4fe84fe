//! What is sent: accepted by a strict model, growing, cached, and in each provider's dialect.

use serde_json::{Value, json};

use super::*;

/// The three APIs, then the providers that have habits of their own.
fn dialects(model: &ScriptedModel) -> Vec<String> {
    let presets = [
        ("anthropic", "claude-sonnet-5-5"),
        ("openai", "gpt-6.2-sol"),
        ("xai", "grok-4.7"),
        ("openrouter", "anthropic/claude-sonnet-5.5"),
        ("gemini", "gemini-3.8-flash"),
        ("deepseek", "deepseek-flash"),
    ];
    let url = model.base_url();
    let preset =
        |(provider, name)| format!("provider='{provider}'\nmodel='{name}'\nbase_url='{url}'\n");
    Api::ALL.map(|api| model.settings(api)).into_iter().chain(presets.map(preset)).collect()
}

#[tokio::test]
async fn each_request_extends_the_last_and_reads_it_all_from_the_cache() {
    for dialect in 0..9 {
        let model = ScriptedModel::replies([
            Reply::text("Looking.").thinking("Hm.").and_call("shell", r#"{ "z": 1, "a": "é\n" }"#),
            Reply::call("shell", "{}").and_call("shell", json!({ "command": "ls" })),
            Reply::text("Done \"now\".").thinking("So."),
            Reply::call("shell", "{}"),
            Reply::text("Yes."),
            Reply::text("Bye."),
        ]);
        let settings = &dialects(&model)[dialect];
        let mut talk = Talk::new(settings).await;
        talk.step(Output::error("It failed.")).await;
        talk.say("A note after a result, with \0 and \u{2028}.");
        let images = vec![talk.image("shot")];
        talk.step(Output { images: images.clone(), ..done() }).await;
        talk.step(done()).await;
        // Further than Anthropic looks back from one marker.
        (0..30).for_each(|number| talk.say(&format!("Notice {number}")));
        talk.step(Output { images, ..Output::error("It failed.") }).await;
        // A reply that was interrupted leaves nothing in the history.
        talk.ask().await.unwrap();
        let parts = vec![Part::Text("See this.".into()), Part::Image(talk.image("photo"))];
        talk.push(Item::Input { origin: Origin::Owner, parts });
        let last = talk.step(done()).await;

        model.assert_well_behaved();
        let requests = model.requests();
        for pair in requests.windows(2) {
            assert_eq!(pair[1].usage.cache_read, pair[0].usage.input(), "{settings}");
        }
        assert_eq!(last.usage.unwrap().cache_read, requests[5].usage.cache_read);
        assert_eq!(requests[2].images().len(), 2);
        assert!(requests[5].images().iter().all(|image| image.bytes == PNG));
        assert_eq!(requests[5].messages[1].thinking, ["Hm."]);
        assert_eq!(requests[5].calls()[0].arguments, json!({ "z": 1, "a": "é\n" }));
        assert!(requests[5].system.ends_with("Be kind.\n\nYou are Ada."));
    }
}

#[tokio::test]
async fn history_is_accepted_in_a_new_window_without_its_thinking() {
    for dialect in 0..9 {
        let reply = Reply::text("On it.").thinking("Hm.").and_call("shell", "{}");
        let model = ScriptedModel::replies([reply, Reply::text("Done.")]);
        let mut talk = Talk::new(&dialects(&model)[dialect]).await;
        talk.step(done()).await;
        let Item::Reply(blocks) = Arc::make_mut(&mut talk.prompt.items[1]) else { panic!() };
        assert!(matches!(blocks.remove(0), Block::Opaque(_)));
        Arc::make_mut(&mut talk.prompt.frozen).system.pop();
        talk.step(done()).await;

        let request = model.request(1).await;
        assert_eq!(request.messages[1].texts, ["On it."]);
        if request.api == Api::Responses {
            assert_eq!(request.body["input"][1]["phase"], "commentary");
        }
    }
}

#[tokio::test]
async fn a_calls_unknown_field_is_sent_back_untouched() {
    let signature = json!({ "google": { "thought_signature": "c2ln", "more": [1, null] } });
    for dialect in 0..9 {
        let call = Reply::call("shell", "{}").extra("extra_content", signature.clone());
        let model = ScriptedModel::replies([call, Reply::text("Done.")]);
        let mut talk = Talk::new(&dialects(&model)[dialect]).await;
        talk.step(done()).await;
        talk.step(done()).await;
        assert_eq!(model.request(1).await.calls()[0].raw["extra_content"], signature);
    }
}

#[tokio::test]
async fn thinking_that_led_to_nothing_is_not_replayed() {
    for api in Api::ALL {
        let model = ScriptedModel::replies([Reply::empty().thinking("Hm."), Reply::text("Hi.")]);
        let mut talk = Talk::new(&model.settings(api)).await;
        talk.step(done()).await;
        talk.say("Hello?");
        talk.step(done()).await;
        model.assert_well_behaved();
        assert_eq!(model.request(1).await.messages.len(), 2);
    }
}

#[tokio::test]
async fn an_image_that_is_gone_or_cannot_be_seen_becomes_text() {
    for api in Api::ALL {
        for (setting, note) in [("", "deleted"), ("images = false", "cannot see")] {
            let model = ScriptedModel::replies([Reply::text("Oh.")]);
            let mut talk = Talk::new(&(model.settings(api) + setting)).await;
            let parts = vec![Part::Image(talk.image("photo"))];
            talk.push(Item::Input { origin: Origin::Owner, parts });
            talk.images.retain(|_, _| !setting.is_empty());
            talk.step(done()).await;
            let request = model.request(0).await;
            assert_has(&request.last_text(), note);
            assert!(request.images().is_empty());
        }
    }
}

#[tokio::test]
async fn options_go_only_to_providers_that_take_them() {
    let model = ScriptedModel::start(|_| Reply::text("Hi."));
    let dialects = dialects(&model);
    let options = async |dialect: usize, more: &str| {
        Talk::new(&format!("{}{more}", dialects[dialect])).await.step(done()).await;
        let mut body = model.requests().pop().unwrap().body.clone();
        let always = "model stream stream_options store tools system instructions messages input";
        body.as_object_mut().unwrap().retain(|key, _| !always.split(' ').any(|it| it == key));
        body
    };
    let (low, key) = (json!({ "effort": "low" }), "conv_1");
    let expected: [Value; 9] = [
        json!({ "max_tokens": 8192 }),
        json!({ "max_tokens": 8192 }),
        json!({ "max_output_tokens": 8192 }),
        json!({ "max_tokens": 32000, "thinking": { "type": "adaptive" }, "output_config": low }),
        json!({ "max_output_tokens": 32000, "reasoning": low, "prompt_cache_key": key }),
        json!({ "max_tokens": 32000 }),
        json!({ "max_tokens": 32000, "reasoning": low, "session_id": key }),
        json!({ "max_tokens": 32000, "reasoning_effort": "low" }),
        json!({ "max_tokens": 32000 }),
    ];
    for (dialect, expected) in expected.iter().enumerate() {
        assert_eq!(&options(dialect, "").await, expected, "{}", dialects[dialect]);
        let request = model.request(dialect).await;
        assert_eq!(request.header("x-grok-conv-id"), (dialect == 5).then_some(key));
    }
    assert_eq!(options(1, "effort = 'high'").await["reasoning_effort"], "high");
    assert_eq!(options(4, "api = 'openai-chat'").await["reasoning_effort"], "none");
    assert_eq!(options(4, "cache_ttl = '12h'").await["prompt_cache_options"]["ttl"], "12h");
    options(3, "cache_ttl = '1h'").await;
    assert_eq!(model.requests().pop().unwrap().body["system"][0]["cache_control"]["ttl"], "1h");
}

/// Open windows outlive upgrades. To change these bytes, raise the turn's `RENDERER`, and keep
/// rendering this way for windows that have the old number.
#[tokio::test]
async fn a_window_is_rendered_as_it_always_was() {
    let mut digests = Vec::new();
    for api in Api::ALL {
        let reply = Reply::text("Looking.").and_call("shell", r#"{ "z": 1 }"#).id("one");
        let model = ScriptedModel::replies([reply, Reply::text("Done.")]);
        let mut talk = Talk::new(&model.settings(api)).await;
        let images = vec![talk.image("shot")];
        talk.step(Output { images, ..done() }).await;
        talk.ask().await.unwrap();
        let raw = model.request(1).await.raw.clone();
        digests.push(
            raw.iter().fold(0_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add((*byte).into())),
        );
    }
    assert_eq!(digests, [2_371_621_407, 520_717_834, 3_583_692_498]);
}
