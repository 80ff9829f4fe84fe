//! Routines, and when a bot speaks.

use std::time::Duration;

use serde_json::Value;
use wakeful_testkit::server::until;

use super::*;

async fn add(server: &Server, mut routine: Value) -> String {
    routine["bot_id"] = json!("ada");
    let (status, routine) = server.api.post("/v1/routines", routine).await;
    assert_eq!(status, 201, "{routine}");
    routine["id"].as_str().unwrap().to_owned()
}

/// Waits for so many runs to have ended, and returns their states, oldest first.
async fn ended(server: &Server, id: &str, count: usize) -> Vec<String> {
    until("runs to end", async || {
        let runs = server.api.get(&format!("/v1/routines/{id}/runs")).await;
        let states = runs["items"]
            .as_array()?
            .iter()
            .rev()
            .map(|run| run["state"].as_str().unwrap().to_owned());
        Some(states.filter(|state| state != "running" && state != "skipped").collect::<Vec<_>>())
            .filter(|states| states.len() >= count)
    })
    .await
}

async fn run_now(server: &Server, id: &str, number: usize) -> String {
    server.run(&["routine", "run", id]).await.unwrap();
    ended(server, id, number).await.pop().unwrap()
}

#[tokio::test]
async fn a_reminder_made_in_chat_fires_once_and_does_not_breed() {
    let model = ScriptedModel::start(|request| match request.last_result() {
        Some(result) if result.text != "Sent." => Reply::send(&result.text),
        _ => Reply::call("schedule", json!({ "prompt": "Remind me in one second", "at": "in 1s" })),
    });
    let (server, ada) = start_with(&model, "").await;
    ada.send("Remind me in one second").await;
    ada.hears("a routine cannot make").await;
    assert_eq!(ada.asleep().await.len(), 3);
    assert!(model.request(2).await.mentions("is firing"));
    assert_has(
        server.run(&["routine", "list"]).await.unwrap(),
        &["ada: Remind me in one second (once; over; last run: done)\n"],
    );
    model.assert_well_behaved();
}

#[tokio::test]
async fn routines_that_fell_due_while_the_server_was_down_each_fire_once_and_listing_changes_nothing()
 {
    let model = ScriptedModel::start(|request| match request.last_result() {
        None => Reply::call("use_tool", json!({ "name": "list_routines" })),
        Some(_) => Reply::text("Nothing to say."),
    });
    let (mut server, ada) = start_with(&model, "").await;
    let due = jiff::Timestamp::now() + Duration::from_secs(4);
    let mut ids = Vec::new();
    for prompt in ["List the routines", "Water the plants"] {
        ids.push(add(&server, json!({ "prompt": prompt, "at": due.to_string() })).await);
    }
    server.kill().await;
    until("the time to pass", async || (jiff::Timestamp::now() > due).then_some(())).await;
    server.start().await;
    for id in &ids {
        assert_eq!(ended(&server, id, 1).await, ["done"]);
    }
    server.crash_and_restart().await;
    assert!(ada.asleep().await.is_empty());
    assert_eq!((model.count(), model.request(0).await.news().matches("is firing").count()), (2, 2));
    assert_has(model.request(1).await.last_text(), &[&ids[0], &ids[1]]);
}

#[tokio::test]
async fn an_interval_repeats_until_the_bot_pauses_it() {
    let model = ScriptedModel::start(|request| match request.number {
        2 => Reply::call(
            "use_tool",
            json!({ "name": "change_routine", "arguments": { "routine": "TICK", "paused": true } }),
        ),
        _ => Reply::text("Nothing to say."),
    });
    let (server, ada) = start_with(&model, "").await;
    let id = add(&server, json!({ "prompt": "Tick", "every": "1s" })).await;
    assert_eq!(ended(&server, &id, 3).await, ["done"; 3]);
    let routine = server.api.get(&format!("/v1/routines/{id}")).await;
    assert_eq!(
        (&routine["paused"], &routine["next_run_at"], ada.asleep().await.len()),
        (&json!(true), &Value::Null, 0)
    );
    assert_has(server.run(&["routine", "resume", "tick"]).await.unwrap(), &["next runs"]);
    ended(&server, &id, 4).await;
}

