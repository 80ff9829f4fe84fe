//! A conversation's context window, and the provider's cache of it.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use wakeful_engine::{Clock, SystemClock};
use wakeful_journal::{ConversationId, Urgency, UserId};

use super::request::Id;
use super::shapes::{Context, HeldMessage, Section, stamp};
use super::{Problem, Shared};

/// Shows how full the context is, its summary, its system text, and the messages that are held back.
#[utoipa::path(get, path = "/v1/conversations/{id}/context", operation_id = "show_context", params(("id" = String, Path)),
    responses((status = OK, description = "The context", body = Context), Problem))]
pub async fn show(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
) -> Result<Json<Context>, Problem> {
    let warm_until = app.store.conversation(&user, &id).await?.warm_until;
    let state = wakeful_turn::State::fold(id.clone(), app.store.window(&id).await?);
    let (setup, frozen) = (app.engine.setup(), state.frozen());
    let identity = frozen.and_then(|frozen| frozen.model.as_ref());
    let model = setup.models.iter().rfind(|model| Some(&model.identity) == identity);
    let sections = frozen.iter().flat_map(|frozen| frozen.system.clone());
    let held = state.work().put_off.iter().map(|(at, message)| HeldMessage {
        text: message.text.clone(),
        at: stamp(*at),
        for_digest: message.urgency == Urgency::Digest,
    });
    Ok(Json(Context {
        tokens: state.size(),
        room: model.map(|model| model.room),
        warm_until: (warm_until > SystemClock.now()).then(|| stamp(warm_until)),
        summary: state.work().summary.clone(),
        prompt_version: setup.prompts.version,
        sections: sections
            .map(|it| Section { name: it.name, hash: it.hash, text: it.text })
            .collect(),
        tools: frozen
            .iter()
            .flat_map(|frozen| &frozen.tools)
            .map(|tool| tool.name.clone())
            .collect(),
        held: held.collect(),
    }))
}

/// Says that the owner has begun to write, which warms the provider's cache if it is cold.
///
/// Call it as often as you like: the cache is warmed at most twice between one turn and the next.
#[utoipa::path(post, path = "/v1/conversations/{id}/typing", operation_id = "send_typing", params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "It is noted"), Problem))]
pub async fn typing(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
) -> Result<StatusCode, Problem> {
    app.engine.typing(&user, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
