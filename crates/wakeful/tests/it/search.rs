//! Searching a conversation, and `make recall`, which measures how well that works.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use wakeful_testkit::model::{self, Gate, Reply, ScriptedModel};
use wakeful_testkit::server::{Api, Chat, Server, until};

use crate::{assert_has, settings, start, start_with};

async fn search(server: &Server, chat: &Chat, query: &[(&str, &str)]) -> (u16, Value) {
    let request = server.api.request(Method::GET, &format!("{}/search", chat.path));
    Api::answer(request.query(query)).await
}

async fn found(server: &Server, chat: &Chat, query: &[(&str, &str)]) -> Vec<u64> {
    let (status, page) = search(server, chat, query).await;
    assert_eq!(status, 200, "{page}");
    page["items"].as_array().unwrap().iter().map(|it| it["seq"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn messages_are_found_by_words_by_a_question_and_by_date() {
    let model = ScriptedModel::start(|_| Reply::send("Noted."));
    let (mut server, ada) = start_with(&model, "").await;
    for text in ["We bought a kayak", "Which colour is it?", "Orange", "明天在东京开会"] {
        ada.ask(text).await;
    }
    assert_eq!(found(&server, &ada, &[("q", "buying KAYAKS")]).await, [1]);
    assert_eq!(found(&server, &ada, &[("q", "东京")]).await, [7]);
    assert!(found(&server, &ada, &[("q", "What colour is the kayak?")]).await[..3].contains(&5));

    let (past, future) = ("2001-01-01T00:00:00+02:00", "2999-01-01T00:00:00Z");
    assert_eq!(found(&server, &ada, &[("from", past), ("limit", "2")]).await, [8, 7]);
    assert_eq!(found(&server, &ada, &[("q", "kayak"), ("to", future)]).await, [1]);
    assert_eq!(found(&server, &ada, &[("q", "kayak"), ("to", past)]).await, [0; 0]);

    let first = ada.messages_after(0).await.remove(0);
    let (day, _) = first["at"].as_str().unwrap().split_once('T').unwrap();
    server.environment.push(("TZ".to_owned(), "UTC".to_owned()));
    let listed = server.run(&["search", "ada", "--from", day, "--to", day]).await;
    assert_has(listed.unwrap(), &["you: We bought a kayak"]);
    assert_eq!(server.run(&["search", "ada", "kayak", "--to", "2001-01-01"]).await.unwrap(), "");
}

#[tokio::test]
async fn a_bad_search_says_what_to_write() {
    let (server, ada) = start("").await;
    let long = "a".repeat(501);
    for (query, advice) in [
        (&[("q", " ")][..], "1 to 500"),
        (&[("q", &long)], "1 to 500"),
        (&[("from", "May")], "2026-05-01T00:00:00Z"),
        (&[("from", "2026-05-02T00:00:00Z"), ("to", "2026-05-01T00:00:00Z")], "before `to`"),
    ] {
        let (status, problem) = search(&server, &ada, query).await;
        assert_eq!(status, 400, "{query:?}");
        assert_has(problem["detail"].as_str().unwrap(), &[advice]);
    }
    assert_has(server.run(&["search", "ada", "--to", "May"]).await.unwrap_err(), &["2026-05-01"]);
}

/// A file of the folder that `make recall` is given.
#[derive(Deserialize)]
struct Sample {
    messages: Vec<Said>,
    questions: Vec<Question>,
}

#[derive(Deserialize)]
struct Said {
    id: String,
    speaker: String,
    text: String,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    /// The ids of the messages that answer it.
    evidence: Vec<String>,
}

const TARGET: f64 = 0.75;

/// What the bot says after each message, in turn.
const REPLIES: [(&str, &[&str]); 3] = [
    ("No reply", &[]),
    ("The same reply", &["Noted."]),
    (
        "Varied replies",
        &[
            "Tell me more.",
            "That sounds interesting.",
            "I will remember that.",
            "I see.",
            "Thanks for sharing!",
            "Makes sense to me.",
            "Anything else?",
        ],
    ),
];

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs conversations with questions: make recall DIR=…"]
async fn recall_at_ten_meets_its_target() {
    let folder = std::env::var("WAKEFUL_TEST_RECALL_DIR").expect("run `make recall DIR=…`");
    let files = std::fs::read_dir(&folder).unwrap_or_else(|error| panic!("{folder}: {error}"));
    let mut paths: Vec<PathBuf> = files.map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")));
    paths.sort();
    let samples: Vec<_> = paths.iter().map(|path| read(path)).collect();
    let questions: usize = samples.iter().map(|sample| sample.questions.len()).sum();
    assert!(questions > 0, "{folder} has no .json file with questions. See docs/search.md.");

    let mut lowest = f64::MAX;
    for (name, replies) in REPLIES {
        let shares = join_all(samples.iter().map(|sample| shares_found(sample, replies))).await;
        let recall = mean(&shares.concat());
        let each: Vec<_> = shares.iter().map(|shares| mean(shares)).collect();
        println!("{name}: recall@10 is {recall:.3} over {questions} questions; by file {each:.3?}");
        lowest = lowest.min(recall);
    }
    assert!(lowest >= TARGET, "the target is {TARGET}");
}

fn read(path: &Path) -> Sample {
    let parse = || -> anyhow::Result<Sample> {
        Ok(serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{FEFF}'))?)
    };
    let mut sample = parse().unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    sample.questions.retain(|question| !question.evidence.is_empty());
    sample
}

/// For each question, the share of its evidence that is among the ten best messages.
async fn shares_found(sample: &Sample, replies: &'static [&str]) -> Vec<f64> {
    let (mut next, never) = (replies.iter().cycle(), Gate::new());
    let model = ScriptedModel::unchecked(move |_| {
        next.next().map_or_else(|| Reply::empty().held(&never), |text| Reply::send(*text))
    });
    let (server, chat) =
        start(&settings(&model, model::Api::Anthropic, "context_tokens = 1_000_000")).await;
    let mut ids = HashMap::new();
    for Said { id, speaker, text } in &sample.messages {
        let seq = chat.send(&format!("{speaker}: {text}")).await;
        ids.insert(seq, id);
        if !replies.is_empty() {
            let has_replied = async || chat.messages_after(seq).await.pop();
            until("a reply", has_replied).await;
        }
    }
    let mut shares = Vec::new();
    for Question { question, evidence } in &sample.questions {
        let best = found(&server, &chat, &[("q", question), ("limit", "10")]).await;
        let is_found = |id: &&String| best.iter().any(|seq| ids.get(seq) == Some(id));
        shares.push(evidence.iter().filter(is_found).count() as f64 / evidence.len() as f64);
    }
    shares
}

fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}
