//! `api = "local"`. A shell script stands in for `llama-server`: it notes how it was started, and
//! the test then answers on its port.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::get;
use futures_util::{StreamExt, stream};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use wakeful_journal::FaultKind;

use super::*;

const STAND_IN: &str = r#"cd "$(dirname "$0")"
printf '%s\n' $$ "$LLAMA_API_KEY" "$@" > starting && mv starting started
exec sleep 600"#;
const WEIGHTS: &str = "GGUF, and then the weights";
const ON_DISK: &str = "api = 'local'\nmodel = 'my model.gguf'\n";

fn home(script: &str) -> TempDir {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("my model.gguf"), WEIGHTS).unwrap();
    // Written by another process: a file that this one had open could be too busy to run.
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > llama-server && chmod +x llama-server"#;
    let status = Command::new("sh").args(["-c", write, "sh", script]).current_dir(&home).status();
    assert!(status.unwrap().success());
    home
}

async fn local(home: &Path, settings: &str, env: &[(&str, &str)]) -> Talk {
    let env = [env, &[("PATH", home.to_str().unwrap())]].concat();
    Talk::with(load_in(home, settings, &env).await.unwrap())
}

async fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    for _ in 0..6_000 {
        if let Some(value) = attempt() {
            return value;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}

struct Started {
    pid: String,
    key: String,
    args: Vec<String>,
}

impl Started {
    async fn next(home: &Path) -> Self {
        let note = eventually(|| fs::read_to_string(home.join("started")).ok()).await;
        fs::remove_file(home.join("started")).unwrap();
        let mut lines = note.lines().map(str::to_owned);
        Self { pid: lines.next().unwrap(), key: lines.next().unwrap(), args: lines.collect() }
    }

    fn arg(&self, name: &str) -> &str {
        &self.args[self.args.iter().position(|arg| arg == name).unwrap() + 1]
    }

    /// Answers on its port, to its key only, until the result is dropped.
    async fn answer(&self) -> JoinSet<()> {
        let model = ScriptedModel::start(|_| Reply::text("Hi.")).with_key(&self.key);
        let listener =
            TcpListener::bind(format!("127.0.0.1:{}", self.arg("--port"))).await.unwrap();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let address = model.base_url().replace("http://", "").replace("/v1", "");
            let mut connections = JoinSet::new();
            while let Ok((mut client, _)) = listener.accept().await {
                let mut server = TcpStream::connect(&address).await.unwrap();
                connections.spawn(async move {
                    _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
                });
            }
        });
        task
    }

    async fn gone(&self) {
        let stat = || fs::read_to_string(format!("/proc/{}/stat", self.pid));
        eventually(|| stat().ok().is_none_or(|stat| stat.contains(") Z ")).then_some(())).await;
    }
}

