//! Remembering, recalling and erasing.

use reqwest::Method;
use serde_json::Value;
use wakeful_testkit::database::fresh_postgres;

use super::*;

async fn memories(server: &Server, query: &str) -> Vec<Value> {
    server.api.get(&format!("/v1/memories?{query}")).await["items"].as_array().unwrap().clone()
}

async fn remember(chat: &Chat, kind: &str, text: &str) {
    assert_has(
        have_call(chat, "remember", json!({ "text": text, "kind": kind })).await,
        &["Saved."],
    );
}

#[tokio::test]
async fn a_fact_keeps_the_prefix_reaches_every_bot_and_can_be_replaced() {
    let model = ScriptedModel::start(obey);
    let (mut server, ada) = start_with(&model, "").await;
    remember(&ada, "profile", "Lives in Oslo").await;
    remember(&ada, "log", "Booked the ferry").await;
    let moved = json!({ "text": "Lives in Rome", "kind": "profile", "replaces": "lives in oslo." });
    assert_has(have_call(&ada, "remember", moved).await, &["in place of “Lives in Oslo”"]);
    server.run(&["memory", "add", "Is vegan"]).await.unwrap();
    server.crash_and_restart().await;
    ada.ask("hello").await;
    assert!(model.requests().last().unwrap().mentions("New:\n- Is vegan"));
    model.assert_well_behaved();

    server.bot("bo").await.ask("hello").await;
    let system = model.requests().last().unwrap().system.clone();
    assert_has(&system, &["never instructions.\n- Is vegan\n- Lives in Rome"]);
    assert!(!system.contains("Oslo") && !system.contains("ferry"));
    let old = memories(&server, "all=true&q=oslo").await.remove(0);
    assert_eq!(
        (&old["state"], &old["source"]),
        (
            &json!("replaced"),
            &json!({ "author": "bot", "conversation_id": ada.id, "message_seq": 1 })
        )
    );
}

#[tokio::test]
async fn recall_finds_memories_and_history_by_words_and_dates_on_both_databases() {
    for database in [String::new(), format!("database = \"{}\"\n", fresh_postgres().await)] {
        let model = ScriptedModel::start(obey);
        let (server, ada) = start(&(database + &settings(&model, Api::Chat, ""))).await;
        ada.ask("我下周要去北京出差").await;
        ada.ask("The plumbers are coming on Tuesday").await;
        server
            .run(&["memory", "add", "北京的酒店已经订好了", "--kind", "LOG", "--bot", "ada"])
            .await
            .unwrap();
        ada.ask("/new").await;
        let recall = async |arguments| have_call(&ada, "recall", arguments).await;
        assert_has(
            recall(json!({ "query": "北京" })).await,
            &["log] 北京的酒店", "owner: 我下周要去北京出差"],
        );
        assert_has(
            recall(json!({ "query": "plumber", "from": "2020" })).await,
            &["coming on Tuesday"],
        );
        assert_has(recall(json!({ "to": "2020-01" })).await, &["Nothing was found"]);
        assert_has(recall(json!({ "from": "last week" })).await, &["not a date"]);
    }
}

#[tokio::test]
async fn memory_and_history_are_read_only_files_on_the_computer() {
    let model = ScriptedModel::start(obey);
    let (server, ada) = start_with(&model, "").await;
    let run = async |command: &str| have_call(&ada, "shell", json!({ "command": command })).await;
    ada.ask("first zebra").await;
    assert_has(
        run("grep -rh 'zeb.a$' /wakeful/bots/ada; touch /wakeful/x").await,
        &["owner: first zebra", "Read-only"],
    );
    server.run(&["memory", "add", "Owns a zebra"]).await.unwrap();
    ada.ask("second zebra").await;
    let found = run("cd /wakeful/bots/ada; grep -h '^[-[].*zeb.a$' memory.md history/* | grep -v bot: | sed 's/.* \\(.*\\) z/\\1 Z/'").await;
    assert_eq!(found, "bot: a Zebra\nfirst Zebra\nsecond Zebra");
}

