//! `wakeful helper`.

use anyhow::Result;
use wakeful_journal::Money;

use super::client::Client;
use super::{local, remark, say, say_all, say_json, word};
use crate::api::shapes::{Helper, HelperKinds, HelperState};
use crate::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List a bot's helpers: those that are running, and then the latest
    List {
        /// The bot's name or id
        bot: String,
    },
    /// Show a helper's task and result. `wakeful timeline ID` shows its steps
    Show { id: String },
    /// Stop a helper, with its commands and its own helpers
    Stop { id: String },
    /// List the kinds of helper. Each Markdown file in the home's `helpers` adds one
    Kinds,
}

pub async fn run(home: &Home, Arguments { command, json }: Arguments) -> Result<()> {
    let client = Client::find(home)?;
    let (id, stop) = match command {
        Command::List { bot } => {
            let helpers = client
                .all(&["conversations", &client.bot(&bot).await?.conversation_id, "helpers"], &[])
                .await?;
            return Ok(say_all(helpers, json, "It has started no helper.", line)?);
        }
        Command::Kinds => return kinds(&client, json).await,
        Command::Show { id } => (id, false),
        Command::Stop { id } => (id, true),
    };
    let helper: Helper = client.json(client.get(&["helpers", &id])).await?;
    let words = match helper.state {
        HelperState::Running if stop => {
            client.send(client.post(&["conversations", &id, "stop"])).await?;
            format!("Stopped “{}”.", helper.title)
        }
        _ if stop => "It has already ended.".to_owned(),
        _ => format!(
            "{}\n\nTask:\n{}\n\nResult:\n{}",
            line(&helper),
            helper.task,
            helper.result.as_deref().unwrap_or("None yet.")
        ),
    };
    Ok(if json { say_json(&helper) } else { say(words) }?)
}

async fn kinds(client: &Client, json: bool) -> Result<()> {
    let kinds: HelperKinds = client.json(client.get(&["helper-kinds"])).await?;
    if json {
        return Ok(say_json(&kinds)?);
    }
    kinds
        .items
        .iter()
        .try_for_each(|kind| say(format!("{:12}  {}", kind.name, kind.description)))?;
    kinds.problems.iter().for_each(remark);
    Ok(())
}

fn line(helper: &Helper) -> String {
    let Helper { id, kind, title, steps, .. } = helper;
    let (at, state, cost) =
        (local(&helper.started_at), word(&helper.state), Money::from_dollars(helper.cost));
    format!("{id}  {at}  {state:7}  {title} ({kind}, {steps} steps, {cost})")
}
