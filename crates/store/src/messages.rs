//! What clients see of a conversation.

use wakeful_journal::{Attachment, BotId, ConversationId, Message, Role, Time, UserId};

use crate::sql::{Row, Sql, json};
use crate::{Error, Result, Store};

/// A page ends early once the texts in it are this long.
const PAGE_BYTES: u64 = 8_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    pub id: ConversationId,
    pub bot: BotId,
    pub working: bool,
    /// How many of its commands are running in the background.
    pub background: u64,
    /// The number of its latest message.
    pub message_seq: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredMessage {
    pub seq: u64,
    pub id: String,
    pub at: Time,
    pub role: Role,
    /// The id of the message that this one, an emoji, reacts to.
    pub reacts_to: Option<String>,
    pub files: Vec<Attachment>,
    pub text: String,
}

impl Store {
    pub async fn conversation(&self, user: &UserId, id: &ConversationId) -> Result<Conversation> {
        let (user, id) = (user.clone(), id.clone());
        self.read(move |sql| async move {
            let select = "SELECT bot_id, working, background, message_seq FROM conversations
                          WHERE user_id = $1 AND id = $2";
            let mut row =
                sql.row(select, &[&user, &id]).await?.ok_or(Error::NotFound("conversation"))?;
            let (bot, working, background, message_seq) =
                (row.next()?, row.next()?, row.next()?, row.next()?);
            Ok(Conversation { id, bot, working, background, message_seq })
        })
        .await
    }

    /// Up to `limit` messages after the one numbered `after`, oldest first.
    pub async fn messages(
        &self,
        user: &UserId,
        id: &ConversationId,
        after: u64,
        limit: u64,
    ) -> Result<Vec<StoredMessage>> {
        let (user, id) = (user.clone(), id.clone());
        self.read(move |sql| async move {
            sql.all(
                "SELECT seq, id, at, role, reacts_to, files, text FROM messages
                 WHERE user_id = $1 AND conversation_id = $2 AND seq > $3 AND seq <= (
                     SELECT MAX(seq) FROM (
                         SELECT seq, SUM(size) OVER (ORDER BY seq) - size AS before FROM (
                             SELECT seq, octet_length(text) AS size FROM messages
                             WHERE conversation_id = $2 AND seq > $3 ORDER BY seq LIMIT $4
                         ) AS sizes
                     ) AS sums WHERE before < $5)
                 ORDER BY seq",
                &[&user, &id, &after, &limit, &PAGE_BYTES],
                read_message,
            )
            .await
        })
        .await
    }
}

/// Adds a message under the conversation's next number, and returns that number. Without an `id`
/// of its sender's, it gets one of Wakeful's.
pub(crate) async fn append(
    sql: &Sql,
    conversation: &ConversationId,
    id: Option<&str>,
    at: Time,
    message: &Message,
) -> Result<u64> {
    let next = "UPDATE conversations
                SET message_seq = message_seq + 1, reacts_to = COALESCE($2, reacts_to)
                WHERE id = $1 RETURNING message_seq, user_id, reacts_to";
    let from_owner = id.filter(|_| message.role == Role::User);
    let row = sql.row(next, &[conversation, &from_owner]).await?;
    let mut row = row.ok_or(Error::NotFound("conversation"))?;
    let (seq, user): (u64, UserId) = (row.next()?, row.next()?);
    let reacts_to = row.next::<Option<String>>()?.filter(|_| message.reaction);
    let id = id.map_or_else(|| format!("{conversation}_{seq}"), str::to_owned);
    sql.run(
        "INSERT INTO messages (conversation_id, user_id, seq, id, at, role, reacts_to, files, text)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        &[
            conversation,
            &user,
            &seq,
            &id,
            &at,
            &name(message.role),
            &reacts_to,
            &json(&message.files),
            &message.text,
        ],
    )
    .await?;
    Ok(seq)
}

fn name(role: Role) -> &'static str {
    match role {
        Role::User => "user",
        Role::Bot => "bot",
        Role::System => "system",
    }
}

fn read_message(row: &mut Row) -> Result<StoredMessage> {
    let (seq, id, at, role): (_, _, _, String) =
        (row.next()?, row.next()?, row.next()?, row.next()?);
    let role = [Role::User, Role::Bot, Role::System]
        .into_iter()
        .find(|known| name(*known) == role)
        .ok_or_else(|| Error::Unreadable(format!("`{role}` is not a role")))?;
    Ok(StoredMessage {
        seq,
        id,
        at,
        role,
        reacts_to: row.next()?,
        files: row.json()?,
        text: row.next()?,
    })
}
