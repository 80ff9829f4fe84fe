//! The way out, tried against servers of the test's own.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

/// A site that answers with the request's first line.
async fn site() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        loop {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            let answer = format!("HTTP/1.0 200 OK\r\n\r\n{}", head.lines().next().unwrap());
            stream.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    port
}

/// Loopback is the computer's own, unless curl is told to use the proxy for that too.
fn curl(options: &str, host: &str, port: u16) -> String {
    format!("curl -sS --noproxy '' {options} http://{host}:{port}/page")
}

#[tokio::test]
async fn only_a_listed_private_host_is_reached_and_only_through_the_proxy() {
    let (listed, other) = (site().await, site().await);
    let server = Server::with(|config, _| {
        config.allow.push(format!("127.0.0.1:{listed}").parse().unwrap());
    });
    for options in ["", "--proxytunnel"] {
        assert_eq!(server.sh(&curl(options, "localhost", listed)).await, "GET /page HTTP/1.1");
        for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"] {
            let text = server.call(shell(&curl(&format!("-i {options}"), host, other))).await.text;
            assert!(text.contains("403") && text.contains("`allow` under `[computer]`"), "{text}");
        }
    }
    let direct = server.call(shell(&format!("curl -sS http://127.0.0.1:{listed}/"))).await;
    assert_eq!(direct.ending, Ending::Exited(7));
}

#[tokio::test]
async fn the_network_is_down_while_the_server_is_and_comes_back_with_it() {
    let port = site().await;
    let mut server = Server::with(|config, _| {
        config.allow.push(format!("localhost:{port}").parse().unwrap());
    });
    let fetch = curl("", "localhost", port);
    server.sh(&format!("while sleep 0.05; do {fetch}; done > log &")).await;
    let log = server.home().join("log");
    let ends_with = |text: &str| std::fs::read_to_string(&log).is_ok_and(|log| log.ends_with(text));

    server.restart();
    until(async || ends_with("Try again soon.\n")).await;
    server.computers.reconnect().await;
    until(async || ends_with("GET /page HTTP/1.1")).await;
}

#[tokio::test]
async fn connections_past_the_limit_are_refused() {
    let server = Server::new();
    let command =
        "for i in {1..257}; do exec {last}<>/dev/tcp/127.0.0.1/3128; done; head -1 <&$last";
    assert!(server.sh(command).await.starts_with("HTTP/1.1 503 Over 256"));
}
