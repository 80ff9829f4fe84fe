//! `wakeful bot`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use reqwest::Method;

use super::client::Client;
use super::{agrees, say, say_json};
use crate::api::shapes::{Bot, BotChange, List, NewBot, Template};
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
        /// Start from one of those that `wakeful bot templates` lists
        #[arg(long, short)]
        template: Option<String>,
        #[command(flatten)]
        traits: Traits,
    },
    /// List starting points for new bots
    Templates,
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
    /// Stop a bot and put it away, keeping its messages
    Archive {
        /// The bot's name or id
        bot: String,
    },
    /// Bring an archived bot back
    Restore {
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
    /// One emoji
    #[arg(long)]
    avatar: Option<String>,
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
        Command::Templates => {
            let all: List<Template> = client.json(client.get(&["templates"])).await?;
            let lines: Vec<_> =
                all.items.iter().map(|it| format!("{:12}{}", it.id, it.summary)).collect();
            return Ok(if json { say_json(&all) } else { say(lines.join("\n")) }?);
        }
        Command::Archive { bot } => {
            let bot =
                change(&client, &bot, BotChange { archived: Some(true), ..BotChange::default() })
                    .await?;
            (bot, "Archived. `wakeful bot restore` brings it back.".to_owned())
        }
        Command::Restore { bot } => (
            change(&client, &bot, BotChange { archived: Some(false), ..BotChange::default() })
                .await?,
            "Restored.".to_owned(),
        ),
        Command::Add { name, template, traits } => {
            let mut new = NewBot {
                name,
                instructions: traits.instructions()?,
                model: traits.model,
                avatar: traits.avatar,
                introduce: None,
            };
            if let Some(id) = template {
                let all: List<Template> = client.json(client.get(&["templates"])).await?;
                let found =
                    all.items.into_iter().find(|template| template.id.eq_ignore_ascii_case(&id));
                let found = found.with_context(|| {
                    format!("There is no template `{id}`. See `wakeful bot templates`.")
                })?;
                new.instructions.get_or_insert(found.instructions);
                new.avatar.get_or_insert(found.avatar);
            }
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
            let (instructions, Traits { model, avatar, .. }) = (traits.instructions()?, traits);
            let is_something =
                [&name, &instructions, &model, &avatar].iter().any(|it| it.is_some());
            ensure!(
                is_something,
                "Say what to change, with --name, --instructions, --model or --avatar."
            );
            let bot = change(
                &client,
                &bot,
                BotChange { name, instructions, model, avatar, archived: None },
            )
            .await?;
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

async fn change(client: &Client, bot: &str, change: BotChange) -> Result<Bot> {
    let request = client.request(Method::PATCH, &["bots", &client.bot(bot).await?.id]);
    Ok(client.json(request.json(&change)).await?)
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
        let purpose = if bot.archived { "(archived)" } else { &purpose };
        say(format!("{:width$}  {}  {}  {purpose}", bot.name, bot.id, bot.model).trim_end())?;
    }
    Ok(())
}
