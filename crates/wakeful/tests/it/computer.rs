//! The tools and the computer, as a bot and its owner meet them.

use std::fs;

use reqwest::Method;
use serde_json::json;
use wakeful_testkit::model::{Api, Reply, ScriptedModel};
use wakeful_testkit::server::{Server, TOKEN, until};

use crate::{
    WAIT_FOR_GO, assert_has, picture, runs_commands, server, settings, shell, start, start_with,
};

async fn state(server: &Server) -> String {
    server.api.get("/v1/computer").await["state"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn file_tools_work_in_the_order_that_they_were_called() {
    let calls = Reply::call("write_file", json!({ "path": "notes/a.txt", "content": "one two" }))
        .and_call("edit_file", json!({ "path": "~/notes/a.txt", "old": "two", "new": "two three" }))
        .and_call("read_file", json!({ "path": "/home/bot/notes/a.txt" }))
        .and_call("edit_file", json!({ "path": "notes/a.txt", "old": "absent", "new": "" }))
        .and_call("shell", json!({ "command": "pwd; wc -w < notes/a.txt; exit 3" }));
    let model = ScriptedModel::replies([calls, Reply::send("Done.")]);
    let (server, ada) = start_with(&model, "").await;
    ada.ask("Go.").await;

    let request = model.request(1).await;
    assert_has(&request.results()[2].text, &["one two three"]);
    assert_has(&request.results()[3].text, &["not changed", "Read the file"]);
    assert_has(&request.results()[4].text, &["/home/bot\n3", "status 3"]);
    assert_eq!(server.bot_file("notes/a.txt").unwrap(), "one two three");
}

#[tokio::test]
async fn parallel_commands_run_at_the_same_time() {
    let meet = |mine, other| json!({ "command": format!("touch {mine}; until [ -e {other} ]; do sleep 0.01; done; echo {mine}") });
    let calls = Reply::call("shell", meet("a", "b")).and_call("shell", meet("b", "a"));
    let model = ScriptedModel::replies([calls, Reply::send("Met.")]);
    let (_server, ada) = start_with(&model, "").await;
    ada.ask("Go.").await;
    assert_eq!(model.request(1).await.last_text(), "a\nb");
}

#[tokio::test]
async fn long_output_goes_to_a_file_and_the_model_gets_its_start_end_and_path() {
    let model = runs_commands();
    let (server, ada) = start_with(&model, "").await;
    let shown = ada.ask("seq 200000").await.concat();
    assert_has(&shown, &["bot: 1\n2\n", "\n200000"]);
    let path = shown.split_whitespace().find_map(|word| word.strip_prefix("/home/bot/")).unwrap();
    assert_eq!(
        server.bot_file(path.trim_end_matches(['.', ',', ']'])).unwrap().lines().count(),
        200_000
    );

    for command in [
        "yes | head -c 100000000",
        "head -c 200000 /dev/zero | tr '\\0' x",
        "printf x; yes 文 | tr -d '\\n' | head -c 300000",
    ] {
        let shown = ada.ask(command).await.concat();
        assert!(shown.len() < 10_000 && !shown.contains('\u{FFFD}'), "{command}");
    }
    model.assert_well_behaved();
}

#[tokio::test]
async fn files_pictures_and_reactions_pass_both_ways() {
    for api in Api::ALL {
        let model = ScriptedModel::start(|request| match request.number {
            0 => {
                let text = request.last_text();
                let folder = text
                    .split_once("Attached: ")
                    .unwrap()
                    .1
                    .split_once("/file_")
                    .unwrap()
                    .0
                    .to_owned();
                shell(&format!("cp {folder}/*/* .; touch {folder}/new || echo read-only"))
            }
            1 => Reply::call("read_file", json!({ "path": "图 1.png" })),
            _ => Reply::call(
                "send_to_user",
                json!({ "text": "Back.", "files": ["图 1.png"], "reaction": "👀", "end_turn": true }),
            ),
        });
        let (server, ada) = start(&settings(&model, api, "")).await;
        let file = ada.upload("../图 1.png", picture(20, 10)).await;
        ada.post("messages", json!({ "id": "mine", "text": "Look.", "files": [file["id"]] })).await;
        assert_eq!(ada.asleep().await, ["user: Look.", "bot: 👀", "bot: Back."]);
        assert_has(model.request(1).await.last_text(), &["read-only"]);
        assert_eq!(model.request(2).await.images().len(), 2);
        model.assert_well_behaved();

        let messages = ada.messages_after(0).await;
        assert_eq!((&messages[0]["files"][0], &messages[1]["reacts_to"]), (&file, &json!(1)));
        let id = messages[2]["files"][0]["id"].as_str().unwrap();
        let download =
            server.api.request(Method::GET, &format!("/v1/files/{id}")).send().await.unwrap();
        assert_eq!(download.headers()["content-type"], "image/png");
        assert_eq!(download.headers()["x-content-type-options"], "nosniff");

        server.run(&["file", "get", id]).await.unwrap();
        assert_eq!(fs::read(server.folder().join("图 1.png")).unwrap(), picture(20, 10));
        assert_has(server.run(&["file", "get", id]).await.unwrap_err(), &["--output"]);
    }
}

#[tokio::test]
async fn the_computer_sees_shared_folders_and_nothing_of_the_server() {
    let model = runs_commands();
    let mut server = server(&settings(
        &model,
        Api::Anthropic,
        "[computer]\nmounts = [\"~/Documents\", \"~/Out:rw\"]",
    ));
    fs::create_dir(server.folder().join("Documents")).unwrap();
    fs::create_dir(server.folder().join("Out")).unwrap();
    fs::write(server.folder().join("Documents/a.txt"), "shared").unwrap();
    server.start().await;
    let ada = server.bot("ada").await;

    assert_has(
        ada.ask("cat /mnt/Documents/a.txt; touch /mnt/Documents/b /mnt/Out/c").await.concat(),
        &["shared", "Read-only"],
    );
    assert!(server.folder().join("Out/c").exists());
    assert_has(&model.request(0).await.system, &["/mnt/Documents", "/mnt/Out"]);

    assert_has(
        ada.ask(&format!("ls {}", server.home().display())).await.concat(),
        &["No such file"],
    );
    assert!(!ada.ask("env; cat /proc/*/environ").await.concat().contains(TOKEN));
    let url = &server.api.url;
    assert_has(
        ada.ask(&format!("curl -sS --noproxy '*' {url}/healthz")).await.concat(),
        &["connect"],
    );
    assert_has(
        ada.ask(&format!("curl -sS --noproxy '' {url}/healthz")).await.concat(),
        &["`allow`"],
    );
}

#[tokio::test]
async fn the_proxy_reaches_a_private_host_that_the_owner_lists() {
    let model = runs_commands();
    let mut server = server("");
    let url = server.api.url.clone();
    server.set_settings(&settings(
        &model,
        Api::Anthropic,
        &format!("[computer]\nallow = [\"{}\"]", url.trim_start_matches("http://")),
    ));
    server.start().await;
    assert_has(
        server.bot("ada").await.ask(&format!("curl -sS --noproxy '' {url}/healthz")).await.concat(),
        &["\"ok\""],
    );
}

#[tokio::test]
async fn the_computer_sleeps_when_idle_but_never_under_a_program() {
    let model = runs_commands();
    let (server, ada) = start_with(&model, "[computer]\nidle = \"100ms\"").await;
    assert_eq!(state(&server).await, "asleep");
    ada.ask(&format!("({WAIT_FOR_GO}; touch finished) &")).await;
    tokio::time::sleep(std::time::Duration::from_millis(600)).await;
    assert_eq!(state(&server).await, "awake");
    assert_has(server.run(&["computer", "sleep"]).await.unwrap_err(), &["busy", "--force"]);

    server.touch_bot_file("go");
    until("sleep", async || (state(&server).await == "asleep").then_some(())).await;
    assert_eq!(ada.ask("ls finished").await, ["bot: finished"]);
}

#[tokio::test]
async fn rebuilding_keeps_the_home_and_resets_the_rest() {
    let model = runs_commands();
    let (server, ada) = start_with(&model, "").await;
    ada.ask("touch kept /opt/lost").await;
    assert_has(server.run(&["computer", "status"]).await.unwrap(), &["awake"]);
    assert_eq!(
        server.run(&["computer", "rebuild", "--json"]).await.unwrap(),
        "{\"state\":\"asleep\"}\n"
    );
    assert_eq!(ada.ask("ls -A /opt; ls kept").await, ["bot: kept"]);
}

#[tokio::test]
async fn without_a_sandbox_nothing_runs_and_everyone_is_told_how_to_mend_it() {
    let model = runs_commands();
    let mut server = server(&settings(&model, Api::Anthropic, ""));
    server.environment.push(("PATH".into(), server.folder().display().to_string()));
    server.start().await;
    let marker = server.folder().join("ran");
    let said = server.bot("ada").await.ask(&format!("echo > {}", marker.display())).await.concat();
    assert_has(said, &["Nothing was run", "apt install bubblewrap"]);
    assert!(!marker.exists());
    assert_has(
        server.run(&["doctor"]).await.unwrap_err(),
        &["PROBLEM  computer", "apt install bubblewrap"],
    );
}
