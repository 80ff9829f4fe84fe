//! Helpers, and the to-do list.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use wakeful_testkit::model::Gate;
use wakeful_testkit::server::until;

use super::*;

fn is_helper(request: &Request) -> bool {
    request.system.starts_with("You are a helper")
}

/// Hands "go" to a helper, passes on its report, and echoes all else.
fn bot(request: &Request) -> Reply {
    match request.last_text() {
        text if text.ends_with("] go") => {
            Reply::call("start_helper", json!({ "task": "Count the sheep", "kind": "coding" }))
        }
        text if text.contains("has started") => Reply::send("On it"),
        text => Reply::send(text.rsplit(['\n', ']']).next().unwrap().trim()),
    }
}

async fn helpers(server: &Server, chat: &Chat) -> Vec<Value> {
    server.api.get(&format!("{}/helpers", chat.path)).await["items"].as_array().unwrap().clone()
}

#[tokio::test]
async fn the_bot_chats_while_a_helper_on_its_own_model_drives_a_coding_program() {
    let main = ScriptedModel::start(bot);
    let other = ScriptedModel::start(|request| match request.last_result() {
        None => shell(&format!("{WAIT_FOR_GO}; ./codex exec 'count them'")),
        Some(result) => Reply::text(format!("It said {}", result.text)),
    });
    let (server, ada) =
        start_with(&main, &format!("[models.helper]\n{}", other.settings(Api::Responses))).await;
    ada.send("go").await;
    server.wait_for_bot_file("started").await;
    ada.hears("On it").await;
    ada.send("still there?").await;
    ada.hears("bot: still there?").await;
    assert_eq!(
        (&ada.state().await["status"], &helpers(&server, &ada).await[0]["latest_call"]["tool"]),
        (&json!("working"), &json!("shell"))
    );

    let program = server.bot_path("codex").unwrap();
    std::fs::write(&program, "#!/bin/sh\necho \"$2: 12\"").unwrap();
    std::fs::set_permissions(program, std::fs::Permissions::from_mode(0o755)).unwrap();
    server.touch_bot_file("go");
    assert_eq!(ada.asleep().await.pop().unwrap(), "bot: It said count them: 12");
    let request = other.request(0).await;
    assert!(
        request.system.contains("codex exec")
            && !request.tools.contains(&"send_to_user".to_owned())
    );
    assert!(!main.requests().pop().unwrap().mentions("touch started"));
    assert_has(
        server.run(&["helper", "list", "ada"]).await.unwrap(),
        &["done     Count the sheep (coding, 2 steps"],
    );
    main.assert_well_behaved();
    other.assert_well_behaved();
}

#[tokio::test]
async fn a_helper_killed_with_the_server_at_each_step_goes_on_and_its_parent_hears_once() {
    // Each request is first left unanswered, for the test to kill the server then.
    let (never, mut seen) = (Gate::new(), std::collections::BTreeSet::new());
    let (hanging, mut hung) = tokio::sync::mpsc::unbounded_channel();
    let model = ScriptedModel::start(move |request| {
        let reply = match request.results().len() {
            _ if !is_helper(request) => bot(request),
            0 => shell("echo one >> count"),
            1 => shell(&format!("echo two >> count; {WAIT_FOR_GO}")),
            _ => Reply::text("12 sheep"),
        };
        let is_first =
            seen.insert((is_helper(request), request.messages.len())) && hanging.send(()).is_ok();
        if is_first { reply.held(&never) } else { reply }
    });
    let (mut server, ada) = start_with(&model, "").await;
    ada.send("go").await;
    let mut kills = 0;
    loop {
        let is_waiting = async || {
            (server.bot_file("started").is_some() && server.bot_file("go").is_none()).then_some(())
        };
        let in_command = tokio::select! {
            _ = hung.recv() => false,
            () = until("the command", is_waiting) => true,
            _ = until("the result", async || ada.messages_after(0).await.into_iter().find(|it| it["text"] == "12 sheep")) => break,
        };
        server.kill().await;
        if in_command {
            server.touch_bot_file("go");
        }
        server.start().await;
        kills += 1;
    }
    assert_eq!(ada.asleep().await, ["user: go", "bot: On it", "bot: 12 sheep"]);
    assert_eq!(
        (kills, server.bot_file("count").unwrap(), helpers(&server, &ada).await.len()),
        (7, "one\ntwo\n".to_owned(), 1)
    );
    let last = model.requests().pop().unwrap();
    assert_eq!(
        last.messages.iter().filter(|message| message.text().contains("has finished")).count(),
        1
    );
    model.assert_prompt_only_grew(is_helper);
    model.assert_prompt_only_grew(|request| !is_helper(request));
}

#[tokio::test]
async fn stop_reaches_a_helpers_helper_and_its_command() {
    let model = ScriptedModel::start(|request| match request.last_result() {
        _ if !is_helper(request) => bot(request),
        Some(_) => Reply::text("Waiting."),
        None if request.tools.contains(&"start_helper".to_owned()) => {
            Reply::call("start_helper", json!({ "task": "Deeper" }))
        }
        None => shell(&format!("{WAIT_FOR_GO}; touch finished")),
    });
    let (server, ada) = start_with(&model, "").await;
    ada.send("go").await;
    server.wait_for_bot_file("started").await;
    ada.hears("On it").await;
    ada.post("stop", json!({})).await;
    until("both to stop", async || {
        helpers(&server, &ada).await.iter().all(|it| it["state"] == "stopped").then_some(())
    })
    .await;
    until("the computer to be free", async || {
        (server.api.post("/v1/computer/sleep", json!({})).await.0 < 300).then_some(())
    })
    .await;
    assert_eq!(
        (ada.asleep().await.pop().unwrap(), helpers(&server, &ada).await.len()),
        ("system: Stopped.".to_owned(), 2)
    );
    assert_eq!(server.bot_file("finished"), None);
}

#[tokio::test]
async fn the_bot_checks_on_messages_and_stops_a_helper_and_keeps_a_list() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = ScriptedModel::start(move |request| match request.number {
        _ if !is_helper(request) => obey(request),
        _ if request.mentions("Goats too") => Reply::text("Never sent").held(&Gate::new()),
        _ => Reply::text("12 sheep").held(&held),
    });
    let (_server, ada) = start_with(&model, "").await;
    let call = async |tool: &str, arguments: Value, answer: &str| {
        ada.send(&format!("use_tool {}", json!({ "name": tool, "arguments": arguments }))).await;
        ada.hears(answer).await
    };
    call(
        "todo",
        json!({ "items": [{ "text": "Count", "state": "in_progress" }, { "text": "Report" }] }),
        "Saved.",
    )
    .await;
    assert_eq!(
        ada.state().await["todo"],
        json!([{ "text": "Count", "state": "doing" }, { "text": "Report", "state": "open" }])
    );
    call("start_helper", json!({ "task": "Count" }), "Helper 1 has started").await;
    call("check_helpers", json!({}), "Helper 1 (general) “Count”: running").await;
    call("message_helper", json!({ "helper": 1, "text": "Goats too" }), "at its next step").await;
    gate.open();
    until("the message to reach it", async || {
        model.requests().into_iter().find(|it| is_helper(it) && it.mentions("Goats too"))
    })
    .await;
    call("stop_helper", json!({ "helper": 1 }), "being stopped").await;
    ada.asleep().await;
    call("check_helpers", json!({}), "“Count”: stopped").await;
}
