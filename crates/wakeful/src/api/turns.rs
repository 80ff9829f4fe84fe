//! What a bot is doing: its turns, and each one's steps, read from the journal.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use wakeful_journal::{ConversationId, UserId};
use wakeful_store::TurnSummary;

use super::request::{Id, Query};
use super::shapes::{CallSummary, Exit, List, Timeline, Turn, stamp};
use super::{Problem, Shared, timeline};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Range {
    /// The least `after_seq`.
    after: Option<u64>,
    /// One more than the greatest `after_seq`.
    before: Option<u64>,
}

/// Lists the latest 1,000 turns in a range of messages, oldest first.
#[utoipa::path(get, path = "/v1/conversations/{id}/turns", operation_id = "list_turns", params(("id" = String, Path), Range),
    responses((status = OK, description = "The turns", body = List<Turn>), Problem))]
pub async fn list(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
    Query(range): Query<Range>,
) -> Result<Json<List<Turn>>, Problem> {
    app.store.conversation(&user, &id).await?;
    let turns = app
        .store
        .turns(&user, &id, range.after.unwrap_or(0), range.before.unwrap_or(u64::MAX))
        .await?;
    Ok(Json(turns.into_iter().map(Turn::from).collect()))
}

/// Gives each step of a turn.
#[utoipa::path(get, path = "/v1/conversations/{id}/turns/{turn}", operation_id = "show_turn",
    params(("id" = String, Path), ("turn" = u64, Path)),
    responses((status = OK, description = "The timeline", body = Timeline), Problem))]
pub async fn show(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    path: Result<Path<(ConversationId, u64)>, axum::extract::rejection::PathRejection>,
) -> Result<Json<Timeline>, Problem> {
    let Path((id, turn)) = path.map_err(|_| wakeful_store::Error::NotFound("turn"))?;
    let (turn, entries) = app.store.turn(&user, &id, turn).await?;
    Ok(Json(Timeline { turn: turn.into(), steps: timeline::steps(entries) }))
}

impl From<TurnSummary> for Turn {
    fn from(turn: TurnSummary) -> Self {
        use wakeful_journal::Exit as Stored;
        let exit = |exit| match exit {
            Stored::Done => Exit::Done,
            Stored::Interrupted => Exit::Interrupted,
            Stored::Stopped => Exit::Stopped,
            Stored::OutOfSteps => Exit::OutOfSteps,
            Stored::OutOfTime => Exit::OutOfTime,
            Stored::OutOfTokens => Exit::OutOfTokens,
            Stored::Repeating => Exit::Repeating,
            Stored::Refused => Exit::Refused,
            Stored::Failed => Exit::Failed,
        };
        Self {
            id: turn.seq,
            after_seq: turn.after_seq,
            started_at: stamp(turn.started_at),
            ended_at: turn.exit.map(|_| stamp(turn.active_at)),
            exit: turn.exit.map(exit),
            steps: turn.steps,
            calls: turn.calls,
            latest_call: turn.latest_call.map(|(tool, summary)| CallSummary { tool, summary }),
            cost: turn.cost.dollars(),
            cache_misses: turn.cache_misses,
        }
    }
}
