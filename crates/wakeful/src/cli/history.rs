//! `wakeful search` and `wakeful timeline`: what a bot has said, and what it has done.

use anyhow::{Context, Result};

use super::client::Client;
use super::{say, say_json};
use crate::api::shapes::{self, List, Message, Role, Tokens, Turn};
use crate::home::Home;

#[derive(clap::Args)]
pub struct Search {
    /// The bot's name or id
    bot: String,
    /// What a message must have
    #[arg(required = true)]
    words: Vec<String>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Timeline {
    /// The bot's name or id
    bot: String,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

pub async fn search(home: &Home, Search { bot, words, json }: Search) -> Result<()> {
    let client = Client::find(home)?;
    let bot = client.bot(&bot).await?;
    let request = client
        .get(&["conversations", &bot.conversation_id, "search"])
        .query(&[("q", words.join(" "))]);
    let found: List<Message> = client.json(request).await?;
    let speaker = |role| match role {
        Role::User => "you",
        Role::Bot => &bot.name,
        Role::System => "Wakeful",
    };
    let line = |message: &Message| {
        format!("{}  {}: {}", message.at, speaker(message.role), start(&message.text))
    };
    Ok(if json { say_json(&found) } else { found.items.iter().map(line).try_for_each(say) }?)
}

pub async fn timeline(home: &Home, Timeline { bot, json }: Timeline) -> Result<()> {
    let client = Client::find(home)?;
    let conversation = client.bot(&bot).await?.conversation_id;
    let turns: List<Turn> =
        client.json(client.get(&["conversations", &conversation, "turns"])).await?;
    let latest = turns
        .items
        .last()
        .context("It has not done anything yet. Send it a message.")?
        .id
        .to_string();
    let timeline: shapes::Timeline =
        client.json(client.get(&["conversations", &conversation, "turns", &latest])).await?;
    if json {
        return Ok(say_json(&timeline)?);
    }
    for step in timeline.steps {
        let tokens = step.tokens.map(|Tokens { input, cached, output }| {
            format!("{input} tokens in, {cached} of them cached, {output} out")
        });
        say(format!(
            "{}  {} ({})",
            step.started_at,
            step.title,
            format!("{:?}", step.state).to_lowercase()
        ))?;
        [tokens, step.arguments, step.output]
            .iter()
            .flatten()
            .try_for_each(|text| say(format!("    {}", start(text))))?;
    }
    Ok(())
}

/// Enough to know it by, on one line.
fn start(text: &str) -> String {
    text.chars().take(200).collect::<String>().replace('\n', " ")
}
