//! The way in. An input that has been accepted is on disk, and its conversation is marked as
//! having work in the same transaction.

use wakeful_journal::{Body, ConversationId, FORMAT, Input, InputKey, Message, Role, Time, UserId};

use crate::messages::{self, Links};
use crate::sql::{Sql, json};
use crate::{Error, Result, Store};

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
        self.write(move |sql| async move {
            // An update that changes nothing is the row lock that both databases have.
            let lock = "UPDATE conversations SET epoch = epoch WHERE user_id = $1 AND id = $2
                        RETURNING parent_id, input_seq + 1, open_cards, (SELECT archived FROM bots WHERE bots.id = bot_id)";
            let mut row = sql.row(lock, &[&user, &conversation]).await?.ok_or(Error::NotFound("conversation"))?;
            let is_helper = row.next::<Option<ConversationId>>()?.is_some();
            let (seq, has_cards, is_archived): (u64, bool, bool) = (row.next()?, row.next()?, row.next()?);

            let earlier = "SELECT message_seq FROM inputs WHERE conversation_id = $1 AND source = $2 AND id = $3";
            if let Some(mut row) = sql.row(earlier, &[&conversation, &key.source, &key.id]).await? {
                return Ok(Accepted { repeat: true, message_seq: row.next()? });
            }
            if (is_archived || is_helper) && !matches!(body, Body::Stop | Body::CallEnded { .. }) {
                return Err(if is_helper { Error::Helper } else { Error::Archived });
            }
            // Phrased so that SQLite reads the index of waiting inputs, and not the source's
            // whole history.
            let waiting = "SELECT COUNT(*) FILTER (WHERE source = $2) FROM inputs
                           WHERE conversation_id = $1 AND seq > 0 AND body IS NOT NULL";
            if sql.value::<u64>(waiting, &[&conversation, &key.source]).await? >= MAX_WAITING_INPUTS {
                return Err(Error::InboxFull);
            }

            let body = if has_cards { as_answer(&sql, &conversation, body).await? } else { body };
            let (stored_body, is_work) = (json(&body), body != Body::Typing);
            let mut message_seq = None;
            if let Some((message, links)) = shown(body) {
                let links = Links { id: Some(key.id.clone()), ..links };
                message_seq = Some(messages::append(&sql, &conversation, at, &message, links).await?);
            }
            sql.run(
                "INSERT INTO inputs (conversation_id, user_id, source, id, seq, at, message_seq, format, body)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                &[&conversation, &user, &key.source, &key.id, &seq, &at, &message_seq, &FORMAT, &stored_body],
            )
            .await?;
            sql.run(
                "UPDATE conversations SET input_seq = $2, working = working | $3, unfinished = 1 WHERE id = $1",
                &[&conversation, &seq, &is_work],
            )
            .await?;
            Ok(Accepted { repeat: false, message_seq })
        })
        .await
    }
}

/// Adds an input of Wakeful's own, which is never refused. The conversation may have gone.
pub(crate) async fn put(
    sql: &Sql,
    conversation: &ConversationId,
    key: &InputKey,
    at: Time,
    body: &Body,
) -> Result<()> {
    let count = "UPDATE conversations SET input_seq = input_seq + 1, working = 1, unfinished = 1 WHERE id = $1
                 RETURNING user_id, input_seq";
    let Some(mut row) = sql.row(count, &[conversation]).await? else { return Ok(()) };
    let (user, seq): (UserId, u64) = (row.next()?, row.next()?);
    sql.run(
        "INSERT INTO inputs (conversation_id, user_id, source, id, seq, at, format, body)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        &[conversation, &user, &key.source, &key.id, &seq, &at, &FORMAT, &json(body)],
    )
    .await
}

/// Where there are no buttons, an answer is typed: as a reply to the card, or as the first thing
/// that the owner says after it, commands aside.
async fn as_answer(sql: &Sql, conversation: &ConversationId, body: Body) -> Result<Body> {
    let Body::Message { text, files, reply_to } = &body else { return Ok(body) };
    let latest = "SELECT seq FROM messages WHERE conversation_id = $1 AND reacts_to IS NULL
                  AND (card <> 'null' OR (role = 'user' AND text NOT LIKE '/%')) ORDER BY seq DESC LIMIT 1";
    let seq = match reply_to {
        Some(quote) => quote.seq,
        None => sql.value::<Option<u64>>(latest, &[conversation]).await?.unwrap_or(0),
    };
    let open = messages::one(sql, conversation, seq)
        .await?
        .filter(|it| it.answer.is_none() && files.is_empty());
    let answer = open.and_then(|message| {
        let text = Some(message.card.as_ref()?.typed_answer(text)?);
        Some(Body::Answer { card: message.quote(), text })
    });
    Ok(answer.unwrap_or(body))
}

/// The message that clients see for an input of the owner's.
fn shown(body: Body) -> Option<(Message, Links)> {
    let said = |text| Message::new(Role::User, text);
    Some(match body {
        Body::Message { text, files, reply_to }
        | Body::Invocation { text, files, reply_to, .. } => {
            (Message { files, ..said(text) }, Links { reply_to, ..Links::default() })
        }
        Body::Answer { card, text } => {
            let links = Links { answers: Some(card.seq), reply_to: Some(card), ..Links::default() };
            (said(text.unwrap_or_else(|| "Dismissed".to_owned())), links)
        }
        Body::Reaction { to, emoji } => (
            Message { reaction: true, ..said(emoji) },
            Links { reacts_to: Some(to.seq), ..Links::default() },
        ),
        _ => return None,
    })
}
