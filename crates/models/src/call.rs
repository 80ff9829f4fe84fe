//! One attempt: sends a prompt, and reads the stream while it makes progress.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, Response};
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout, timeout_at};
use wakeful_journal::Fault;
use wakeful_turn::model::{Completion, ImageData, Prompt};

use crate::http::Endpoint;
use crate::model::Model;
use crate::wire::{self, OnFragment, Reply, Step};
use crate::{Api, Provider, fault};

/// Each token comes in its own envelope, so the longest real replies take about 40 MB.
const MAX_STREAM_BYTES: usize = 64 << 20;
const MAX_PIECES: usize = 1_000;
/// How long to wait for a finished stream to close, which lets its connection be used again.
const LINGER: Duration = Duration::from_millis(20);

pub(crate) async fn complete(
    model: &Model,
    prompt: &Prompt,
    images: &ImageData,
    on_fragment: OnFragment<'_>,
) -> Result<Completion, Fault> {
    let endpoint = model.endpoint().await?;
    let format = wire::format(model.api);
    let mut request = endpoint
        .request(Method::POST, model.api, format.route)?
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, "text/event-stream")
        .body((format.render)(&wire::Request { model, prompt, images }).to_bytes());
    if model.provider == Some(Provider::Xai) {
        request = request.header("x-grok-conv-id", prompt.conversation.as_str());
    }

    let deadline = Instant::now() + model.first_token_timeout;
    let response = timeout_at(deadline, request.send())
        .await
        .map_err(|_| stalled(&endpoint, model.first_token_timeout))?
        .map_err(|error| fault::unreachable(&endpoint, error))?;
    if !is_stream(&response) {
        return Err(fault::of_response(&endpoint, response).await);
    }
    let mut completion = read(model, &endpoint, response, deadline, on_fragment).await?;
    // Other servers may mean another unit by `cost`.
    completion.cost = completion.cost.filter(|_| model.provider == Some(Provider::Openrouter));
    Ok(completion)
}

/// Lenient, because some servers label their streams as plain text or not at all.
fn is_stream(response: &Response) -> bool {
    let label = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let document = |label: &str| label.contains("/json") || label.contains("/html");
    response.status().is_success() && !label.is_some_and(document)
}

async fn read(
    model: &Model,
    endpoint: &Endpoint,
    response: Response,
    mut deadline: Instant,
    on_fragment: OnFragment<'_>,
) -> Result<Completion, Fault> {
    let broken = |what: &str| fault::busy(format!("{} {what}.", endpoint.host()));
    let mut received = 0;
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| std::io::Error::other(fault::cause(error)))?;
        received += chunk.len();
        match received > MAX_STREAM_BYTES {
            true => Err(std::io::Error::other("it is over the limit of 64 MB")),
            false => Ok(chunk),
        }
    });
    let mut events = std::pin::pin!(SseByteStream::new(bytes));
    let mut reply = Reply::new(on_fragment);
    let mut patience = model.first_token_timeout;
    let take = wire::format(model.api).take;

    while let Some(event) =
        timeout_at(deadline, events.next()).await.map_err(|_| stalled(endpoint, patience))?
    {
        let event = event.map_err(|error| broken(&format!("sent a broken reply: {error}")))?;
        let step = match event.data.as_deref().map(str::trim) {
            None | Some("") => Step::Idle,
            Some("[DONE]") if matches!(model.api, Api::OpenaiChat | Api::Local) => Step::Done,
            // Gateways add it to the other formats too, even after a reply that broke off.
            Some("[DONE]") => break,
            Some(data) => match serde_json::from_str(data) {
                Ok(value) => take(&mut reply, &value),
                Err(_) if matches!(event.event.as_deref(), Some("ping" | "keepalive")) => {
                    Step::Idle
                }
                Err(_) => return Err(broken("sent a reply that is not JSON")),
            },
        };
        match step {
            _ if reply.len() > MAX_PIECES => {
                return Err(broken("sent a reply of over 1,000 parts"));
            }
            // A flood of keep-alives is always ready, and so would never time out.
            Step::Idle if Instant::now() >= deadline => return Err(stalled(endpoint, patience)),
            Step::Idle => {}
            Step::Progress => {
                patience = model.stall_timeout;
                deadline = Instant::now() + patience;
            }
            Step::Failed(error) => return Err(fault::of_event(endpoint, &error)),
            Step::Done => {
                _ = timeout(LINGER, events.count()).await;
                return Ok(reply.into_completion());
            }
        }
    }
    match reply.finish {
        Some(_) => Ok(reply.into_completion()),
        None => Err(broken("ended its reply before it was complete")),
    }
}

fn stalled(endpoint: &Endpoint, patience: Duration) -> Fault {
    fault::busy(format!(
        "{} made no progress for {patience:?}. If it is only slow, raise `stall_timeout`.",
        endpoint.host()
    ))
}
