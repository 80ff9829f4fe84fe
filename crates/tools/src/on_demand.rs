//! `find_tools` and `use_tool`, which keep rarely used tools out of every prompt.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use wakeful_engine::{CallContext, Offer, Tool, ToolResult};
use wakeful_journal::{Conduct, Output, ToolSpec};
use wakeful_store::Store;

use crate::{QUICK, answer, skills};

const TOOLS_SHOWN: usize = 5;

pub struct FindTools(pub Store);

#[derive(Deserialize, JsonSchema)]
pub struct Query {
    /// What you want to do, or a name
    query: String,
}

#[async_trait]
impl Tool for FindTools {
    type Arguments = Query;
    const NAME: &'static str = "find_tools";
    const VERSION: u32 = 1;
    const DESCRIPTION: &'static str = include_str!("../prompts/find_tools.md");

    fn conduct(&self) -> Conduct {
        QUICK
    }

    async fn run(&self, call: &CallContext, Query { query }: Query) -> ToolResult {
        // A listed tool that is newer than the window is found only by its name.
        let tools: Vec<_> = call
            .tools()
            .filter(|tool| tool.offer == Offer::OnDemand || query.contains(&tool.spec.name))
            .map(|tool| &tool.spec)
            .collect();
        let texts: Vec<_> = tools
            .iter()
            .map(|spec| format!("{0} {0} {1}", spec.name.replace('_', " "), spec.description))
            .collect();
        let ranked =
            wakeful_search::rank(&query.replace('_', " "), texts.iter().map(String::as_str));
        let line = |ToolSpec { name, description, schema, .. }: &ToolSpec| {
            format!("{name}: {description}\nArguments: {schema}\n\n")
        };
        let found: String =
            ranked.into_iter().take(TOOLS_SHOWN).map(|at| line(tools[at])).collect();
        answer(async {
            let skills = skills::offer(&self.0, call, &query).await?;
            let said = match (found.is_empty(), skills.is_empty()) {
                (true, true) => format!("Nothing fits those words. {}", names(call)),
                (true, false) => skills,
                (false, _) => format!("{found}Call one with `use_tool`.\n\n{skills}"),
            };
            Ok(Output::text(said.trim_end()).into())
        })
        .await
    }
}

/// The turn runs the tool that a call names in this one's place. This runs only if there is none.
pub struct UseTool;

#[derive(Deserialize, JsonSchema)]
pub struct Use {
    name: String,
    #[schemars(extend("type" = "object"))]
    #[allow(dead_code, reason = "the turn reads it, and it is here for the schema")]
    arguments: Option<serde_json::Value>,
}

#[async_trait]
impl Tool for UseTool {
    type Arguments = Use;
    const NAME: &'static str = wakeful_turn::USE_TOOL;
    const VERSION: u32 = 1;
    const DESCRIPTION: &'static str = include_str!("../prompts/use_tool.md");

    fn conduct(&self) -> Conduct {
        QUICK
    }

    async fn run(&self, call: &CallContext, Use { name, .. }: Use) -> ToolResult {
        Output::error(format!("There is no tool `{name:.100}`. {}", names(call))).into()
    }
}

fn names(call: &CallContext) -> String {
    let names: Vec<_> = call
        .tools()
        .filter(|tool| tool.offer == Offer::OnDemand)
        .map(|tool| &*tool.spec.name)
        .collect();
    format!(
        "`find_tools` has these: {}.",
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    )
}
