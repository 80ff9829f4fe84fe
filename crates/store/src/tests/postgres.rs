//! What only PostgreSQL has: a URL, connections that can die, and typed parameters.

use std::time::Duration;

use sqlx::{Connection, PgConnection};
use tokio::net::{TcpListener, TcpSocket};

use super::*;

async fn refusal(url: &str) -> String {
    let error = Store::open_postgres(url).await.err().unwrap();
    assert!(!format!("{error} {error:?}").contains("hunter2"), "{error:?}");
    error.to_string()
}

#[tokio::test]
async fn a_bad_url_is_explained_without_its_password() {
    // Bound and not listening, so that it refuses connections and nobody else can take it.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = socket.local_addr().unwrap();
    let (host, port) = (closed.ip(), closed.port());

    for malformed in [
        "hunter2".to_owned(),
        format!("ada:hunter2@{closed}/wakeful?host={host}&port={port}"),
        format!("mysql://ada:hunter2@{closed}/wakeful"),
        format!("postgres://ada:hunter2@{host}:port/wakeful"),
        format!("postgres://ada:hunter2/x@{closed}/wakeful"),
        format!("postgres://ada:x@{closed}/wakeful?sslmode=hunter2"),
    ] {
        let error = refusal(&malformed).await;
        assert!(error.contains("postgres://USER:PASSWORD@HOST"), "{malformed}: {error}");
    }
    let error = refusal(&format!("postgres://ada:hunter2@{closed}/wakeful")).await;
    assert!(error.contains(&closed.to_string()) && error.contains("refused"), "{error}");
}

#[tokio::test]
async fn a_wrong_password_is_named_and_not_shown() {
    let url = fresh_postgres().await;
    let (_, server) = url.split_once('@').unwrap();
    let error = refusal(&format!("postgres://ada:hunter2@{server}")).await;
    assert!(error.contains("password authentication failed"), "{error}");
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://ada:hunter2@{}/wakeful", silent.local_addr().unwrap());
    assert!(refusal(&url).await.contains("did not answer"));
}

#[tokio::test]
async fn a_database_that_cannot_hold_all_text_is_refused() {
    let url = fresh_postgres().await;
    let (_, name) = url.rsplit_once('/').unwrap();
    let create = format!("CREATE DATABASE {name}_old ENCODING 'LATIN1' TEMPLATE template0");
    run_sql(&url, &create).await;
    assert!(refusal(&format!("{url}_old")).await.contains("UTF8"));
}

#[tokio::test]
async fn a_prepared_statement_takes_null_before_and_after_a_value() {
    for order in [[false, true, false], [true, false, true]] {
        let t = Home::at(Place::postgres().await).await;
        let fence = t.claim().await;
        // Enough rounds for every connection in use to meet both.
        for (n, given) in order.repeat(5).into_iter().enumerate() {
            let stored = t.add_file(if given { photo() } else { file(b"") }).await.unwrap();
            assert_eq!(t.store.picture(&t.user, &stored.id).await.unwrap().is_some(), given);

            let change = BotChange { model: given.then(|| n.to_string()), ..BotChange::default() };
            let changed = t.store.change_bot(&t.user, &t.bot.id, change).await.unwrap();
            assert_eq!(changed.model == n.to_string(), given);

            let input = if given { message(&n.to_string(), "Hi") } else { notice(&n.to_string()) };
            t.accept(input.clone()).await.unwrap();
            assert_eq!(t.accept(input).await.unwrap().message_seq.is_some(), given);

            let rest = Rest { wake_at: given.then_some(NOW), ..asleep(n as u64 + 1) };
            assert_eq!(t.commit(&fence, resting(0, rest)).await, Ok(true));
            assert_eq!(t.store.due(Time(0)).await.unwrap().1, rest.wake_at);
        }
    }
}

/// Makes each write of an input wait, with its message already added, until it is released.
async fn hold_inputs(t: &Home) -> PgConnection {
    let mut holder = PgConnection::connect(&t.place.address).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK inputs IN SHARE MODE").execute(&mut holder).await.unwrap();
    holder
}

async fn until_one_is_held(t: &Home) {
    let held = "SELECT pid FROM pg_stat_activity
                WHERE datname = current_database() AND wait_event = 'relation'";
    let poll = async {
        while t.place.sql(held).await.is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.unwrap();
}

#[tokio::test]
async fn a_write_whose_connection_dies_is_undone_and_can_be_tried_again() {
    let t = Home::at(Place::postgres().await).await;
    join_all((0..4).map(|_| t.conversation())).await;
    let holder = hold_inputs(&t).await;
    let kill = async {
        until_one_is_held(&t).await;
        // The holder is spared, or the write might finish before its own turn to die.
        let kill = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
                    WHERE datname = current_database() AND backend_type = 'client backend'
                    AND pid <> pg_backend_pid() AND state <> 'idle in transaction'";
        t.place.sql(kill).await;
    };
    let (cut_off, ()) = tokio::join!(t.accept(message("1", "Hello")), kill);
    drop(holder);

    assert!(cut_off.unwrap_err().is_passing());
    let again = t.accept(message("1", "Hello")).await;
    assert_eq!(again, Ok(Accepted { repeat: false, message_seq: Some(1) }));
}

#[tokio::test]
async fn a_caller_who_gives_up_leaves_no_half_write_and_no_lock() {
    let t = Home::at(Place::postgres().await).await;
    let holder = hold_inputs(&t).await;
    tokio::select! {
        answer = t.accept(message("1", "Hello")) => panic!("it was not held: {answer:?}"),
        () = until_one_is_held(&t) => drop(holder),
    }
    assert!(t.accept(message("1", "Hello")).await.unwrap().repeat);
    assert_eq!(t.texts().await, ["Hello"]);
}
