//! A real model does real work. These are slow, and run only with `make test-model`.

use std::time::{Duration, Instant};

use wakeful_testkit::server::{Chat, Server};

use crate::server;

/// A small model on two cores reads its first prompt for minutes.
const PATIENCE: Duration = Duration::from_mins(20);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

async fn ask(bot: &Chat, text: &str) -> Vec<String> {
    let started = Instant::now();
    bot.send(text).await;
    while bot.state().await["status"] == "working" {
        assert!(started.elapsed() < PATIENCE, "the bot is still working");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    bot.asleep().await
}

async fn does_work(mut server: Server) {
    let started = Instant::now();
    server.start().await;
    let bot = server.bot("ada").await;
    let lines = ask(&bot, "Run this shell command: expr 40 + 2 | tee answer.txt").await;
    println!("\n{}{}\nIt took {:.0?}.", server.log(), lines.join("\n"), started.elapsed());
    assert_eq!(server.bot_file("answer.txt").as_deref(), Some("42\n"));
    assert!(lines.iter().any(|line| line.starts_with("bot: ")), "the bot did not reply");
    server.terminate().await;
}

fn over(api: &str) -> Server {
    let url = variable("WAKEFUL_TEST_MODEL_URL").expect("run `make test-model URL=…`");
    let url = format!("{}/v1", url.trim_end_matches('/').trim_end_matches("/v1"));
    let model = variable("WAKEFUL_TEST_MODEL").unwrap_or_else(|| "default".to_owned());
    let table =
        format!("api = {api:?}\nbase_url = {url:?}\nmodel = {model:?}\ncontext_tokens = 8192");
    server(&format!("[models.main]\n{table}\n[limits]\nturn_steps = 8"))
}

#[tokio::test]
#[ignore = "needs a real model: make test-model URL=…"]
async fn works_over_chat_completions() {
    does_work(over("openai-chat")).await;
}

#[tokio::test]
#[ignore = "needs a real model: make test-model URL=…"]
async fn works_over_messages() {
    does_work(over("anthropic")).await;
}

#[tokio::test]
#[ignore = "needs a real model: make test-model URL=…"]
async fn works_over_responses() {
    does_work(over("openai-responses")).await;
}

#[tokio::test]
#[ignore = "needs a real model: make test-model URL=… GGUF=…"]
async fn works_with_a_model_that_wakeful_starts() {
    let Some(file) = variable("WAKEFUL_TEST_GGUF") else {
        return println!("skipped: no GGUF was given");
    };
    let template = variable("WAKEFUL_TEST_TEMPLATE")
        .map_or(String::new(), |path| format!("chat_template = {path:?}"));
    let table = format!(
        "api = \"local\"\nmodel = {file:?}\ncontext_tokens = 8192\nargs = [\"--temp\", \"0\"]\n{template}"
    );
    does_work(server(&format!("[models.main]\n{table}\n[limits]\nturn_steps = 8"))).await;
}

#[tokio::test]
#[ignore = "needs a real model: make test-model URL=…"]
async fn remembers_a_fact_and_reads_its_second_turn_from_the_cache() {
    let mut server = over("openai-chat");
    server.start().await;
    let bot = server.bot("ada").await;
    ask(&bot, "Remember this fact about me: my dog is called Biscuit.").await;
    let memories = server.run(&["memory", "list"]).await.unwrap();
    assert!(memories.contains("Biscuit"), "{}", server.run(&["timeline", "ada"]).await.unwrap());

    ask(&bot, "Thank you. Say hello.").await;
    let timeline: serde_json::Value =
        serde_json::from_str(&server.run(&["timeline", "ada", "--json"]).await.unwrap()).unwrap();
    let [input, cached] =
        ["input", "cached"].map(|key| timeline["steps"][0]["tokens"][key].as_u64().unwrap());
    assert!(cached > input * 8 / 10, "{cached} of {input} tokens were cached");

    println!("\n{memories}{cached} of the second turn's first {input} tokens were cached.");

    // Whether it then uses the fact is up to the model, and a small one may not.
    ask(&bot, "/new").await;
    assert!(server.run(&["context", "ada", "--full"]).await.unwrap().contains("Biscuit"));
}
