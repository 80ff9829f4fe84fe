//! Answers the server, and decides when the computer falls asleep.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinSet, spawn_blocking, spawn_local};
use tokio::time::sleep;

use crate::calls::Calls;
use crate::processes::Children;
use crate::protocol::{self, Hello, MAX_PUT_BYTES, MAX_REQUEST_BYTES, Reply, Request, VERSION};
use crate::{list, output, read, relay, write};

/// How long a guest with no work waits for a server to come back.
const WAIT_FOR_SERVER: Duration = Duration::from_secs(5);

/// A request about the guest's own life, which only the main loop can answer.
enum Wish {
    Attend(UnixStream, Duration),
    Sleep(UnixStream),
}

pub async fn serve(listener: std::os::unix::net::UnixListener) -> io::Result<()> {
    let listener = UnixListener::from_std(listener)?;
    let random = || getrandom::u64().map_err(|error| io::Error::other(error.to_string()));
    let generation = format!("{:016x}{:016x}", random()?, random()?);
    let mut child_ended = signal(SignalKind::child())?;
    let children = Rc::new(Children::default());
    let calls = Rc::new(Calls::new(Rc::clone(&children)));
    spawn_local(relay::serve(relay::listen().await?));
    spawn_blocking(output::prune_old);

    let mut connections = JoinSet::new();
    let mut server: Option<(UnixStream, Duration)> = None;
    // Whatever happens starts the wait for sleep afresh.
    loop {
        let working = children.reap() || calls.any_held() || !connections.is_empty();
        let idle = server.as_ref().map_or(WAIT_FOR_SERVER, |(_, idle)| *idle);
        let idle = idle.max(calls.expected_for());
        tokio::select! {
            biased;
            Some(ended) = connections.join_next() => match ended {
                Ok(Ok(Some(Wish::Attend(mut stream, idle)))) => {
                    _ = protocol::send(&mut stream, &Reply::Done).await;
                    server = Some((stream, idle));
                }
                Ok(Ok(Some(Wish::Sleep(mut stream)))) => {
                    let busy = children.reap()
                        || calls.any_held()
                        || !calls.expected_for().is_zero()
                        || !connections.is_empty();
                    let reply = if busy { Reply::Busy } else { Reply::Done };
                    _ = protocol::send(&mut stream, &reply).await;
                    if !busy {
                        return Ok(());
                    }
                }
                _ => {}
            },
            _ = child_ended.recv() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    connections.spawn_local(answer(stream, generation.clone(), Rc::clone(&calls)));
                }
                // Out of descriptors, most likely. Running commands must not die of it.
                Err(_) => sleep(Duration::from_millis(50)).await,
            },
            Some(_) = async { Some(server.as_mut()?.0.read_u8().await) } => server = None,
            () = sleep(idle), if !working => return Ok(()),
        }
    }
}

async fn answer(
    mut stream: UnixStream,
    generation: String,
    calls: Rc<Calls>,
) -> io::Result<Option<Wish>> {
    protocol::send(&mut stream, &Hello { version: VERSION, generation }).await?;
    let reply = match protocol::receive(&mut stream, MAX_REQUEST_BYTES).await? {
        Request::Attend { idle } => return Ok(Some(Wish::Attend(stream, idle))),
        Request::Sleep => return Ok(Some(Wish::Sleep(stream))),
        Request::Expect { id } => calls.expect(id).map_or_else(Reply::Refused, |()| Reply::Done),
        Request::Run { id, job } => tokio::select! {
            biased;
            outcome = calls.run(id, job) => Reply::Ended(outcome),
            // The server has stopped waiting. The call goes on.
            _ = stream.read_u8() => return Ok(None),
        },
        Request::Stop { id } => Reply::Ended(calls.stop(id).await),
        Request::Release { id } => {
            calls.release(id).await;
            Reply::Done
        }
        Request::Read { path, offset, limit } => {
            let reading = spawn_blocking(move || read::show(&path, offset, limit)).await?;
            reading.map_or_else(Reply::Refused, Reply::Read)
        }
        Request::Fetch { path, max_bytes } => {
            match spawn_blocking(move || read::whole(&path, max_bytes)).await? {
                Ok(bytes) => return send_file(stream, &bytes).await.map(|()| None),
                Err(why) => Reply::Refused(why),
            }
        }
        Request::List { path } => match spawn_blocking(move || list::list(&path)).await? {
            Ok(listing) => {
                return send_file(stream, &serde_json::to_vec(&listing)?).await.map(|()| None);
            }
            Err(why) => Reply::Refused(why),
        },
        Request::Put { path, replace } => {
            let bytes = protocol::receive_frame(&mut stream, MAX_PUT_BYTES).await?;
            let put = write::in_turn(move || write::put(&path, &bytes, replace)).await?;
            put.unwrap_or_else(Reply::Refused)
        }
    };
    protocol::send(&mut stream, &reply).await.map(|()| None)
}

async fn send_file(mut stream: UnixStream, bytes: &[u8]) -> io::Result<()> {
    protocol::send(&mut stream, &Reply::File).await?;
    protocol::send_frame(&mut stream, bytes).await
}
