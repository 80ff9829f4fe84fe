//! The HTTP API: tokens, bad input, paging and its description.

use reqwest::Method;
use serde_json::{Value, json};
use wakeful_testkit::database::fresh_postgres;
use wakeful_testkit::model::{Reply, ScriptedModel};
use wakeful_testkit::server::Api;

use crate::{assert_has, start, start_with};

#[tokio::test]
async fn every_route_under_v1_is_described_and_needs_the_token() {
    let (server, _) = start("").await;
    let without_token =
        |method, path: &str| server.api.http.request(method, format!("{}{path}", server.api.url));
    assert_eq!(Api::answer(without_token(Method::GET, "/healthz")).await.0, 200);
    let (_, document) = Api::answer(without_token(Method::GET, "/openapi.json")).await;

    let mut routes = 0;
    for (path, methods) in document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| path.starts_with("/v1") && *path != "/v1/sessions")
    {
        for method in methods.as_object().unwrap().keys() {
            let request = || without_token(method.to_uppercase().parse().unwrap(), path);
            for request in [
                request(),
                request().bearer_auth("wrong"),
                request().header("authorization", "Bearer "),
            ] {
                assert_eq!(Api::answer(request).await.0, 401, "{method} {path}");
            }
            routes += 1;
        }
    }
    assert!(routes > 30);
    let kept: Value = serde_json::from_str(include_str!("../../../web/openapi.json")).unwrap();
    assert!(
        document == kept,
        "save GET /openapi.json as crates/web/openapi.json, which the app's types come from"
    );
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
}

#[tokio::test]
async fn bad_requests_get_a_problem_that_names_the_cause_and_change_nothing() {
    let (server, ada) = start("").await;
    let messages = format!("{}/messages", ada.path);
    let message = |id: &str, text: &str| json!({ "id": id, "text": text }).to_string();
    let cases = [
        ("POST", messages.clone(), "{\"id\": ".to_owned(), 400, "line 1"),
        ("POST", messages.clone(), "{\"text\": \"hi\"}".to_owned(), 400, "`id`"),
        ("POST", messages.clone(), "{\"id\": \"1\", \"text\": 5}".to_owned(), 400, "text"),
        ("POST", messages.clone(), "[".repeat(100_000), 400, "JSON"),
        ("POST", messages.clone(), message("1", " \n"), 400, "empty"),
        ("POST", messages.clone(), message("", "hi"), 400, "1 to 128"),
        ("POST", messages.clone(), message(&"文".repeat(129), "hi"), 400, "1 to 128"),
        ("POST", messages.clone(), message("1", &"x".repeat(3 << 20)), 413, "2 MB"),
        ("POST", messages.clone(), message("1", &"x".repeat(20 << 20)), 413, "limit"),
        (
            "POST",
            messages.clone(),
            json!({ "id": "1", "files": ["file_x"] }).to_string(),
            404,
            "no such file",
        ),
        (
            "POST",
            format!("{}/notices", ada.path),
            message("1", &"x".repeat(100_001)),
            413,
            "100 KB",
        ),
        ("POST", format!("{}/files", ada.path), "x".to_owned(), 400, "name"),
        ("POST", format!("{}/files?name=a", ada.path), "x".repeat(50_000_001), 413, "50 MB"),
        ("GET", format!("{messages}?after=soon"), String::new(), 400, "after"),
        (
            "POST",
            "/v1/conversations/nope/messages".to_owned(),
            message("1", "hi"),
            404,
            "no such conversation",
        ),
        (
            "POST",
            "/v1/conversations/%00/stop".to_owned(),
            String::new(),
            404,
            "no such conversation",
        ),
        (
            "GET",
            "/v1/conversations/nope/messages".to_owned(),
            String::new(),
            404,
            "no such conversation",
        ),
        ("GET", "/v1/conversations/%ff".to_owned(), String::new(), 404, "id"),
        ("POST", "/v1/bots".to_owned(), json!({ "name": " " }).to_string(), 400, "name"),
        (
            "POST",
            "/v1/bots".to_owned(),
            json!({ "name": "ADA" }).to_string(),
            409,
            "already a bot named `ada`",
        ),
        (
            "POST",
            "/v1/bots".to_owned(),
            json!({ "name": "b", "model": "x" }).to_string(),
            400,
            "no model `x`",
        ),
        (
            "PATCH",
            "/v1/bots/ada".to_owned(),
            json!({ "instruction": "" }).to_string(),
            400,
            "`instructions`",
        ),
        ("DELETE", "/v1/bots/nope".to_owned(), String::new(), 404, "no such bot"),
        ("PUT", "/v1/bots".to_owned(), String::new(), 405, "PUT"),
        ("GET", "/v2".to_owned(), String::new(), 404, "/openapi.json"),
    ];
    for (method, path, body, status, cause) in cases {
        let response =
            server.api.request(method.parse().unwrap(), &path).body(body).send().await.unwrap();
        assert_eq!(response.status(), status, "{method} {path}: {cause}");
        assert_eq!(response.headers()["content-type"], "application/problem+json");
        let problem: Value = response.json().await.unwrap();
        assert_eq!(problem["status"], status);
        assert_has(problem["detail"].as_str().unwrap(), &[cause]);
    }
    assert!(ada.asleep().await.is_empty());
    assert_eq!(server.api.get("/v1/bots").await["items"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn any_text_and_any_id_come_back_as_they_were_sent() {
    let model = ScriptedModel::start(|_| Reply::send("a\0b"));
    let main = crate::settings(&model, wakeful_testkit::model::Api::Chat, "");
    for database in [String::new(), format!("database = \"{}\"\n", fresh_postgres().await)] {
        let (server, ada) = start(&(database + &main)).await;
        let odd = "'); DROP TABLE bots; -- \0\r\n😀\u{FFFF}$1 ../".to_owned();
        for (id, text) in [(odd.clone(), odd), ("文".repeat(128), "long ".repeat(400_000))] {
            let body = format!("\u{FEFF}{}\r\n", json!({ "id": id, "text": text }));
            let (status, receipt) = Api::answer(
                server.api.request(Method::POST, &format!("{}/messages", ada.path)).body(body),
            )
            .await;
            assert_eq!(status, 202);
            ada.asleep().await;
            let messages = ada.messages_after(receipt["seq"].as_u64().unwrap() - 1).await;
            assert!(
                messages[0]["id"] == id
                    && messages[0]["text"] == text
                    && messages.last().unwrap()["text"] == "a\0b"
            );
        }
    }
}

#[tokio::test]
async fn lists_are_paged_by_following_next() {
    let (server, ada) = start_with(&crate::echo(), "").await;
    for name in ["b & c", "文", "D"] {
        server.bot(name).await;
        ada.ask("/help").await;
    }
    let follow = async |path: &str, field: &str| {
        let (mut next, mut seen) = (Some(format!("{}{path}?limit=2", server.api.url)), Vec::new());
        while let Some(url) = next {
            let page = server.api.get(url.strip_prefix(&server.api.url).unwrap()).await;
            seen.extend(page["items"].as_array().unwrap().iter().map(|item| item[field].clone()));
            next = page["next"].as_str().map(str::to_owned);
        }
        seen
    };
    assert_eq!(follow("/v1/bots", "name").await, ["ada", "b & c", "D", "文"]);
    assert_eq!(follow(&format!("{}/messages", ada.path), "seq").await, [1, 2, 3, 4, 5, 6]);
}
