//! Turns: who goes first, what reaches the owner, and a prompt that only grows.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::Method;
use serde_json::{Value, json};
use wakeful_testkit::model::{Api, Gate, Reply, ScriptedModel};
use wakeful_testkit::server::{self, until};

use crate::{WAIT_FOR_GO, assert_has, echo, settings, shell, start, start_with, words};

#[tokio::test]
async fn a_bot_works_and_replies_over_each_api_and_its_prompt_only_grows_across_a_restart() {
    for api in Api::ALL {
        let model = ScriptedModel::replies([
            shell("echo $((6 * 7))").thinking("I should work it out."),
            Reply::send("It is 42.").thinking("Now to say so."),
            Reply::send("You are welcome."),
        ]);
        let (mut server, ada) = start(&settings(&model, api, "")).await;
        assert_eq!(ada.ask("What is 6 times 7?").await, ["bot: It is 42."]);
        assert_eq!(model.request(1).await.last_result().unwrap().text, "42");

        server.crash_and_restart().await;
        assert_eq!(ada.ask("Thanks").await, ["bot: You are welcome."]);
        model.assert_well_behaved();
        let (before, last) = (model.request(1).await, model.request(2).await);
        assert!(
            last.usage.cache_read >= before.usage.input() * 9 / 10 || before.usage.input() < 1024,
            "{api:?}"
        );
        assert_eq!(
            last.messages.iter().flat_map(|message| &message.thinking).count(),
            2,
            "{api:?}"
        );
        assert_has(server.log(), &["tool ran tool=\"shell\"", " ms="]);
    }
}

#[tokio::test]
async fn each_bot_has_its_own_instructions_and_conversation() {
    let model = echo();
    let (server, ada) = start_with(&model, "").await;
    server.run(&["bot", "add", "Bob", "--instructions", "Speak like a pirate."]).await.unwrap();
    ada.ask("a secret").await;
    server.run(&["send", "bob", "ahoy"]).await.unwrap();

    let (to_ada, to_bob) = (model.request(0).await, model.request(1).await);
    assert_has(&to_bob.system, &["Your name is Bob.", "Speak like a pirate."]);
    assert!(!to_ada.system.contains("pirate") && !to_bob.mentions("a secret"));
    assert!(to_ada.raw.len() < 12_000);
}

#[tokio::test]
async fn plain_text_is_delivered_only_if_the_owner_would_get_nothing_else() {
    let model = ScriptedModel::replies([
        Reply::text("Forgot the tool."),
        Reply::text("Private musing.")
            .and_call("send_to_user", json!({ "text": "Sent properly." })),
        Reply::text("More musing."),
        Reply::text("Nothing to say about this notice."),
    ]);
    let (_server, ada) = start_with(&model, "").await;
    assert_eq!(ada.ask("one").await, ["bot: Forgot the tool."]);
    assert_eq!(ada.ask("two").await, ["bot: Sent properly."]);
    ada.post("notices", json!({ "id": "n", "text": "The build is green." })).await;
    assert_eq!(ada.asleep().await.len(), 4);
    assert_eq!(model.count(), 4);
}

#[tokio::test]
async fn owner_message_interrupts_a_slow_model_call() {
    let model = ScriptedModel::replies([
        Reply::send("Too late.").held(&Gate::new()),
        Reply::send("Paris."),
    ]);
    let (_server, ada) = start_with(&model, "").await;
    ada.send("Write an essay.").await;
    model.request(0).await;
    assert_eq!(ada.state().await["status"], "working");

    assert_eq!(ada.ask("No, just the capital.").await, ["bot: Paris."]);
    model.wait_for_hang_ups(1).await;
    assert!(model.request(1).await.mentions("Write an essay."));
    model.assert_well_behaved();
}

#[tokio::test]
async fn owner_message_moves_a_running_command_to_the_background() {
    let command = format!("{WAIT_FOR_GO}; echo built");
    let model = ScriptedModel::replies([
        shell(&command),
        Reply::send("Still building."),
        Reply::send("Done."),
    ]);
    let (server, ada) = start_with(&model, "").await;
    ada.send("Build it.").await;
    server.wait_for_bot_file("started").await;

    assert_eq!(ada.ask("How is it going?").await, ["bot: Still building."]);
    assert_has(model.request(1).await.news(), &["background", "How is it going?"]);
    assert_eq!(ada.state().await["background"], 1);

    server.touch_bot_file("go");
    ada.hears("bot: Done.").await;
    assert_has(model.request(2).await.last_text(), &["has ended:\nbuilt"]);
    model.assert_well_behaved();
}

