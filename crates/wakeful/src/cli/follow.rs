//! Keeps up with a conversation, through lost signals and restarts of the server.

use futures_util::StreamExt;
use sse_stream::SseStream;
use tokio::sync::mpsc;

use super::client::{Client, Error, RETRY};
use crate::api::shapes::{Conversation, List, Message, Preview};

pub enum Update {
    Message(Box<Message>),
    Preview(String),
    /// Comes after all the messages that were there when this was the state.
    State(Conversation),
    /// The server has gone. A `State` says that it is back.
    Away,
    /// The last update.
    Failed(Error),
}

/// Gives each message after the one numbered `after` once, in order.
pub fn follow(client: &Client, conversation: &str, after: u64) -> mpsc::Receiver<Update> {
    let (updates, receiver) = mpsc::channel(64);
    let mut follower = Follower {
        client: client.clone(),
        conversation: conversation.to_owned(),
        after,
        updates,
        is_away: false,
    };
    tokio::spawn(async move {
        while !follower.updates.is_closed() {
            match follower.listen().await {
                Err(error) if !error.is_passing() => {
                    return follower.tell(Update::Failed(error)).await;
                }
                _ if follower.is_away => {}
                _ => follower.tell(Update::Away).await,
            }
            follower.is_away = true;
            tokio::time::sleep(RETRY).await;
        }
    });
    receiver
}

struct Follower {
    client: Client,
    conversation: String,
    after: u64,
    updates: mpsc::Sender<Update>,
    is_away: bool,
}

impl Follower {
    async fn listen(&mut self) -> Result<(), Error> {
        let request =
            self.client.get(&["events"]).query(&[("conversation_id", &self.conversation)]);
        let mut events =
            SseStream::from_bytes_stream(self.client.send(request).await?.bytes_stream());
        self.catch_up().await?;
        while let Some(Ok(event)) = events.next().await {
            match (event.event.as_deref(), event.data) {
                _ if self.updates.is_closed() => break,
                (Some("changed"), _) => self.catch_up().await?,
                (Some("preview"), Some(data)) => {
                    if let Ok(Preview { text, .. }) = serde_json::from_str(&data) {
                        self.tell(Update::Preview(text)).await;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn catch_up(&mut self) -> Result<(), Error> {
        let client = &self.client;
        let state: Conversation =
            client.json(client.get(&["conversations", &self.conversation])).await?;
        while self.after < state.last_seq {
            let request = client
                .get(&["conversations", &self.conversation, "messages"])
                .query(&[("after", self.after)]);
            let page: List<Message> = client.json(request).await?;
            self.after = page.items.last().map_or(state.last_seq, |last| last.seq);
            for message in page.items {
                self.tell(Update::Message(message.into())).await;
            }
        }
        self.is_away = false;
        self.tell(Update::State(state)).await;
        Ok(())
    }

    async fn tell(&self, update: Update) {
        let _ = self.updates.send(update).await;
    }
}
