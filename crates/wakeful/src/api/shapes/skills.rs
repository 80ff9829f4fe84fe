//! Skills.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Author;

/// A skill as one change left it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// From 1. Each change adds one, be it a removal or an undo.
    pub version: u64,
    /// Only the owner can call it up, with `/name`.
    pub manual: bool,
    pub removed: bool,
    #[schema(format = DateTime)]
    pub at: String,
    pub author: Author,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bot_id: Option<String>,
    /// What changed and why, or empty.
    pub note: String,
    /// The version that this one brought back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restores: Option<u64>,
    /// The version that undoing this one brings back. With none, an undo removes the skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo_to: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WholeSkill {
    #[serde(flatten)]
    pub skill: Skill,
    /// Its `SKILL.md`.
    pub text: String,
    /// The part of that after the front matter.
    pub instructions: String,
    /// Its other files, by path.
    pub files: Vec<SkillFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SkillFile {
    pub path: String,
    pub size: u64,
    pub executable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSkill {
    /// Its `SKILL.md`, of up to 1 MB.
    pub text: String,
    /// Used if the text has no `name`.
    pub name: Option<String>,
    /// All of its other files: up to 2,000, and 30 MB together. If this is left out, it keeps those that it has.
    pub files: Option<Vec<NewSkillFile>>,
    /// What changed and why, for its history.
    pub note: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSkillFile {
    /// From the skill's folder, such as `scripts/run.py`.
    pub path: String,
    /// Its bytes.
    pub base64: String,
    /// A file that starts with `#!/` always is.
    pub executable: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillRestoration {
    pub version: u64,
}
