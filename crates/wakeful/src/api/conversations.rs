//! `/v1/conversations/{id}`: what goes in, and what has been said.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use wakeful_journal::{Body, ConversationId, InputKey, UserId};
use wakeful_store::{StoredMessage, random_id};

use super::request::{Here, Id, Input, Query, page_size};
use super::shapes::{
    Conversation, File, List, Message, NewMessage, NewNotice, Receipt, Role, Status,
};
use super::{App, Problem, Shared, files};

const MAX_ID_CHARS: usize = 128;
const MAX_MESSAGE_BYTES: usize = 2 << 20;
const MAX_NOTICE_BYTES: usize = 100_000;
const MAX_FILES: usize = 20;

type Answer = Result<(StatusCode, Json<Receipt>), Problem>;

/// Says whether the bot is working.
#[utoipa::path(get, path = "/v1/conversations/{id}", operation_id = "show_conversation", params(("id" = String, Path)),
    responses((status = OK, description = "The conversation", body = Conversation), Problem))]
pub async fn show(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
) -> Result<Json<Conversation>, Problem> {
    let found = app.store.conversation(&user, &id).await?;
    Ok(Json(Conversation {
        id: found.id.to_string(),
        bot_id: found.bot.to_string(),
        status: if found.working { Status::Working } else { Status::Asleep },
        background: found.background,
        last_seq: found.message_seq,
    }))
}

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
pub async fn messages(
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

/// Sends the owner's message, which interrupts the bot.
///
/// `/stop`, `/new`, `/model`, `/status` and `/help` are answered by the server.
#[utoipa::path(post, path = "/v1/conversations/{id}/messages", operation_id = "send_message",
    params(("id" = String, Path)), request_body = NewMessage,
    responses(
        (status = ACCEPTED, description = "It is on disk", body = Receipt),
        (status = OK, description = "It was sent before, and nothing changed", body = Receipt),
        Problem
    ))]
pub async fn send(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(conversation): Id<ConversationId>,
    Input(NewMessage { id, text, files }): Input<NewMessage>,
) -> Answer {
    if text.trim().is_empty() && files.is_empty() {
        return Err(Problem::bad_request(
            "The message is empty. Write something, or attach a file.",
        ));
    }
    if text.len() > MAX_MESSAGE_BYTES {
        return Err(Problem::too_large(format!(
            "The text is over the limit of {} MB, so nothing was saved. Attach it as a file.",
            MAX_MESSAGE_BYTES >> 20
        )));
    }
    if files.len() > MAX_FILES {
        return Err(Problem::bad_request(format!(
            "A message may have {MAX_FILES} files. Send the rest in another."
        )));
    }
    let mut attachments = Vec::new();
    for file in files {
        attachments.push(files::attachment(&app, &user, &conversation, &file.into()).await?);
    }
    accept(
        &app,
        &user,
        &conversation,
        InputKey::new("owner", id),
        Body::Message { text, files: attachments },
    )
    .await
}

/// Tells the bot of something, without interrupting it.
///
/// Notices wait until the bot is free, and are batched into one turn. They are not shown as
/// messages, and the bot answers only if it has something to say.
#[utoipa::path(post, path = "/v1/conversations/{id}/notices", operation_id = "send_notice",
    params(("id" = String, Path)), request_body = NewNotice,
    responses(
        (status = ACCEPTED, description = "It is on disk", body = Receipt),
        (status = OK, description = "It was sent before, and nothing changed", body = Receipt),
        Problem
    ))]
pub async fn notify(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(conversation): Id<ConversationId>,
    Input(NewNotice { id, text }): Input<NewNotice>,
) -> Answer {
    if text.trim().is_empty() {
        return Err(Problem::bad_request("The notice is empty. Give it a `text`."));
    }
    if text.len() > MAX_NOTICE_BYTES {
        let limit = MAX_NOTICE_BYTES / 1000;
        return Err(Problem::too_large(format!(
            "The text is over the limit of {limit} KB for a notice. Shorten it."
        )));
    }
    accept(&app, &user, &conversation, InputKey::new("notice", id), Body::Notice { text }).await
}

/// Stops all of the conversation's work, with its commands in the background.
#[utoipa::path(post, path = "/v1/conversations/{id}/stop", operation_id = "stop_conversation", params(("id" = String, Path)),
    responses((status = ACCEPTED, description = "The stop is on disk", body = Receipt), Problem))]
pub async fn stop(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
) -> Answer {
    accept_stop(&app, &user, &id).await
}

pub async fn accept_stop(app: &App, user: &UserId, conversation: &ConversationId) -> Answer {
    accept(app, user, conversation, InputKey::new("stop", random_id()), Body::Stop).await
}

async fn accept(
    app: &App,
    user: &UserId,
    conversation: &ConversationId,
    key: InputKey,
    body: Body,
) -> Answer {
    if !(1..=MAX_ID_CHARS).contains(&key.id.chars().count()) {
        return Err(Problem::bad_request(format!(
            "Choose an `id` of 1 to {MAX_ID_CHARS} characters, such as a UUID."
        )));
    }
    let id = key.id.clone();
    let accepted = app.engine.accept(user, conversation, key, body).await?;
    let status = if accepted.repeat { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, Json(Receipt { id, seq: accepted.message_seq })))
}

impl From<StoredMessage> for Message {
    fn from(message: StoredMessage) -> Self {
        let files = message.files.into_iter().map(|file| File {
            id: file.file.to_string(),
            name: file.name,
            media_type: file.media_type,
            size: file.size,
        });
        Self {
            seq: message.seq,
            id: message.id,
            role: match message.role {
                wakeful_journal::Role::User => Role::User,
                wakeful_journal::Role::Bot => Role::Bot,
                wakeful_journal::Role::System => Role::System,
            },
            text: message.text,
            at: message.at.timestamp().to_string(),
            files: files.collect(),
            reacts_to: message.reacts_to,
        }
    }
}
