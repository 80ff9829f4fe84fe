//! `wakeful usage`.

use anyhow::{Result, ensure};
use reqwest::Method;
use wakeful_journal::Money;

use super::client::Client;
use super::{say, say_json};
use crate::api::shapes::{Preferences, PreferencesChange, Spending, Usage};
use crate::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many days to show, today included
    #[arg(long, default_value_t = 7)]
    days: u32,
    /// Set the daily cap, in place of the one in the settings
    #[arg(long, value_name = "DOLLARS")]
    cap: Option<f64>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

pub async fn run(home: &Home, Arguments { days, cap, json }: Arguments) -> Result<()> {
    ensure!(cap.is_none_or(f64::is_finite), "Give the cap as a number of dollars.");
    let client = Client::find(home)?;
    let change = PreferencesChange { daily_spend: cap, ..PreferencesChange::default() };
    let request = match cap {
        Some(_) => client.request(Method::PATCH, &["preferences"]).json(&change),
        None => client.get(&["preferences"]),
    };
    let preferences: Preferences = client.json(request).await?;
    let usage: Usage = client.json(client.get(&["usage"]).query(&[("days", days)])).await?;
    if json {
        return Ok(say_json(&usage)?);
    }
    let bots = client.bots().await?;
    for Spending { day, bot_id, input_tokens, cached_tokens, output_tokens, cost } in &usage.items {
        let name = bots.iter().find(|bot| bot.id == *bot_id).map_or("(removed)", |bot| &bot.name);
        let cost = Money::from_dollars(*cost);
        say(format!(
            "{day}  {cost}  {name}: {input_tokens} tokens in, {cached_tokens} of them cached, {output_tokens} out"
        ))?;
    }
    let cap = preferences
        .daily_spend
        .map_or("no cap".to_owned(), |cap| format!("a cap of {}", Money::from_dollars(cap)));
    Ok(say(format!("Today: {}, with {cap}.", Money::from_dollars(usage.spent_today)))?)
}
