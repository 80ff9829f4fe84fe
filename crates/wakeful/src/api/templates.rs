//! Starting points for new bots.

use axum::Json;

use super::Problem;
use super::shapes::{List, Template};

macro_rules! template {
    ($id:literal, $name:literal, $avatar:literal, $summary:literal) => {
        Template {
            id: $id.to_owned(),
            name: $name.to_owned(),
            avatar: $avatar.to_owned(),
            summary: $summary.to_owned(),
            instructions: include_str!(concat!("../../templates/", $id, ".md")).trim().to_owned(),
        }
    };
}

/// Lists starting points for new bots. The first is a general assistant.
#[utoipa::path(get, path = "/v1/templates", operation_id = "list_templates",
    responses((status = OK, description = "The templates", body = List<Template>), Problem))]
pub async fn list() -> Json<List<Template>> {
    Json(List::from_iter([
        template!("assistant", "Assistant", "🦉", "Takes on whatever you ask."),
        template!(
            "inbox",
            "Inbox manager",
            "📬",
            "Sorts the mail that you give it, and drafts replies."
        ),
        template!("researcher", "Researcher", "🔭", "Digs into a question, and cites its sources."),
        template!("coder", "Coder", "🛠️", "Writes, runs and tests code on its computer."),
        template!("analyst", "Analyst", "📊", "Turns files of data into findings and charts."),
        template!("writer", "Writer", "🖋️", "Drafts and edits in your voice."),
    ]))
}
