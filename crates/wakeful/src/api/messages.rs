//! What has been said in a conversation.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use wakeful_journal::{ConversationId, UserId};
use wakeful_store::StoredMessage;

use super::request::{Here, Id, Query, page_size};
use super::shapes::{Card, Field, FieldKind, File, List, Message, Quote, Reaction, Role, stamp};
use super::{Problem, Shared};

const MAX_QUERY_CHARS: usize = 500;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// Start after the message with this number.
    after: Option<u64>,
    /// At most 1,000. A page of very long messages has fewer.
    limit: Option<u64>,
}

/// Lists messages, oldest first.
#[utoipa::path(get, path = "/v1/conversations/{id}/messages", operation_id = "list_messages",
    params(("id" = String, Path), Page),
    responses((status = OK, description = "The messages", body = List<Message>), Problem))]
pub async fn list(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
    here: Here,
    Query(page): Query<Page>,
) -> Result<Json<List<Message>>, Problem> {
    let latest = app.store.conversation(&user, &id).await?.message_seq;
    let limit = page_size(page.limit);
    let messages = app.store.messages(&user, &id, page.after.unwrap_or(0), limit).await?;
    let last = messages.last().map(|last| last.seq).filter(|last| *last < latest);
    let next = last.and_then(|last| here.with_query(&last.to_string(), limit));
    Ok(Json(List { items: messages.into_iter().map(Message::from).collect(), next }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// Words, or parts of words, that a message must all have.
    q: String,
    /// 20 unless given, and at most 100.
    limit: Option<u64>,
}

/// Finds messages. Those with the whole phrase come first, and then the newest.
#[utoipa::path(get, path = "/v1/conversations/{id}/search", operation_id = "search_messages",
    params(("id" = String, Path), Search),
    responses((status = OK, description = "The messages", body = List<Message>), Problem))]
pub async fn search(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
    Query(Search { q, limit }): Query<Search>,
) -> Result<Json<List<Message>>, Problem> {
    if !(1..=MAX_QUERY_CHARS).contains(&q.trim().chars().count()) {
        return Err(Problem::bad_request(format!("Search for 1 to {MAX_QUERY_CHARS} characters.")));
    }
    app.store.conversation(&user, &id).await?;
    let limit = limit.unwrap_or(20).clamp(1, 100);
    let search = wakeful_store::Search { words: q, from: None, to: None, limit };
    let found = app.store.search(&user, &id, search).await?;
    Ok(Json(found.into_iter().map(Message::from).collect()))
}

impl From<StoredMessage> for Message {
    fn from(message: StoredMessage) -> Self {
        let files = message.files.into_iter().map(|file| File {
            id: file.file.to_string(),
            name: file.name,
            media_type: file.media_type,
            size: file.size,
        });
        let reactions = [(Role::User, message.owner_emoji), (Role::Bot, message.bot_emoji)];
        let reactions = reactions.into_iter().filter(|(_, emoji)| !emoji.is_empty());
        let card = message.card.map(|card| Card {
            question: card.question,
            choices: card.choices,
            fields: card.fields.into_iter().map(Field::from).collect(),
            answer: message.answer,
        });
        Self {
            seq: message.seq,
            id: message.id,
            role: message.role.into(),
            text: message.text,
            at: stamp(message.at),
            files: files.collect(),
            reacts_to: message.reacts_to,
            reactions: reactions.map(|(role, emoji)| Reaction { role, emoji }).collect(),
            reply_to: message.reply_to.map(|it| Quote {
                seq: it.seq,
                role: it.role.into(),
                text: it.text,
            }),
            card,
            answers: message.answers,
        }
    }
}

impl From<wakeful_journal::Role> for Role {
    fn from(role: wakeful_journal::Role) -> Self {
        match role {
            wakeful_journal::Role::User => Self::User,
            wakeful_journal::Role::Bot => Self::Bot,
            wakeful_journal::Role::System => Self::System,
        }
    }
}

impl From<wakeful_journal::Field> for Field {
    fn from(field: wakeful_journal::Field) -> Self {
        let kind = match field.kind {
            wakeful_journal::FieldKind::Text => FieldKind::Text,
            wakeful_journal::FieldKind::Number => FieldKind::Number,
            wakeful_journal::FieldKind::Date => FieldKind::Date,
            wakeful_journal::FieldKind::Checkbox => FieldKind::Checkbox,
            wakeful_journal::FieldKind::Select => FieldKind::Select,
        };
        Self { label: field.label, kind, options: field.options, required: field.required }
    }
}