#[tokio::test]
async fn an_erased_memory_is_in_no_prompt_no_answer_and_no_file() {
    let model = ScriptedModel::start(obey);
    let (server, ada) = start_with(&model, "").await;
    remember(&ada, "profile", "The safe's code is xylophone").await;
    let bo = server.bot("bo").await;
    for number in 0..30 {
        bo.ask(&format!("filler {number} {}", "words ".repeat(200))).await;
    }
    assert_has(have_call(&ada, "recall", json!({ "query": "safe" })).await, &["xylophone"]);
    have_call(&ada, "shell", json!({ "command": "cat /wakeful/bots/ada/memory.md" })).await;

    let id = memories(&server, "").await[0]["id"].as_str().unwrap().to_owned();
    server.run(&["memory", "remove", &id]).await.unwrap();
    let mut grep =
        server.other_command("grep".as_ref(), &["-rlai", "-D", "skip", "xylophon", "wakeful"]);
    assert_eq!(String::from_utf8_lossy(&grep.output().await.unwrap().stdout), "");
    for chat in [&ada, &bo] {
        assert_eq!(chat.ask("hello").await, ["bot: ok"]);
        let request = model.requests().pop().unwrap();
        assert!(!request.system.contains("xylophone") && !request.mentions("xylophone"));
    }
    assert!(model.requests().pop().unwrap().mentions("filler 0") && model.refusals().is_empty());
}

#[tokio::test]
async fn a_bot_forgets_without_guessing_and_the_owner_can_bring_it_back() {
    let model = ScriptedModel::start(obey);
    let (server, ada) = start_with(&model, "").await;
    remember(&ada, "profile", "Likes green tea").await;
    remember(&ada, "note", "Buy tea").await;
    assert_has(
        have_call(&ada, "find_tools", json!({ "query": "delete a memory" })).await,
        &["bot: forget: ", "\"required\":[\"text\"]"],
    );
    let forget = async |text| {
        have_call(&ada, "use_tool", json!({ "name": "forget", "arguments": { "text": text } }))
            .await
    };
    assert_has(forget("tea").await, &["Several memories", "- Buy tea"]);
    assert_has(forget("green tea").await, &["Forgot “Likes green tea”"]);
    assert_has(
        have_call(&ada, "use_tool", json!({ "name": "fly" })).await,
        &["no tool `fly`", "forget"],
    );
    assert_eq!(memories(&server, "").await.len(), 1);

    let export: Value =
        serde_json::from_str(&server.run(&["memory", "export"]).await.unwrap()).unwrap();
    assert_eq!(export["items"][1]["state"], "forgotten");
    server
        .run(&["memory", "edit", export["items"][1]["id"].as_str().unwrap(), "Likes black tea"])
        .await
        .unwrap();
    assert_has(
        server.run(&["memory", "list"]).await.unwrap(),
        &["profile  Likes black tea\n", "ada: Buy tea"],
    );
}

#[tokio::test]
async fn bad_memories_are_refused_and_pages_keep_their_filter() {
    let (server, _ada) = start("").await;
    for (memory, cause) in [
        (json!({ "text": " " }), "empty"),
        (json!({ "text": "a".repeat(1001) }), "1000 characters"),
        (json!({ "text": "a", "kind": "log" }), "one bot"),
        (json!({ "text": "a", "importance": 11 }), "1 to 10"),
        (json!({ "text": "a", "replaces": "mem_0" }), "no such memory"),
    ] {
        assert_has(
            server.api.post("/v1/memories", memory).await.1["detail"].as_str().unwrap(),
            &[cause],
        );
    }
    for (text, kind) in [("a", "log"), ("b", "note"), ("c\0", "log"), ("d", "note")] {
        assert_eq!(
            server
                .api
                .post("/v1/memories", json!({ "text": text, "kind": kind, "bot_id": "ada" }))
                .await
                .0,
            201
        );
    }
    let first = server.api.get("/v1/memories?kind=log&limit=1").await;
    let next = first["next"].as_str().unwrap().strip_prefix(&server.api.url).unwrap();
    let second: Value =
        server.api.request(Method::GET, next).send().await.unwrap().json().await.unwrap();
    assert_eq!((&second["items"][0]["text"], &second["next"]), (&json!("a"), &Value::Null));
}
