//! Each limit ends or pauses the work, and tells the owner how to go on.

use wakeful_testkit::model::{Api, Reply, ScriptedModel, Usage};

use crate::{WAIT_FOR_GO, assert_has, settings, shell, start_with, words};

fn never_done() -> ScriptedModel {
    let usage = Usage { fresh: 1000, cache_read: 50_000, cache_write: 0, output: 1000 };
    ScriptedModel::start(move |request| shell(&format!("echo {}", request.number)).usage(usage))
}

#[tokio::test]
async fn a_turn_ends_at_its_steps_and_goes_on_when_told() {
    let model = never_done();
    let (_server, ada) = start_with(&model, "[limits]\nturn_steps = 3").await;
    assert_has(&ada.ask("Loop.").await[0], &["system: ", "3 steps", "go on", "turn_steps"]);
    assert_eq!(model.count(), 3);
    ada.ask("go on").await;
    assert_eq!(model.count(), 6);
    model.assert_well_behaved();
}

#[tokio::test]
async fn a_turn_ends_at_its_tokens_and_cache_reads_do_not_count() {
    let model = never_done();
    let (_server, ada) = start_with(&model, "[limits]\nturn_tokens = 5000").await;
    assert_has(&ada.ask("Loop.").await[0], &["6000 tokens", "turn_tokens"]);
    assert_eq!(model.count(), 3);
}

#[tokio::test]
async fn a_turn_ends_at_its_time_even_in_the_middle_of_a_command() {
    let model = ScriptedModel::replies([shell(WAIT_FOR_GO)]);
    let (server, ada) = start_with(&model, "[limits]\nturn_time = \"2s\"").await;
    assert_has(&ada.ask("Wait.").await[0], &["2s", "turn_time"]);
    assert_eq!(ada.state().await["background"], 0);
    server.run(&["computer", "sleep"]).await.expect("nothing is left running");
}

#[tokio::test]
async fn the_daily_cap_pauses_every_bot_and_raising_it_lets_the_work_go_on() {
    let usage = Usage { fresh: 1000, ..Usage::default() };
    let model = ScriptedModel::start(move |request| Reply::send(words(request)).usage(usage));
    let priced =
        |cap| format!("price = {{ input = 600, output = 0 }}\n[limits]\ndaily_spend = {cap}");
    let (mut server, ada) = start_with(&model, &priced(1)).await;
    ada.ask("one").await;
    ada.ask("two").await;

    let bob = server.bot("bob").await;
    assert_has(
        &bob.ask("three").await[0],
        &["system: Paused", "$1.20", "$1.00", "midnight", "--cap"],
    );
    assert_eq!(model.count(), 2);

    server.set_settings(&settings(&model, Api::Anthropic, &priced(2)));
    server.crash_and_restart().await;
    bob.hears("bot: three").await;
}

#[tokio::test]
async fn a_call_that_repeats_with_the_same_result_is_warned_and_then_broken_off() {
    let model = ScriptedModel::start(|_| shell("seq 100000"));
    let (_server, ada) = start_with(&model, "").await;
    assert_has(&ada.ask("Loop.").await[0], &["repeating the same call", "go on"]);
    assert_eq!(model.count(), 5);
    assert_has(model.request(3).await.last_text(), &["You are repeating"]);
    model.assert_well_behaved();
}

#[tokio::test]
async fn a_call_that_repeats_with_new_results_goes_on() {
    let model = ScriptedModel::start(|request| match request.number {
        8 => Reply::send("Done."),
        _ => shell("echo >> count; wc -l count"),
    });
    let (_server, ada) = start_with(&model, "").await;
    assert_eq!(ada.ask("Poll.").await, ["bot: Done."]);
}
