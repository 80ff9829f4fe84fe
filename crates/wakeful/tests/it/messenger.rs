//! Cards, replies, the roster, the timeline and the choice of a model, through the API and commands.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};
use wakeful_testkit::model::{Reply, ScriptedModel, Usage};
use wakeful_testkit::server::{Api, Server, until};

use crate::{assert_has, echo, shell, start, start_with, words};

async fn put(server: &Server, method: Method, path: &str, body: Value) -> (u16, Value) {
    Api::answer(server.api.request(method, path).json(&body)).await
}

#[tokio::test]
async fn a_card_reads_as_plain_text_and_is_answered_by_a_number_after_a_restart() {
    let card = json!({ "text": "Which one?", "choices": ["Tea", "Coffee"], "end_turn": true });
    let model =
        ScriptedModel::replies([Reply::call("send_to_user", card), Reply::send("Coming up.")]);
    let (mut server, ada) = start_with(&model, "").await;
    assert_has(
        server.run(&["send", "ada", "A drink"]).await.unwrap(),
        &["Which one?\n\n1. Tea\n2. Coffee"],
    );
    server.crash_and_restart().await;
    assert_eq!(ada.state().await["status"], "waiting");

    assert_eq!(server.run(&["send", "ada", "2"]).await.unwrap(), "Coming up.\n");
    assert_has(model.request(1).await.last_text(), &["Answering your card “Which one?”:\nCoffee"]);
    assert_eq!(ada.asleep().await[2], "user: Coffee");
    model.assert_well_behaved();
}

#[tokio::test]
async fn a_form_is_checked_and_answered_once_and_a_dismissal_wakes_nobody() {
    let fields = json!([{ "label": "Guests", "kind": "number", "required": true }, { "label": "Room", "options": ["A", "B"] }]);
    let form = || {
        Reply::call(
            "send_to_user",
            json!({ "text": "Details?", "fields": fields, "end_turn": true }),
        )
    };
    let model = ScriptedModel::replies([form(), form()]);
    let (server, ada) = start_with(&model, "").await;
    let waits = async || {
        until("a card", async || (ada.state().await["status"] == "waiting").then_some(())).await
    };
    ada.send("Book it.").await;
    waits().await;

    let answer = async |id: &str, seq: u64, values: Value| {
        server
            .api
            .post(
                &format!("{}/messages", ada.path),
                json!({ "id": id, "answer": { "seq": seq, "values": values } }),
            )
            .await
            .0
    };
    for values in [json!(["", "A"]), json!(["many", ""]), json!(["2", "C"]), json!(["2"])] {
        assert_eq!(answer("bad", 2, values).await, 400);
    }
    assert_eq!(
        [
            answer("a", 2, json!(["2", ""])).await,
            answer("a", 2, json!(["2", ""])).await,
            answer("b", 2, json!(["3", ""])).await
        ],
        [202, 200, 409]
    );
    assert_has(model.request(1).await.last_text(), &["Guests: 2\nRoom: (left blank)"]);

    waits().await;
    assert_eq!(answer("c", 4, json!([])).await, 202);
    assert_eq!((ada.asleep().await.len(), model.count()), (5, 2));
}

#[tokio::test]
async fn the_model_sees_what_is_replied_to_and_reacted_to() {
    let model = echo();
    let (server, ada) = start_with(&model, "").await;
    ada.ask("plan A").await;
    ada.post("reactions", json!({ "id": "r", "seq": 2, "emoji": "👍" })).await;
    ada.asleep().await;
    let bot = server.api.get("/v1/bots/ada").await;
    assert_eq!(
        (model.count(), &bot["unread"], &bot["last_message"]["text"]),
        (1, &json!(1), &json!("plan A"))
    );

    ada.post("messages", json!({ "id": "m", "text": "this one", "reply_to": 2 })).await;
    assert_has(
        model.request(1).await.news(),
        &["reacted 👍 to “plan A”", "Replying to your message “plan A”:\nthis one"],
    );
    let messages = ada.messages_after(0).await;
    assert_eq!(
        (&messages[1]["reactions"], &messages[3]["reply_to"]["seq"]),
        (&json!([{ "role": "user", "emoji": "👍" }]), &json!(2))
    );
    assert_has(server.run(&["search", "ada", "THIS", "one"]).await.unwrap(), &["you: this one"]);
    model.assert_well_behaved();
}

#[tokio::test]
async fn a_bot_from_a_template_is_archived_and_restored() {
    let model = echo();
    let (server, _) = start_with(&model, "").await;
    assert_has(server.run(&["bot", "templates"]).await.unwrap(), &["inbox", "researcher"]);
    server.run(&["bot", "add", "scout", "--template", "researcher"]).await.unwrap();
    server.run(&["bot", "archive", "scout"]).await.unwrap();
    assert_has(server.run(&["send", "scout", "hi"]).await.unwrap_err(), &["archived", "Restore"]);
    server.run(&["bot", "restore", "scout"]).await.unwrap();
    server.run(&["send", "scout", "hi"]).await.unwrap();
    assert_has(&model.request(0).await.system, &["primary sources"]);
}

