//! Web Push for messages that nobody has read. What is due is in the database, so a restart or a
//! night of quiet hours only delays it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use jiff::civil;
use jiff::tz::TimeZone;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use wakeful_channels::push::{self, Sender};
use wakeful_engine::{Clock, SystemClock};
use wakeful_journal::{Role, Time, UserId};
use wakeful_store::{Device, Glance, QuietHours};

use crate::api::{App, seen_since};

/// An open app marks a message as read within this time.
const GRACE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
/// A message this old is no longer news.
const STALE: Duration = Duration::from_hours(48);

/// Runs for as long as the server does, and does nothing until something changes.
pub async fn run(app: Arc<App>, user: UserId) {
    let mut signals = app.engine.signals();
    loop {
        let again = announce(&app, &user).await.unwrap_or_else(|error| {
            tracing::warn!("Notifications are held up: {error:#}");
            Some(SystemClock.now() + Duration::from_mins(1))
        });
        tokio::select! {
            signal = signals.recv() => if signal == Err(RecvError::Closed) { return },
            () = app.preferences_changed.notified() => {}
            () = SystemClock.sleep_until(again.unwrap_or_default()), if again.is_some() => {}
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        signals = signals.resubscribe();
    }
}

/// Sends what is due, and returns when more will be.
async fn announce(app: &App, user: &UserId) -> Result<Option<Time>> {
    let now = SystemClock.now();
    let mut devices = app.store.devices(user, seen_since(now)).await?;
    devices.retain(|device| device.push.is_some());
    if devices.is_empty() {
        return Ok(None);
    }
    if let Some(end) =
        app.store.preferences(user).await?.quiet_hours.and_then(|hours| quiet_until(&hours, now))
    {
        return Ok(Some(end));
    }
    let mut again = Vec::new();
    for glance in app.store.glances(user, app.store.with_news(user).await?).await? {
        let Some(Glance { conversation, last_message: Some((at, last)), .. }) = glance else {
            continue;
        };
        let age = now.since(at);
        if age < GRACE {
            again.push(at + GRACE);
            continue;
        }
        if last.role != Role::User && age < STALE {
            let bot = app.store.bot(user, conversation.bot.as_str()).await?;
            let payload =
                json!({ "title": bot.name, "body": last.text, "bot_id": bot.id, "seq": last.seq })
                    .to_string();
            let settled = join_all(
                devices.iter().map(|device| deliver(app, device, bot.id.as_str(), &payload)),
            )
            .await;
            // With no device reached, it is the network. Each pause is as long as the wait so far.
            if !settled.contains(&true) {
                again.push(now + age.min(LONGEST_PAUSE));
                continue;
            }
        }
        app.store.mark_pushed(user, &conversation.id, last.seq).await?;
        // The list is only a page, so there may be more.
        again.push(now);
    }
    Ok(again.into_iter().min())
}

/// Returns false if it is worth trying again.
async fn deliver(app: &App, device: &Device, topic: &str, payload: &str) -> bool {
    let Some(Ok(subscription)) = device.push.as_deref().map(serde_json::from_str) else {
        return true;
    };
    let sent = app.push.send(&subscription, topic, payload.as_bytes()).await;
    match &sent {
        Ok(()) => {}
        Err(push::Error::Gone) => {
            _ = app.store.set_push(&device.user, device.id.clone(), None).await
        }
        Err(error) => tracing::warn!("{} was not notified: {error}", device.name),
    }
    !matches!(sent, Err(push::Error::Passing(_)))
}

/// Browsers tie their subscriptions to the key, so it is made once and kept.
pub async fn sender(
    vault: &crate::vault::Vault,
    contact: String,
    allow: Vec<wakeful_computer::Allow>,
) -> Result<Sender> {
    const SECRET: &str = "push key";
    let key = match vault.get(SECRET).await? {
        Some(key) => key,
        None => {
            let key = Sender::new_key();
            vault.set(SECRET, key.clone()).await?;
            key
        }
    };
    Ok(Sender::new(&key, contact, allow)?)
}

/// When the quiet hours end, if this is one of them.
fn quiet_until(hours: &QuietHours, now: Time) -> Option<Time> {
    let (from, to): (civil::Time, civil::Time) = (hours.from.parse().ok()?, hours.to.parse().ok()?);
    let zone = TimeZone::get(&hours.timezone).ok()?;
    let here = zone.to_datetime(now.timestamp());
    let is_quiet = if from <= to {
        (from..to).contains(&here.time())
    } else {
        !(to..from).contains(&here.time())
    };
    let day = if here.time() < to { here.date() } else { here.date().tomorrow().ok()? };
    (hours.enabled && is_quiet).then_some(zone.to_timestamp(day.to_datetime(to)).ok()?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_hours_cross_midnight_and_a_change_of_the_clocks() {
        let time = |text: &str| Time::from(text.parse::<jiff::Timestamp>().unwrap());
        let hours = QuietHours {
            enabled: true,
            from: "22:00".into(),
            to: "07:00".into(),
            timezone: "Europe/Berlin".into(),
        };
        assert_eq!(quiet_until(&hours, time("2027-03-27T20:59:00Z")), None);
        assert_eq!(
            quiet_until(&hours, time("2027-03-27T21:00:00Z")),
            Some(time("2027-03-28T05:00:00Z"))
        );
        assert_eq!(
            quiet_until(&hours, time("2027-03-28T04:59:00Z")),
            Some(time("2027-03-28T05:00:00Z"))
        );
        assert_eq!(quiet_until(&hours, time("2027-03-28T05:00:00Z")), None);
        assert_eq!(
            quiet_until(&QuietHours { enabled: false, ..hours }, time("2027-03-27T23:00:00Z")),
            None
        );
    }
}