#[tokio::test]
async fn notices_wait_for_the_turn_and_come_as_one_batch_in_order() {
    let gate = Gate::new();
    let model = ScriptedModel::replies([
        shell("true").held(&gate),
        Reply::send("Done."),
        Reply::send("Three alerts."),
    ]);
    let (_server, ada) = start_with(&model, "").await;
    ada.send("Work.").await;
    model.request(0).await;
    for id in ["alert-1", "alert-2", "alert-2", "alert-3"] {
        ada.post("notices", json!({ "id": id, "text": id })).await;
    }
    gate.open();

    assert_eq!(ada.asleep().await, ["user: Work.", "bot: Done.", "bot: Three alerts."]);
    assert!(!model.request(1).await.mentions("alert"));
    let news = model.request(2).await.news();
    assert_eq!(
        news.lines().filter(|line| line.starts_with("alert")).collect::<Vec<_>>(),
        ["alert-1", "alert-2", "alert-3"]
    );
    model.assert_well_behaved();
}

#[tokio::test]
async fn stop_ends_commands_in_the_foreground_and_the_background_and_wakes_nobody() {
    let model = ScriptedModel::replies([
        shell("touch one; sleep 1001"),
        shell("touch two; setsid sleep 1002 & sleep 1003"),
        shell("cat /proc/[0-9]*/comm"),
        Reply::send("Nothing is running."),
    ]);
    let (server, ada) = start_with(&model, "").await;
    ada.send("One.").await;
    server.wait_for_bot_file("one").await;
    ada.send("Two.").await;
    server.wait_for_bot_file("two").await;

    ada.post("stop", json!({})).await;
    assert_eq!(ada.asleep().await.last().unwrap(), "system: Stopped.");
    assert_eq!((model.count(), &ada.state().await["background"]), (2, &json!(0)));

    ada.ask("What is running?").await;
    assert!(!model.request(3).await.last_text().contains("sleep"));
    model.assert_well_behaved();
}

#[tokio::test]
async fn slash_commands_are_answered_by_the_server() {
    let (main, quick) = (echo(), echo());
    let other = format!("[models.quick]\n{}", quick.settings(Api::Chat));
    let (server, ada) = start_with(&main, &other).await;
    ada.ask("first").await;

    assert_has(&ada.ask("/status").await[0], &["system: ada is asleep", "main (", "Spent today"]);
    assert_has(&ada.ask("/model").await[0], &["- main", "in use", "- quick"]);
    assert_has(&ada.ask("/model nope").await[0], &["no model `nope`", "- quick"]);
    assert_has(&ada.ask(" /STOP ").await[0], &["nothing to stop"]);
    assert_eq!(main.count(), 1);

    ada.ask("/model quick").await;
    assert_eq!(server.api.get("/v1/bots/ada").await["model"], "quick");
    assert_eq!(ada.ask("/etc/hosts is a path").await, ["bot: /etc/hosts is a path"]);
    assert!(quick.request(0).await.mentions("first"));

    ada.ask("/new").await;
    ada.ask("afresh").await;
    assert_eq!(quick.request(1).await.messages.len(), 1);
}

#[tokio::test]
async fn status_does_not_interrupt_the_work() {
    let gate = Gate::new();
    let model = ScriptedModel::replies([Reply::send("Finished.").held(&gate)]);
    let (server, ada) = start_with(&model, "").await;
    ada.send("Work.").await;
    model.request(0).await;
    assert_has(server.run(&["send", "ada", "/status"]).await.unwrap(), &["ada is working"]);
    gate.open();
    assert_eq!(ada.asleep().await.last().unwrap(), "bot: Finished.");
    assert_eq!(model.count(), 1);
}

