//! `shell`: runs a command on the computer.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use wakeful_computer::Job;
use wakeful_engine::{CallContext, Site, Tool, ToolResult};
use wakeful_journal::{Conduct, Recovery};

use crate::site::OnComputer;

pub struct Shell {
    pub site: Arc<OnComputer>,
    pub background_after: Duration,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    command: String,
}

#[async_trait]
impl Tool for Shell {
    type Arguments = Arguments;
    const NAME: &'static str = "shell";
    const VERSION: u32 = 1;
    const DESCRIPTION: &'static str = include_str!("../prompts/shell.md");

    fn conduct(&self) -> Conduct {
        Conduct {
            recovery: Recovery::Reattach,
            timeout: Duration::from_hours(7 * 24),
            background_after: Some(self.background_after),
            exclusive: false,
        }
    }

    fn site(&self) -> Option<Arc<dyn Site>> {
        Some(self.site.clone())
    }

    async fn run(&self, call: &CallContext, Arguments { command }: Arguments) -> ToolResult {
        self.site.run(call, Job::Shell { command }).await
    }
}
