//! The helpers that work for a bot.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use wakeful_journal::{ConversationId, Ending, UserId};
use wakeful_turn::Kind;

use super::request::{Id, Query};
use super::shapes::{CallSummary, Helper, HelperKind, HelperKinds, HelperState, List, stamp};
use super::{Problem, Shared};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// 50 unless given, and at most 500.
    limit: Option<u64>,
}

/// Lists a bot's helpers and theirs: those that are running, and then the latest.
#[utoipa::path(get, path = "/v1/conversations/{id}/helpers", operation_id = "list_helpers",
    params(("id" = String, Path), Page),
    responses((status = OK, description = "The helpers", body = List<Helper>), Problem))]
pub async fn list(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
    Query(Page { limit }): Query<Page>,
) -> Result<Json<List<Helper>>, Problem> {
    app.store.conversation(&user, &id).await?;
    let helpers = app.store.helpers(&user, &id, limit.unwrap_or(50).clamp(1, 500)).await?;
    Ok(Json(helpers.into_iter().map(Helper::from).collect()))
}

/// Finds a helper. To stop it, stop the conversation with the same id.
#[utoipa::path(get, path = "/v1/helpers/{id}", operation_id = "show_helper", params(("id" = String, Path)),
    responses((status = OK, description = "The helper", body = Helper), Problem))]
pub async fn show(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
) -> Result<Json<Helper>, Problem> {
    Ok(Json(app.store.helper(&user, &id).await?.into()))
}

/// Lists the kinds of helper that a bot can start, and the files of kinds that could not be loaded.
#[utoipa::path(get, path = "/v1/helper-kinds", operation_id = "list_helper_kinds",
    responses((status = OK, description = "The kinds", body = HelperKinds), Problem))]
pub async fn kinds(State(app): Shared) -> Json<HelperKinds> {
    let shape = |Kind { name, description, instructions, model, tools }| HelperKind {
        name,
        description,
        instructions,
        model,
        tools,
    };
    let items = app.engine.setup().kinds.iter().cloned().map(shape).collect();
    Json(HelperKinds { items, problems: app.bad_kinds.clone() })
}

impl From<wakeful_store::Helper> for Helper {
    fn from(helper: wakeful_store::Helper) -> Self {
        Self {
            id: helper.conversation.to_string(),
            parent_id: helper.parent.to_string(),
            number: helper.number,
            kind: helper.kind,
            title: helper.title,
            task: helper.task,
            routine_id: helper.routine.map(|id| id.to_string()),
            state: match helper.ending {
                None => HelperState::Running,
                Some(Ending::Done) => HelperState::Done,
                Some(Ending::Failed) => HelperState::Failed,
                Some(Ending::Stopped) => HelperState::Stopped,
            },
            started_at: stamp(helper.started_at),
            ended_at: helper.ended_at.map(stamp),
            result: helper.result,
            steps: helper.steps,
            cost: helper.cost.dollars(),
            latest_call: helper.latest_call.map(|(tool, summary)| CallSummary { tool, summary }),
        }
    }
}