#[tokio::test]
async fn changed_instructions_arrive_as_a_note_and_keep_the_prefix() {
    let model = echo();
    let (server, ada) = start_with(&model, "").await;
    ada.ask("one").await;
    server.run(&["bot", "edit", "ada", "--instructions", "Answer in French."]).await.unwrap();
    assert_eq!(ada.ask("two").await, ["bot: two"]);
    assert!(model.request(1).await.news().contains("Answer in French."));
    model.assert_well_behaved();
}

#[tokio::test]
async fn with_no_model_messages_are_kept_and_answered_once_there_is_one() {
    let (mut server, ada) = start("").await;
    assert_has(
        &ada.ask("Anyone there?").await[0],
        &["system: ", "saved", "ANTHROPIC_API_KEY", "Ollama", "local"],
    );
    server.crash_and_restart().await;

    let model = ScriptedModel::start(|request| Reply::send(words(request))).with_key("sk-secret");
    server.environment.push(("ANTHROPIC_API_KEY".into(), "sk-secret".into()));
    server.environment.push(("ANTHROPIC_BASE_URL".into(), model.base_url()));
    server.crash_and_restart().await;
    ada.hears("bot: Anyone there?").await;
    assert_eq!(ada.asleep().await.len(), 3);
    assert!(!server.log().contains("sk-secret"));
}

#[tokio::test]
async fn clients_get_changed_signals_and_previews_of_only_what_is_sent() {
    let reply = Reply::text("Private.")
        .and_call("send_to_user", json!({ "text": "A long, slow answer.", "end_turn": true }));
    let model = ScriptedModel::replies([reply.paced(Duration::from_millis(2))]);
    let (server, ada) = start_with(&model, "").await;
    let response = server.api.request(Method::GET, "/v1/events").send().await.unwrap();
    let mut events = sse_stream::SseStream::from_bytes_stream(response.bytes_stream());
    ada.send("Go.").await;

    let mut previews = Vec::new();
    loop {
        let event = events.next().await.unwrap().unwrap();
        let Some(data) = event.data else { continue };
        let data: Value = serde_json::from_str(&data).unwrap();
        assert_eq!(data["conversation_id"], ada.id);
        match event.event.as_deref() {
            Some("preview") => previews.push(data["text"].as_str().unwrap().to_owned()),
            Some("changed") if !previews.is_empty() && ada.messages_after(1).await.len() == 1 => {
                break;
            }
            other => assert_eq!(other, Some("changed")),
        }
    }
    assert!(previews.len() > 1, "{previews:?}");
    assert!(previews.iter().all(|text| "A long, slow answer.".starts_with(text)), "{previews:?}");
}

#[tokio::test]
async fn many_senders_at_once_lose_nothing_and_leave_no_gaps() {
    let model = ScriptedModel::start(|_| Reply::send("Noted."));
    let (_server, ada) = start_with(&model, "").await;
    let send = |n: usize| {
        ada.post("messages", json!({ "id": format!("m{}", n / 2), "text": format!("<{}>", n / 2) }))
    };
    futures_util::future::join_all((0..80).map(send)).await;

    let lines = ada.asleep().await;
    assert_eq!(lines.iter().filter(|line| line.starts_with("user")).count(), 40);
    let last = model.requests().into_iter().max_by_key(|request| request.messages.len()).unwrap();
    assert!((0..40).all(|n| last.mentions(&format!("<{n}>"))));
    assert_eq!(model.refusals(), [""; 0]);
}

#[tokio::test]
async fn removing_a_bot_ends_its_commands_and_its_data() {
    let model = ScriptedModel::replies([shell(WAIT_FOR_GO)]);
    let (server, ada) = start_with(&model, "[computer]\nidle = \"100ms\"").await;
    let file = ada.upload("a.txt", b"a".to_vec()).await;
    ada.post("messages", json!({ "id": "1", "text": "Work.", "files": [file["id"]] })).await;
    server.wait_for_bot_file("started").await;

    server.run(&["bot", "remove", "ada"]).await.unwrap();
    for path in [ada.path.clone(), format!("/v1/files/{}", file["id"].as_str().unwrap())] {
        assert_eq!(server::Api::answer(server.api.request(Method::GET, &path)).await.0, 404);
    }
    until("sleep", async || {
        (server.api.get("/v1/computer").await["state"] == "asleep").then_some(())
    })
    .await;
}
