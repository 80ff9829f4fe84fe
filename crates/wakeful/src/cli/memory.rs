//! `wakeful memory`.

use anyhow::{Result, ensure};
use reqwest::Method;

use super::client::Client;
use super::{agrees, say, say_all, say_json, word};
use crate::api::shapes::{Bot, List, Memory, MemoryChange, MemoryKind, MemoryState, NewMemory};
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
    /// List memories, newest first
    List {
        /// Only the profile and this bot's own
        #[arg(long, short)]
        bot: Option<String>,
        #[arg(long, short, ignore_case = true)]
        kind: Option<MemoryKind>,
        /// Only those with these words, best first
        #[arg(long, short, value_name = "WORDS")]
        search: Option<String>,
        /// Also those that were replaced or forgotten
        #[arg(long)]
        all: bool,
    },
    /// Save a memory
    Add {
        text: String,
        #[arg(long, short, ignore_case = true, default_value = "profile")]
        kind: MemoryKind,
        /// Whose event or note it is
        #[arg(long, short)]
        bot: Option<String>,
        /// From 1 to 10
        #[arg(long, short)]
        importance: Option<u8>,
        /// A memory that then no longer holds
        #[arg(long, value_name = "ID")]
        replaces: Option<String>,
    },
    /// Change a memory
    Edit {
        id: String,
        #[arg(required_unless_present = "importance")]
        text: Option<String>,
        /// From 1 to 10
        #[arg(long, short)]
        importance: Option<u8>,
    },
    /// Erase a memory, and its words wherever they stand in the history
    #[command(visible_alias = "erase")]
    Remove {
        id: String,
        /// Also erase your message that it came from
        #[arg(long)]
        source: bool,
        /// Do not ask first. Without a terminal it never asks
        #[arg(long, short)]
        yes: bool,
    },
    /// Print every memory as JSON
    Export,
}

pub async fn run(home: &Home, Arguments { command, json }: Arguments) -> Result<()> {
    let client = Client::find(home)?;
    let request = match command {
        Command::List { bot, kind, search, all } => {
            let (bot, kind) = (client.bot_id(bot).await?, kind.as_ref().map(word));
            let query = [
                ("bot_id", bot.as_deref()),
                ("kind", kind.as_deref()),
                ("q", search.as_deref()),
                ("all", all.then_some("true")),
            ];
            let (memories, bots) = (client.all(&["memories"], &query).await?, client.bots().await?);
            let none = "There are no such memories. Tell a bot what to remember, or use `wakeful memory add`.";
            return Ok(say_all(memories, json, none, |memory| line(memory, &bots))?);
        }
        Command::Export => {
            let all: List<Memory> = client.json(client.get(&["memories", "export"])).await?;
            return Ok(say_json(&all)?);
        }
        Command::Remove { id, source, yes } => {
            ensure!(
                yes || agrees("Erase it, and its words from the history? This cannot be undone.")?,
                "Nothing was erased."
            );
            client
                .send(
                    client.request(Method::DELETE, &["memories", &id]).query(&[("source", source)]),
                )
                .await?;
            return Ok(if json {
                say_json(&serde_json::json!({ "id": id }))
            } else {
                say("Erased.")
            }?);
        }
        Command::Add { text, kind, bot, importance, replaces } => {
            let bot_id = client.bot_id(bot).await?;
            client.post(&["memories"]).json(&NewMemory {
                text,
                kind: Some(kind),
                bot_id,
                importance,
                replaces,
            })
        }
        Command::Edit { id, text, importance } => client
            .request(Method::PATCH, &["memories", &id])
            .json(&MemoryChange { text, importance }),
    };
    let memory: Memory = client.json(request).await?;
    Ok(if json { say_json(&memory) } else { say(format!("Saved as {}.", memory.id)) }?)
}

fn line(memory: &Memory, bots: &[Bot]) -> String {
    let bot = bots.iter().find(|bot| Some(&bot.id) == memory.bot_id.as_ref());
    let whose = bot.map_or(String::new(), |bot| format!("{}: ", bot.name));
    let state = if memory.state == MemoryState::Current {
        String::new()
    } else {
        format!(" ({})", word(&memory.state))
    };
    format!(
        "{}  {:.10}  {:7}  {whose}{}{state}",
        memory.id,
        memory.at,
        word(&memory.kind),
        memory.text
    )
}
