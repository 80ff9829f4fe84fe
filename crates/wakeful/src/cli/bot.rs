//! `wakeful bot`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use reqwest::Method;

use super::client::Client;
use super::{say, say_json};
use crate::api::shapes::{Bot, BotChange, List, NewBot};
use crate::home::{self, Home};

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
    /// List the bots
    List,
    /// Make a bot
    Add {
        /// What you will call it
        name: String,
        #[command(flatten)]
        traits: Traits,
    },
    /// Show a bot's model and instructions
    Show {
        /// The bot's name or id
        bot: String,
    },
    /// Change a bot's name, instructions or model
    Edit {
        /// The bot's name or id
        bot: String,
        /// Its new name
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        traits: Traits,
    },
    /// Stop all of a bot's work
    Stop {
        /// The bot's name or id
        bot: String,
    },
    /// Remove a bot with its messages and attachments. Its files on the computer stay
    Remove {
        /// The bot's name or id
        bot: String,
        /// Do not ask first. Without a terminal it never asks
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct Traits {
    /// What the bot is for, and how it should work
    #[arg(long, short, allow_hyphen_values = true)]
    instructions: Option<String>,
    /// Read the instructions from a file
    #[arg(long, value_name = "PATH", conflicts_with = "instructions")]
    instructions_file: Option<PathBuf>,
    /// The NAME of a [models.NAME] table in the settings
    #[arg(long, short)]
    model: Option<String>,
}

impl Traits {
    fn instructions(&self) -> Result<Option<String>> {
        let read = |path: &PathBuf| {
            home::read_text(path).with_context(|| format!("Cannot read {}", path.display()))
        };
        Ok(self
            .instructions_file
            .as_ref()
            .map(read)
            .transpose()?
            .or_else(|| self.instructions.clone()))
    }
}

pub async fn run(home: &Home, Arguments { command, json }: Arguments) -> Result<()> {
    let client = Client::find(home)?;
    let (bot, words) = match command {
        Command::List => return list(client.bots().await?, json),
        Command::Add { name, traits } => {
            let new = NewBot { name, instructions: traits.instructions()?, model: traits.model };
            let bot: Bot = client.json(client.post(&["bots"]).json(&new)).await?;
            let words = format!("Added {0}. Text it with `wakeful chat {0:?}`.", bot.name);
            (bot, words)
        }
        Command::Show { bot } => {
            let bot = client.bot(&bot).await?;
            let Bot { name, id, conversation_id, model, instructions, .. } = &bot;
            let words = format!(
                "{name} ({id})\nConversation: {conversation_id}\nModel: {model}\n\n{instructions}"
            );
            (bot, words.trim_end().to_owned())
        }
        Command::Edit { bot, name, traits } => {
            let change =
                BotChange { name, instructions: traits.instructions()?, model: traits.model };
            let is_something =
                change.name.is_some() || change.instructions.is_some() || change.model.is_some();
            ensure!(is_something, "Say what to change, with --name, --instructions or --model.");
            let request = client.request(Method::PATCH, &["bots", &client.bot(&bot).await?.id]);
            let bot: Bot = client.json(request.json(&change)).await?;
            let words = format!("Changed {}.", bot.name);
            (bot, words)
        }
        Command::Stop { bot } => {
            let bot = client.bot(&bot).await?;
            client.send(client.post(&["conversations", &bot.conversation_id, "stop"])).await?;
            let words = format!("Stopped {}.", bot.name);
            (bot, words)
        }
        Command::Remove { bot, yes } => {
            let bot = client.bot(&bot).await?;
            ensure!(
                yes || agrees(&format!("Remove {} and all of its messages?", bot.name))?,
                "Nothing was removed."
            );
            client.send(client.request(Method::DELETE, &["bots", &bot.id])).await?;
            let words = format!("Removed {}.", bot.name);
            (bot, words)
        }
    };
    Ok(if json { say_json(&bot) } else { say(words) }?)
}

fn list(bots: Vec<Bot>, json: bool) -> Result<()> {
    if json {
        return Ok(say_json(&List { items: bots, next: None })?);
    }
    if bots.is_empty() {
        return Ok(say("There are no bots yet. Make one with `wakeful bot add NAME`.")?);
    }
    let width = bots.iter().map(|bot| bot.name.chars().count()).max().unwrap_or(0);
    for bot in &bots {
        let purpose: String =
            bot.instructions.lines().next().unwrap_or_default().chars().take(60).collect();
        say(format!("{:width$}  {}  {}  {purpose}", bot.name, bot.id, bot.model).trim_end())?;
    }
    Ok(())
}

/// Asks a person. A script has said what it wants.
fn agrees(question: &str) -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(true);
    }
    write!(std::io::stderr(), "{question} [y/N] ")?;
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