#[tokio::test]
async fn a_check_spares_the_model_and_one_that_keeps_failing_is_reported_once() {
    let model = ScriptedModel::start(|_| Reply::text("Seen."));
    let (server, ada) = start_with(&model, "").await;
    let check = "test -e broken && exit 7; ls | grep parcel";
    let id = add(&server, json!({ "prompt": "Watch", "every": "1h", "check": check })).await;
    assert_eq!(
        [run_now(&server, &id, 1).await, run_now(&server, &id, 2).await],
        ["done", "unchanged"]
    );
    server.touch_bot_file("parcel");
    assert_eq!(
        [run_now(&server, &id, 3).await, run_now(&server, &id, 4).await],
        ["done", "unchanged"]
    );
    assert!(model.count() == 2 && model.request(1).await.mentions("now reads:\nparcel"));

    server.touch_bot_file("broken");
    for number in 5..10 {
        assert_eq!(run_now(&server, &id, number).await, "failed");
    }
    let told = ada.asleep().await;
    assert_eq!((told.len(), model.count()), (1, 2));
    assert_has(&told[0], &["system: The routine “Watch” has failed 3 times", "exit status 7"]);
}

#[tokio::test]
async fn a_routine_in_a_helper_does_not_pay_for_the_history() {
    let model = ScriptedModel::start(|_| Reply::send("Good morning"));
    let (server, ada) = start_with(&model, "").await;
    ada.ask("a long history").await;
    server.run(&["routine", "add", "ada", "--briefing", "--in-helper"]).await.unwrap();
    let id = server.api.get("/v1/routines").await["items"][0]["id"].as_str().unwrap().to_owned();
    assert_eq!(run_now(&server, &id, 1).await, "done");
    assert_eq!((ada.asleep().await.len(), model.count()), (3, 2));
    let request = model.request(1).await;
    assert!(request.mentions("morning briefing") && !request.mentions("a long history"));
}

#[tokio::test]
async fn quiet_hours_hold_a_message_across_a_restart_until_they_are_lifted() {
    let send = |urgency| json!({ "text": urgency, "urgency": urgency });
    let model = ScriptedModel::replies([
        Reply::call("send_to_user", send("normal"))
            .and_call("send_to_user", send("urgent"))
            .and_call("send_to_user", send("digest")),
        Reply::text("Done."),
    ]);
    let (mut server, ada) = start_with(&model, "").await;
    let hour = |hours| {
        (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours))
            .strftime("%H:%M")
            .to_string()
    };
    let quiet = format!("{}-{}", hour(-1), hour(1));
    server
        .run(&["preferences", "--timezone", "utc", "--quiet", &quiet, "--digest-at", &hour(2)])
        .await
        .unwrap();
    ada.post("notices", json!({ "id": "1", "text": "News" })).await;
    assert_eq!(ada.asleep().await, ["bot: urgent"]);

    server.crash_and_restart().await;
    assert_has(server.run(&["context", "ada"]).await.unwrap(), &["Held", "normal", "digest"]);
    server.run(&["preferences", "--quiet", "off"]).await.unwrap();
    ada.hears("normal").await;
    assert_eq!((ada.asleep().await.len(), model.count()), (2, 2));
}

#[tokio::test]
async fn a_preview_gives_the_times_and_a_bad_schedule_names_its_cause() {
    let (server, _ada) = start("").await;
    let preview = "/v1/routines/preview?cron=30+2+*+*+*&timezone=America/New_York&from=2027-03-13T12:00:00+01:00&count=2";
    assert_eq!(
        server.api.get(preview).await["items"],
        json!(["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"])
    );
    for (arguments, cause) in [
        (&["--cron", "61 * * * *"][..], "`61 * * * *` is not a cron line"),
        (&["--cron", "0 9 * * *", "--timezone", "Mars/Olympus"], "`Mars/Olympus` is not known"),
        (&["--every", "often"], "not a length of time"),
        (&[], "Say when"),
    ] {
        assert_has(
            server
                .run(&[&["routine", "add", "ada", "Hello"], arguments].concat())
                .await
                .unwrap_err(),
            &[cause],
        );
    }
    assert_has(server.run(&["routine", "list"]).await.unwrap(), &["no routines"]);
}
