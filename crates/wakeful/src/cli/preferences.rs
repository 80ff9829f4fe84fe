//! `wakeful preferences`.

use anyhow::{Context, Result};
use reqwest::Method;

use super::client::Client;
use super::{say, say_json};
use crate::api::shapes::{Preferences, PreferencesChange, QuietHours};
use crate::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// Such as Europe/Berlin. Routines that exist keep theirs
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// Hold all but urgent messages then, such as 22:00-07:00, or `off`
    #[arg(long, value_name = "FROM-TO")]
    quiet: Option<String>,
    /// When the daily digest is sent, such as 08:00
    #[arg(long, value_name = "TIME")]
    digest_at: Option<String>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

pub async fn run(
    home: &Home,
    Arguments { timezone, quiet, digest_at, json }: Arguments,
) -> Result<()> {
    let client = Client::find(home)?;
    let mut now: Preferences = client.json(client.get(&["preferences"])).await?;
    if timezone.is_some() || quiet.is_some() || digest_at.is_some() {
        let mut hours = QuietHours {
            timezone: timezone.clone().unwrap_or(now.quiet_hours.timezone),
            ..now.quiet_hours
        };
        match quiet.as_deref() {
            None => {}
            Some(off) if off.eq_ignore_ascii_case("off") => hours.enabled = false,
            Some(span) => {
                let (from, to) = span
                    .split_once(['-', '–'])
                    .context("Give the quiet hours as 22:00-07:00, or `off`.")?;
                (hours.enabled, hours.from, hours.to) =
                    (true, from.trim().to_owned(), to.trim().to_owned());
            }
        }
        let change =
            PreferencesChange { daily_spend: None, quiet_hours: Some(hours), timezone, digest_at };
        now = client.json(client.request(Method::PATCH, &["preferences"]).json(&change)).await?;
    }
    let QuietHours { enabled, from, to, timezone } = &now.quiet_hours;
    let quiet = if *enabled { format!("{from} to {to} in {timezone}") } else { "off".to_owned() };
    let words = format!(
        "Time zone: {}\nQuiet hours: {quiet}\nDaily digest: {}",
        now.timezone, now.digest_at
    );
    Ok(if json { say_json(&now) } else { say(words) }?)
}
