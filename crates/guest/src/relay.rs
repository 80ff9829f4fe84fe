//! Carries connections from a loopback port inside the computer to the server's proxy.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::Semaphore;

use crate::PROXY_SOCKET;

const ADDRESS: &str = "127.0.0.1:3128";
const URL: &str = "http://127.0.0.1:3128";
const OWN_HOSTS: &str = "localhost,127.0.0.1,::1,0.0.0.0,computer";
/// More than the proxy takes, so that the refusal is the proxy's, with its reason.
const MAX_CONNECTIONS: usize = 512;
const SERVER_DOWN: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n\
    The computer has no network while the Wakeful server is down. Try again soon.\n";

/// Programs disagree on the case of these names.
pub fn variables() -> [(&'static str, &'static str); 7] {
    [
        ("http_proxy", URL),
        ("HTTP_PROXY", URL),
        ("https_proxy", URL),
        ("HTTPS_PROXY", URL),
        ("no_proxy", OWN_HOSTS),
        ("NO_PROXY", OWN_HOSTS),
        ("NODE_USE_ENV_PROXY", "1"),
    ]
}

pub async fn listen() -> io::Result<TcpListener> {
    TcpListener::bind(ADDRESS).await
}

pub async fn serve(listener: TcpListener) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        tokio::task::spawn_local(async move {
            _ = carry(client).await;
            drop(place);
        });
    }
}

async fn carry(mut client: TcpStream) -> io::Result<u64> {
    client.set_nodelay(true)?;
    if let Ok(mut proxy) = UnixStream::connect(PROXY_SOCKET).await {
        return Ok(tokio::io::copy_bidirectional(&mut client, &mut proxy).await?.0);
    }
    client.write_all(SERVER_DOWN).await?;
    client.shutdown().await?;
    // Closing with the request unread would reset the connection and lose the answer.
    tokio::io::copy(&mut client, &mut tokio::io::sink()).await
}