#[tokio::test]
async fn the_timeline_and_the_usage_show_a_turn_and_the_cap_pauses_and_resumes_the_next() {
    let usage = Usage { fresh: 100, cache_read: 900, cache_write: 0, output: 0 };
    let replies =
        [shell("echo hi"), Reply::overloaded(), Reply::send("Done."), Reply::send("Again.")];
    let model = ScriptedModel::replies(replies.map(|reply| reply.usage(usage)));
    let (server, ada) = start_with(&model, "price = { input = 1000, output = 0 }").await;
    ada.ask("Go.").await;

    let timeline: Value =
        serde_json::from_str(&server.run(&["timeline", "ada", "--json"]).await.unwrap()).unwrap();
    let (turn, steps) = (&timeline["turn"], timeline["steps"].as_array().unwrap());
    let names: Vec<_> = steps
        .iter()
        .map(|step| format!("{} {}", step["title"], step["state"]).replace('"', ""))
        .collect();
    assert_eq!(names, ["main done", "shell done", "main failed", "main done", "send_to_user done"]);
    assert_eq!((&steps[0]["tokens"]["cached"], &steps[1]["output"]), (&json!(900), &json!("hi")));
    assert_eq!(
        (&turn["calls"], &turn["latest_call"]["summary"], &turn["cost"]),
        (&json!(1), &json!("echo hi"), &json!(2.0))
    );
    assert_eq!(server.api.get("/v1/awake").await["items"].as_array().unwrap().len(), 2);

    assert_has(
        server.run(&["usage", "--cap", "1"]).await.unwrap(),
        &["$2.00  ada", "Today: $2.00, with a cap of $1.00"],
    );
    assert_has(&ada.ask("More.").await[0], &["Paused"]);
    server.run(&["usage", "--cap", "5"]).await.unwrap();
    ada.hears("bot: Again.").await;
}

#[tokio::test]
async fn files_go_to_the_computers_home_and_come_back_as_nothing_that_runs() {
    let (server, _) = start("").await;
    fs::write(server.folder().join("app.js"), "alert(1)").unwrap();
    server.run(&["computer", "put", "app.js", "web/app.js"]).await.unwrap();
    assert_has(
        server.run(&["computer", "put", "app.js", "web/app.js"]).await.unwrap_err(),
        &["there already"],
    );
    assert_has(server.run(&["computer", "ls"]).await.unwrap(), &["web/"]);
    assert_eq!(server.run(&["computer", "get", "web/app.js"]).await.unwrap(), "alert(1)");
    let download =
        server.api.request(Method::GET, "/v1/computer/file?path=web/app.js").send().await.unwrap();
    assert_eq!(download.headers()["content-type"], "text/plain");
    server
        .run(&["computer", "get", server.home().join("token").to_str().unwrap()])
        .await
        .unwrap_err();
}

#[tokio::test]
async fn a_model_chosen_in_the_app_is_proved_used_at_once_and_stored_encrypted() {
    let model = ScriptedModel::start(|request| match request.tools.is_empty() {
        true => Reply::text("Hello there."),
        false => Reply::send(words(request)),
    })
    .with_key("sk-typed-in");
    let (mut server, ada) = start("").await;
    ada.ask("waiting for a model").await;
    let choice = |key| json!({ "provider": "custom", "base_url": model.base_url(), "model": "m", "key": key });

    assert_eq!(put(&server, Method::PUT, "/v1/models/main", choice("sk-wrong")).await.0, 400);
    assert_eq!(server.api.get("/v1/models").await["items"], json!([]));
    assert_eq!(
        put(&server, Method::PUT, "/v1/models/main", choice(" sk-typed-in\n")).await,
        (200, json!({ "reply": "Hello there." }))
    );
    ada.hears("bot: waiting for a model").await;

    server.kill().await;
    server.run(&["doctor", "--has-model"]).await.unwrap();
    server.start().await;
    assert_eq!(ada.ask("again").await, ["bot: again"]);
    for file in fs::read_dir(server.home())
        .unwrap()
        .filter_map(|entry| fs::read(entry.unwrap().path()).ok())
    {
        assert!(!String::from_utf8_lossy(&file).contains("sk-typed-in"));
    }

    fs::remove_file(server.home().join("secret.key")).unwrap();
    server.crash_and_restart().await;
    assert_has(server.log(), &["does not match secret.key"]);
    assert_eq!(server.api.get("/v1/models").await["items"], json!([]));
}

#[tokio::test]
async fn a_model_in_the_settings_is_not_replaced_and_a_new_bot_introduces_itself() {
    let model = ScriptedModel::start(|_| Reply::text("Hi, I am Bo."));
    let (server, _) = start_with(&model, "").await;
    assert_eq!(
        put(&server, Method::PUT, "/v1/models/main", json!({ "provider": "ollama" })).await.0,
        409
    );
    server.api.post("/v1/bots", json!({ "name": "Bo", "introduce": true })).await;
    until("its introduction", async || {
        (server.api.get("/v1/bots/bo").await["last_message"]["text"] == "Hi, I am Bo.")
            .then_some(())
    })
    .await;
}
