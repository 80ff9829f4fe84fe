//! `/v1/computer`: the one that the user's bots share.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use wakeful_journal::UserId;

use super::request::Query;
use super::shapes::{Computer, ComputerState};
use super::{Problem, Shared};

/// Says whether the computer is awake.
#[utoipa::path(get, path = "/v1/computer", operation_id = "show_computer",
    responses((status = OK, description = "Its state", body = Computer), Problem))]
pub async fn show(State(app): Shared, Extension(user): Extension<UserId>) -> Json<Computer> {
    let state = match app.computers.state(user.as_str()).await {
        wakeful_computer::State::Asleep => ComputerState::Asleep,
        wakeful_computer::State::Awake => ComputerState::Awake,
    };
    Json(Computer { state })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Sleep {
    /// End whatever is running. Without it, a busy computer answers 409.
    force: Option<bool>,
}

/// Puts the computer to sleep. It wakes again when a tool needs it.
#[utoipa::path(post, path = "/v1/computer/sleep", operation_id = "sleep_computer", params(Sleep),
    responses((status = OK, description = "Its state", body = Computer), Problem))]
pub async fn sleep(
    app: Shared,
    user: Extension<UserId>,
    Query(sleep): Query<Sleep>,
) -> Result<Json<Computer>, Problem> {
    app.computers.sleep(user.as_str(), sleep.force.unwrap_or(false)).await?;
    Ok(show(app, user).await)
}

/// Ends whatever is running and resets the system. The home is kept.
#[utoipa::path(post, path = "/v1/computer/rebuild", operation_id = "rebuild_computer",
    responses((status = OK, description = "Its state", body = Computer), Problem))]
pub async fn rebuild(app: Shared, user: Extension<UserId>) -> Result<Json<Computer>, Problem> {
    app.computers.rebuild(user.as_str()).await?;
    Ok(show(app, user).await)
}