/// Asks until the supervisor has had time to try again.
async fn answered(talk: &mut Talk) {
    for _ in 0..600 {
        if talk.ask().await.is_ok() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("the model never answered");
}

#[tokio::test]
async fn calls_wait_for_the_program_which_is_restarted_and_ends_at_shutdown() {
    let home = home(STAND_IN);
    let home = home.path();
    let settings = format!("{ON_DISK}context_tokens = 8192\nargs = ['--note', '$(a b)']");
    let mut talk = local(home, &settings, &[]).await;
    assert_eq!(talk.models.check(MAIN_MODEL).await, []);
    let start = async || {
        let started = Started::next(home).await;
        let answering = started.answer().await;
        (started, answering)
    };

    let (reply, (first, answering)) = tokio::join!(talk.ask(), start());
    reply.unwrap();
    assert_eq!(Path::new(first.arg("--model")), home.join("my model.gguf"));
    assert_eq!([first.arg("--ctx-size"), first.arg("--note")], ["8192", "$(a b)"]);
    assert!(!first.args.contains(&first.key));

    drop(answering);
    Command::new("sh").args(["-c", "kill -9 $0", &first.pid]).status().unwrap();
    let (second, _answering) = start().await;
    answered(&mut talk).await;
    assert_ne!(second.key, first.key);
    assert_eq!(talk.models.infos()[0].identity, "local/my model.gguf");

    talk.models.shutdown().await;
    second.gone().await;
    assert_has(&talk.ask().await.unwrap_err().detail, "stopped");
}

#[tokio::test]
async fn the_program_does_not_outlive_a_killed_server() {
    // This test runs again in a process of its own, to be the server.
    if let Ok(home) = std::env::var("SERVER_HOME") {
        let talk = local(home.as_ref(), ON_DISK, &[]).await;
        talk.models.start();
        return tokio::time::sleep(Duration::from_mins(2)).await;
    }
    let home = home(STAND_IN);
    let mut server = Command::new(std::env::current_exe().unwrap())
        .arg("the_program_does_not_outlive_a_killed_server")
        .env("SERVER_HOME", home.path())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let started = Started::next(home.path()).await;
    server.kill().unwrap();
    server.wait().unwrap();
    started.gone().await;
}

#[tokio::test]
async fn a_program_that_cannot_start_says_why() {
    let home = home("echo 'error: unknown architecture' >&2; exit 3");
    for (settings, expected) in [
        (ON_DISK.to_owned(), "unknown architecture"),
        (format!("{ON_DISK}program = 'absent'"), "brew install llama.cpp"),
        (format!("{ON_DISK}chat_template = 'absent'"), "Mend `chat_template`"),
        ("api = 'local'\nmodel = 'absent.gguf'".to_owned(), "Mend `model`"),
    ] {
        let fault = local(home.path(), &settings, &[]).await.ask().await.unwrap_err();
        assert_eq!(fault.kind, FaultKind::Denied);
        assert_has(&fault.detail, expected);
    }
}

/// A hub that wants a token, and keeps its file on another host. That host sends `bodies` in turn,
/// and notes the headers of each request.
async fn hub(bodies: &[&'static str]) -> (String, Arc<Mutex<Vec<HeaderMap>>>) {
    let (bodies, seen) = (bodies.to_vec(), Arc::new(Mutex::new(Vec::new())));
    let noted = seen.clone();
    let file = async move |headers: HeaderMap| {
        let mut seen = noted.lock().unwrap();
        seen.push(headers);
        (StatusCode::PARTIAL_CONTENT, bodies[seen.len() - 1])
    };
    let storage = serve(Router::new().route("/", get(file))).await;
    let oid: String = Sha256::digest(WEIGHTS).iter().map(|byte| format!("{byte:02x}")).collect();
    let entry = |path| json!({ "path": path, "lfs": { "oid": oid, "size": WEIGHTS.len() } });
    let files = ["mmproj-Q4_K_M.gguf", "m-IQ4_K_M.gguf", "m-Q8_0.gguf", "my-model-Q4_K_M.gguf"];
    let listing = json!(files.map(entry)).to_string();
    let list = async move |headers: HeaderMap| match headers.get("authorization") {
        Some(token) if token == "Bearer hf_1" => Ok(listing),
        _ => Err(StatusCode::UNAUTHORIZED),
    };
    let app = Router::new()
        .route("/api/models/owner/repo/tree/main", get(list))
        .route("/owner/repo/resolve/main/my-model-Q4_K_M.gguf", get(Redirect::temporary(&storage)));
    (serve(app).await, seen)
}

#[tokio::test]
async fn a_download_is_verified_resumed_and_made_once() {
    let (start, rest) = WEIGHTS.split_at(9);
    let (url, seen) = hub(&["GGUF, and then some damage", start, rest]).await;
    let home = home(STAND_IN);
    let file = home.path().join("models/owner--repo.gguf");
    let settings = "api = 'local'\nmodel = 'owner/repo'";
    let env = [("HF_ENDPOINT", url.as_str()), ("HF_TOKEN", "hf_1")];

    let mut talk = local(home.path(), settings, &env).await;
    assert_has(&format!("{:?}", talk.models.check(MAIN_MODEL).await), "not downloaded");
    assert_has(&talk.ask().await.unwrap_err().detail, "damaged");
    assert!(!file.exists());
    assert_eq!(Path::new(Started::next(home.path()).await.arg("--model")), file);
    assert_eq!(fs::read_to_string(&file).unwrap(), WEIGHTS);
    talk.models.shutdown().await;

    // Without the token, any request would fail.
    let again = local(home.path(), settings, &env[..1]).await;
    again.models.start();
    Started::next(home.path()).await;
    let seen = seen.lock().unwrap();
    let ranges: Vec<_> = seen.iter().map(|headers| &headers["range"]).collect();
    assert_eq!(ranges, ["bytes=0-", "bytes=0-", "bytes=9-"]);
    assert!(seen.iter().all(|headers| !headers.contains_key("authorization")));
}

#[tokio::test]
async fn a_model_that_the_hub_will_not_give_says_what_to_change() {
    let ((url, _), home) = (hub(&[]).await, home(STAND_IN));
    for (token, expected) in [("", "HF_TOKEN"), ("hf_1", "m-Q8_0.gguf")] {
        let env = [("HF_ENDPOINT", url.as_str()), ("HF_TOKEN", token)];
        let mut talk = local(home.path(), "api = 'local'\nmodel = 'owner/repo:Q2_K'", &env).await;
        let fault = talk.ask().await.unwrap_err();
        assert_eq!(fault.kind, FaultKind::Denied);
        assert_has(&fault.detail, expected);
    }
}

#[tokio::test]
async fn a_refused_download_is_tried_again_only_at_the_next_call() {
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    let url = serve(Router::new().fallback(async || {
        ASKED.fetch_add(1, Ordering::SeqCst);
        StatusCode::FORBIDDEN
    }))
    .await;
    let home = home(STAND_IN);
    let talk = local(home.path(), "api = 'local'", &[("HF_ENDPOINT", &url)]).await;
    for calls in 1..=2 {
        assert_has(&talk.models.prove(MAIN_MODEL).await.unwrap_err().detail, "403");
        // Longer than the first pause between attempts.
        tokio::time::sleep(Duration::from_millis(1_200)).await;
        assert_eq!(ASKED.load(Ordering::SeqCst), calls);
    }
}

#[tokio::test]
async fn a_download_shows_how_far_it_has_come() {
    let listing = json!([{ "path": "m.gguf", "lfs": { "oid": "", "size": 100 } }]).to_string();
    let start = || stream::iter([std::io::Result::Ok("GGUF")]).chain(stream::pending());
    let app = Router::new()
        .route("/api/models/owner/repo/tree/main", get(listing))
        .fallback(async move || Body::from_stream(start()));
    let (url, home) = (serve(app).await, home(STAND_IN));
    let settings = "api = 'local'\nmodel = 'owner/repo'";
    let models = local(home.path(), settings, &[("HF_ENDPOINT", &url)]).await.models;
    assert_eq!(models.download(MAIN_MODEL), None);
    models.start();
    eventually(|| (models.download(MAIN_MODEL) == Some((4, 100))).then_some(())).await;
    models.shutdown().await;
    assert_eq!(models.download(MAIN_MODEL), None);
}
