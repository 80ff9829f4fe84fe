//! Reading, writing and editing, all of which happen inside.

use wakeful_computer::Reading;

use super::*;

#[tokio::test]
async fn an_edit_that_is_asked_for_twice_is_applied_once() {
    let mut server = Server::new();
    let write = Job::Write { path: "~/new/file".into(), content: "a".into() };
    assert_eq!(server.call(write).await.ending, Ending::Succeeded);
    let generation = server.wake("a").await;
    for _ in 0..2 {
        let edit = Job::Edit { path: "new/file".into(), old: "a".into(), new: "ab".into() };
        let outcome = server.computers.run(USER, &generation, "a", edit).await;
        assert_eq!(outcome.text, "Edited /home/bot/new/file at line 1.");
        server.restart();
    }
    assert_eq!(server.computers.fetch(USER, "new/file", 2).await.unwrap(), b"ab");
    assert!(server.computers.fetch(USER, "new/file", 1).await.is_err());
}

#[tokio::test]
async fn what_is_not_a_file_gets_an_answer_at_once() {
    let server = Server::new();
    server.sh("mkfifo pipe; mkdir folder").await;
    let listing = server.computers.read(USER, "~", 1, 9).await.unwrap();
    assert!(matches!(listing, Reading::Text(text) if text.ends_with("folder/\npipe\n")));
    for (path, why) in [("pipe", "pipe"), ("/dev/zero", "device"), ("nothing", "There is no")] {
        let error = server.computers.read(USER, path, 1, 9).await.unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
    for path in ["pipe", "folder", "/usr/file", "/dev/stderr", "/proc/self/exe", "/proc/self/mem"] {
        let outcome = server.call(Job::Write { path: path.into(), content: "x".into() }).await;
        assert_eq!(outcome.ending, Ending::Failed, "{path}");
    }
}

#[tokio::test]
async fn a_link_never_leads_to_the_servers_files() {
    let server = Server::new();
    let secret = server.config.hidden.join("token");
    std::fs::write(&secret, "secret").unwrap();
    server.sh(&format!("ln -s '{}' link; ln -s ../../../token near", secret.display())).await;
    for path in ["link", "near"] {
        assert!(server.computers.fetch(USER, path, 99).await.is_err());
        server.call(Job::Write { path: path.into(), content: "x".into() }).await;
    }
    assert_eq!(std::fs::read_to_string(secret).unwrap(), "secret");
}
