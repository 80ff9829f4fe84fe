//! `wakeful context`: what a bot has in mind.

use anyhow::Result;

use super::client::Client;
use super::{local, say, say_json, start, word};
use crate::api::shapes::{Context, Conversation};
use crate::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// The bot's name or id
    bot: String,
    /// Also print the system text
    #[arg(long)]
    full: bool,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

pub async fn run(home: &Home, Arguments { bot, full, json }: Arguments) -> Result<()> {
    let client = Client::find(home)?;
    let id = client.bot(&bot).await?.conversation_id;
    let context: Context = client.json(client.get(&["conversations", &id, "context"])).await?;
    if json {
        return Ok(say_json(&context)?);
    }
    let Conversation { todo, .. } = client.json(client.get(&["conversations", &id])).await?;
    let room = context.room.map_or(String::new(), |room| format!(" of {room}"));
    let cache =
        context.warm_until.map_or("cold".to_owned(), |at| format!("warm until {}", local(&at)));
    say(format!(
        "About {}{room} tokens, with version {} of the prompts. The cache is {cache}.",
        context.tokens, context.prompt_version
    ))?;

    let todo = todo.iter().map(|item| format!("{:5}  {}", word(&item.state), item.text));
    let held =
        context.held.iter().map(|held| format!("{}  {}", local(&held.at), start(&held.text)));
    let mut parts = vec![
        ("Summary".to_owned(), context.summary.unwrap_or_default()),
        ("To do".to_owned(), todo.collect::<Vec<_>>().join("\n")),
        ("Held for the digest or the morning".to_owned(), held.collect::<Vec<_>>().join("\n")),
    ];
    parts.extend(
        context
            .sections
            .into_iter()
            .filter(|_| full)
            .map(|it| (format!("{} ({})", it.name, it.hash), it.text)),
    );
    let mut parts = parts.iter().filter(|(_, text)| !text.is_empty());
    Ok(parts.try_for_each(|(title, text)| say(format!("\n{title}:\n{text}")))?)
}
