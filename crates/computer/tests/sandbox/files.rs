//! Listing, reading, writing and editing, all of which happen inside.

use wakeful_computer::{Error, Reading};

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
        _ = server.computers.put(USER, path, b"x".into(), true).await;
    }
    server.sh("ln -s ../../.. folder").await;
    let listing = server.computers.list(USER, "folder").await.unwrap();
    assert!(listing.entries.iter().all(|entry| entry.name != "token"));
    assert_eq!(std::fs::read_to_string(secret).unwrap(), "secret");
}

#[tokio::test]
async fn a_listing_has_folders_first_and_follows_the_links_that_it_can() {
    let server = Server::new();
    let make =
        "mkdir -p top/z; cd top; echo hi > B; touch -d @1.5 a; ln -s z y; ln -s B c; ln -s no d";
    server.sh(make).await;
    let listing = server.computers.list(USER, "top").await.unwrap();
    let seen: Vec<_> =
        listing.entries.iter().map(|it| (&*it.name, it.is_folder, it.size)).collect();
    let (folders, files) = seen.split_at(2);
    assert_eq!(folders, [("y", true, 0), ("z", true, 0)]);
    assert_eq!(files, [("a", false, 0), ("B", false, 3), ("c", false, 3), ("d", false, 2)]);
    assert_eq!((listing.entries[2].modified_ms, listing.truncated), (1_500, false));

    let home = server.computers.list(USER, "").await.unwrap();
    assert!(home.entries.iter().any(|entry| entry.name == "top"));
    for path in ["nothing", "top/a"] {
        let error = server.computers.list(USER, path).await.unwrap_err();
        assert!(matches!(error, Error::Refused(why) if why.contains("no folder")));
    }
}

#[tokio::test]
async fn a_long_listing_is_cut_whatever_its_names_hold() {
    let server = Server::new();
    server.sh("mkdir -p many/z").await;
    for number in 0..2_000 {
        let name = format!("many/{number:04}{}", "\u{1}".repeat(251));
        std::fs::write(server.home().join(name), "").unwrap();
    }
    let listing = server.computers.list(USER, "many").await.unwrap();
    assert_eq!((listing.entries.len(), listing.truncated), (2_000, true));
    assert_eq!(listing.entries[0].name, "z");
}

#[tokio::test]
async fn a_put_saves_any_bytes_and_replaces_only_if_asked() {
    let server = Server::new();
    let put = async |path, bytes, replace| server.computers.put(USER, path, bytes, replace).await;
    let saved = || std::fs::read(server.home().join("new/汉 file")).unwrap();
    put("new/汉 file", vec![0, 0xff], false).await.unwrap();
    assert!(matches!(put("new/汉 file", vec![1], false).await, Err(Error::Exists)));
    assert!(matches!(put("new/汉 file", vec![1; 50_000_001], true).await, Err(Error::Refused(_))));
    assert_eq!(saved(), [0, 0xff]);
    put("new/汉 file", vec![0xff; 50_000_000], true).await.unwrap();
    assert_eq!(saved().len(), 50_000_000);

    for path in ["", "new", "other/", "new/汉 file/a", "/usr/file"] {
        assert!(matches!(put(path, vec![1], false).await, Err(Error::Refused(_))), "{path}");
    }
    assert_eq!(server.sh("ls -A new").await.lines().count(), 1);
}
