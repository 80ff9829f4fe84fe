//! How a failed attempt is classified.

use std::time::Duration;

use serde_json::json;
use wakeful_journal::FaultKind::{self, Denied, NoCredit, Rejected, TooLarge};
use wakeful_testkit::model::Gate;

use super::*;

const BUSY: FaultKind = FaultKind::Busy { retry_after: None };

async fn kind(api: Api, reply: Reply) -> FaultKind {
    outcome(api, reply).await.unwrap_err().kind
}

#[tokio::test]
async fn waiting_paying_and_shrinking_are_never_confused() {
    for api in Api::ALL {
        assert_eq!(kind(api, Reply::rate_limited()).await, BUSY);
        assert_eq!(kind(api, Reply::overloaded()).await, BUSY);
        assert_eq!(kind(api, Reply::no_credit()).await, NoCredit);
        assert_eq!(kind(api, Reply::too_large()).await, TooLarge);
        assert_eq!(kind(api, Reply::bad_request("image exceeds 5 MB maximum")).await, Rejected);

        let small = ScriptedModel::replies([]).with_context(100);
        assert_eq!(Talk::new(&small.settings(api)).await.ask().await.unwrap_err().kind, TooLarge);
    }
}

#[tokio::test]
async fn other_providers_errors_are_understood() {
    let error = |message: &str| json!({ "error": { "message": message } });
    for (status, body, expected) in [
        (429, json!([error("You exceeded your current quota, check your plan and billing")]), BUSY),
        (429, error("Rate limit reached: too many tokens per minute"), BUSY),
        (429, error("Request too large for this model on tokens per min"), TooLarge),
        (400, error("request (5021 tokens) exceeds the available context size"), TooLarge),
        (400, json!({ "error": "This model's maximum prompt length is 131072" }), TooLarge),
        (400, error("Your credit balance is too low"), NoCredit),
        (402, json!({}), NoCredit),
        (400, json!([error("API key not valid")]), Denied),
        (404, error("no such model"), Denied),
        (503, error("Loading model"), BUSY),
        (200, error("Upstream is down"), BUSY),
        (200, json!({ "hello": "not a model" }), Denied),
    ] {
        assert_eq!(kind(Api::Chat, Reply::status(status, &body)).await, expected, "{body}");
    }
}

#[tokio::test]
async fn the_providers_advice_on_retrying_is_obeyed() {
    let wait = |millis| FaultKind::Busy { retry_after: Some(Duration::from_millis(millis)) };
    for (reply, expected) in [
        (Reply::rate_limited().header("retry-after", "7"), wait(7_000)),
        (Reply::rate_limited().header("retry-after-ms", "250"), wait(250)),
        (
            Reply::overloaded().header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
            wait(86_400_000),
        ),
        (Reply::rate_limited().header("retry-after", "-1"), BUSY),
        (Reply::bad_request("A hiccup").header("x-should-retry", "true"), BUSY),
        (Reply::status(500, "").header("x-should-retry", "false"), Rejected),
        (Reply::no_credit().header("x-should-retry", "false"), NoCredit),
    ] {
        assert_eq!(kind(Api::Anthropic, reply).await, expected);
    }
}

#[tokio::test]
async fn a_stream_that_fails_or_ends_early_is_a_fault() {
    for api in Api::ALL {
        let begun = || Reply::call("shell", "{}").thinking("Hm.");
        let fault = outcome(api, begun().then_error_event()).await.unwrap_err();
        assert_eq!(fault.kind, BUSY);
        assert_has(&fault.detail, "Overloaded");
        for reply in [begun().broken_off(), Reply::raw(""), Reply::raw("data: {\"cho\n\n")] {
            assert_eq!(kind(api, reply).await, BUSY);
        }
        let overflow = json!({ "type": "error", "error": { "code": "context_length_exceeded" } });
        assert_eq!(kind(api, Reply::events([overflow])).await, TooLarge);
    }
}

#[tokio::test]
async fn keep_alives_are_not_progress() {
    for api in Api::ALL {
        let (empty, begun) = (Reply::empty(), Reply::text("Well"));
        let silent = Reply::empty().held(&Gate::new());
        let model =
            ScriptedModel::replies([empty.then_keep_alives(), begun.then_keep_alives(), silent]);
        let mut talk = Talk::new(&(model.settings(api) + "stall_timeout = '200ms'")).await;
        for _ in 0..3 {
            let fault = talk.ask().await.unwrap_err();
            assert_eq!(fault.kind, BUSY);
            assert_has(&fault.detail, "no progress");
        }
    }
}

#[tokio::test]
async fn a_slow_reply_may_take_longer_than_the_stall_timeout() {
    let reply = (0..20).fold(Reply::empty(), |reply, _| reply.and_call("shell", "{ }"));
    let model = ScriptedModel::replies([reply.paced(Duration::from_millis(50))]);
    let mut talk = Talk::new(&(model.settings(Api::Chat) + "stall_timeout = '3s'")).await;
    assert_eq!(calls(&talk.ask().await.unwrap()).len(), 20);
}

#[tokio::test]
async fn dropping_a_call_closes_its_connection() {
    let model = ScriptedModel::replies([Reply::text("Well").then_keep_alives()]);
    let mut talk = Talk::new(&model.settings(Api::Anthropic)).await;
    // Spawning also shows that the future is `Send`.
    let call = tokio::spawn(async move { talk.ask().await });
    model.request(0).await;
    call.abort();
    model.wait_for_hang_ups(1).await;
}

#[tokio::test]
async fn huge_replies_and_errors_are_cut_short() {
    let error = outcome(Api::Chat, Reply::status(500, "é".repeat(1 << 20))).await.unwrap_err();
    assert!(error.detail.chars().count() < 600);
    let many = (0..1_001).fold(Reply::empty(), |reply, _| reply.and_call("shell", ""));
    assert_has(&outcome(Api::Chat, many).await.unwrap_err().detail, "1,000 parts");
    let endless = Reply::raw(format!("data: {}", "x".repeat(65 << 20)));
    assert_has(&outcome(Api::Chat, endless).await.unwrap_err().detail, "64 MB");
}

#[tokio::test]
async fn a_key_is_not_quoted_in_a_fault_and_does_not_follow_a_redirect() {
    let elsewhere = ScriptedModel::replies([Reply::text("Got it.")]);
    let location = format!("{}/messages", elsewhere.base_url());
    let model = ScriptedModel::replies([
        Reply::status(401, "Wrong key: sk-secret"),
        Reply::status(307, "").header("location", &location),
    ])
    .with_key("sk-secret");
    let settings = model.settings(Api::Anthropic) + "api_key_env = 'KEY'";
    let mut talk = Talk::with(load(&settings, &[("KEY", "sk-secret\r\n")]).await.unwrap());
    assert_has(&talk.ask().await.unwrap_err().detail, "Wrong key: [key]");
    assert_eq!(talk.ask().await.unwrap_err().kind, Denied);
    assert_eq!((model.count(), elsewhere.count()), (2, 0));
}
