//! The way in. An input that has been accepted is on disk, and its conversation is marked as
//! having work in the same transaction.

use wakeful_journal::{Body, ConversationId, FORMAT, Input, Message, Role, UserId};

use crate::sql::json;
use crate::{Error, Result, Store, messages};

/// For each source in each conversation, so that a flood of notices cannot lock the owner out.
pub const MAX_WAITING_INPUTS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accepted {
    /// An input with this key was accepted before, so nothing changed.
    pub repeat: bool,
    /// The number of the message that it became, if it is the owner's.
    pub message_seq: Option<u64>,
}

impl Store {
    pub async fn accept(
        &self,
        user: &UserId,
        conversation: &ConversationId,
        input: Input,
    ) -> Result<Accepted> {
        let (user, conversation) = (user.clone(), conversation.clone());
        let Input { key, at, body } = input;
        let stored_body = json(&body);
        self.write(move |sql| async move {
            // An update that changes nothing is the row lock that both databases have.
            let lock = "UPDATE conversations SET epoch = epoch WHERE user_id = $1 AND id = $2
                        RETURNING input_seq + 1";
            let seq: Option<u64> = sql.value(lock, &[&user, &conversation]).await?;
            let seq = seq.ok_or(Error::NotFound("conversation"))?;

            let earlier = "SELECT message_seq FROM inputs WHERE conversation_id = $1 AND source = $2 AND id = $3";
            if let Some(mut row) = sql.row(earlier, &[&conversation, &key.source, &key.id]).await? {
                return Ok(Accepted { repeat: true, message_seq: row.next()? });
            }
            // Phrased so that SQLite reads the index of waiting inputs, and not the source's
            // whole history.
            let waiting = "SELECT COUNT(*) FILTER (WHERE source = $2) FROM inputs
                           WHERE conversation_id = $1 AND seq > 0 AND body IS NOT NULL";
            if sql.value::<u64>(waiting, &[&conversation, &key.source]).await? >= MAX_WAITING_INPUTS {
                return Err(Error::InboxFull);
            }

            let mut message_seq = None;
            if let Body::Message { text, files } = body {
                let message = Message { files, ..Message::new(Role::User, text) };
                message_seq = Some(messages::append(&sql, &conversation, Some(&key.id), at, &message).await?);
            }
            sql.run(
                "INSERT INTO inputs (conversation_id, user_id, source, id, seq, at, message_seq, format, body)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                &[&conversation, &user, &key.source, &key.id, &seq, &at, &message_seq, &FORMAT, &stored_body],
            )
            .await?;
            sql.run(
                "UPDATE conversations SET input_seq = $2, working = 1, unfinished = 1 WHERE id = $1",
                &[&conversation, &seq],
            )
            .await?;
            Ok(Accepted { repeat: false, message_seq })
        })
        .await
    }
}
