//! The audit of inputs, and of what the owner is shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wakeful_journal::{Body, Entry, Event, Exit, Item, Message, Origin, Reason, Role};
use wakeful_store::StoredMessage;
use wakeful_turn::model::Prompt;

use super::{Story, is_from_wakeful};
use crate::simulator::provider::says;
use crate::simulator::server::is_set_aside;
use crate::simulator::world::Receipt;

pub fn are_taken_once(story: &Story<'_>) -> Result<()> {
    let mut taken = BTreeMap::new();
    for Entry { at, event, .. } in story.journal {
        if let Event::InputTaken(key) = event {
            ensure!(taken.insert(key, *at).is_none(), "{key:?} was taken twice");
        }
    }
    for (key, Receipt { letter, at, accepted }) in &story.receipts {
        let taken_at = *taken.get(key).with_context(|| format!("{key:?} was never taken"))?;
        // Work that is set aside waits for a message that comes after the one that says so.
        let later = |message: &&StoredMessage| Some(message.seq) > accepted.message_seq;
        let may_wait = matches!(letter.body, Body::Notice { .. })
            || story.messages.iter().filter(later).any(|m| is_set_aside(m) && m.at <= taken_at);
        ensure!(may_wait || !story.was_idle(*at, taken_at), "{key:?} was left waiting");
    }
    Ok(())
}

pub fn are_shown_once(story: &Story<'_>) -> Result<()> {
    let (owners, others): (Vec<_>, Vec<_>) =
        story.messages.iter().partition(|message| message.role == Role::User);
    for (key, Receipt { letter, accepted, .. }) in &story.receipts {
        let shown = owners.iter().filter(|m| m.id == key.id && letter.says(&m.text));
        let is_message = matches!(letter.body, Body::Message { .. });
        let is_right = shown.map(|message| message.seq).eq(accepted.message_seq);
        ensure!(is_right && is_message == accepted.message_seq.is_some(), "the owner's {key:?}");
    }
    let mut texts = BTreeSet::new();
    for message in others.iter().filter(|message| message.role == Role::Bot) {
        ensure!(texts.insert(&message.text), "`{}` was sent twice", message.text);
    }
    let sent = story.journal.iter().filter_map(|entry| match &entry.event {
        Event::Sent(message) | Event::Forwarded(message) => Some((message.role, &message.text)),
        _ => None,
    });
    let shown = others.iter().filter(|message| !is_set_aside(message));
    ensure!(sent.eq(shown.map(|m| (m.role, &m.text))), "the messages differ from the journal");
    Ok(())
}

pub fn put_off_messages_arrive(story: &Story<'_>) -> Result<()> {
    let put_off = story.journal.iter().filter_map(|entry| match &entry.event {
        Event::PutOff(message) => Some(message),
        _ => None,
    });
    let relayed = story.posts.values().filter_map(|(_, body)| match body {
        Body::Relay { message, .. } if message.role == Role::Bot => Some(&**message),
        _ => None,
    });
    for Message { text, .. } in put_off.chain(relayed) {
        let shown = story.messages.iter().filter(|message| message.role == Role::Bot);
        let times = shown.flat_map(|shown| shown.text.lines()).filter(|line| line == text).count();
        ensure!(times == 1, "`{text}` came {times} times");
    }
    Ok(())
}

/// The first request after an input is taken holds it, unless one of a few things came between.
pub fn reach_a_model(story: &Story<'_>) -> Result<()> {
    for taken in story.journal {
        let Event::InputTaken(key) = &taken.event else { continue };
        let Some(mark) = story.receipts.get(key).and_then(|got| got.letter.mark()) else {
            continue;
        };
        let holds_it = |items: &[Arc<Item>]| items.iter().any(|item| says(item, &mark));
        // A summary of a window that is past full is of the older items only.
        let counts = |prompt: &Prompt| prompt.aside.is_none() || holds_it(&prompt.items);
        let mut later = story.requests.iter().filter(|placed| placed.seq > taken.seq);
        let next = later.find(|placed| counts(&placed.request.prompt));
        if next.is_some_and(|next| holds_it(&next.request.prompt.items)) {
            continue;
        }
        let until = next.map_or(u64::MAX, |next| next.seq);
        let (mut told, mut excused) = (0, false);
        for Entry { event, .. } in story.after(taken.seq).take_while(|entry| entry.seq < until) {
            match event {
                Event::Told { origin, .. } if *origin != Origin::Note => told += 1,
                // Only `/new` may drop the latest input.
                Event::WindowOpened(window) if !holds_it(&window.items) => {
                    let may_trim = matches!(
                        window.reason,
                        Reason::Overflow | Reason::Compacted | Reason::Refused
                    );
                    excused = window.reason == Reason::New || (may_trim && told > 1);
                    break;
                }
                // These leave it in the prompt, for a next request that never came.
                Event::Stopped => excused |= next.is_none(),
                Event::TurnEnded(exit) => excused |= next.is_none() && is_failure(*exit),
                _ => {}
            }
        }
        ensure!(excused && told > 0, "{mark}, taken at event {}", taken.seq);
    }
    Ok(())
}

pub fn are_answered(story: &Story<'_>) -> Result<()> {
    let (mut is_waiting, mut owes_reply, mut errand) = (false, false, 0);
    // Whether each errand is the owner's, and its steps.
    let mut errands = BTreeMap::<u64, (bool, u32)>::new();
    let mut background = BTreeSet::new();
    for Entry { seq, event, .. } in story.journal {
        // The routines of a turn end with it, and may have their own say.
        let is_of_a_run = |event: &&Event| match event {
            Event::Sent(sent) => sent.role == Role::System && sent.text.starts_with("The routine"),
            other => matches!(other, Event::RunEnded { .. }),
        };
        let mut later = story.after(*seq).map(|entry| &entry.event).peekable();
        let has_runs = later.peek().is_some_and(is_of_a_run);
        let next = later.find(|event| !is_of_a_run(event));
        match event {
            Event::Told { origin: Origin::Owner, .. } => is_waiting = true,
            Event::TurnStarted { for_owner } => {
                ensure!(*for_owner || !is_waiting, "event {seq} passes over the owner");
                errands.insert(*seq, (*for_owner, 0));
                (is_waiting, owes_reply, errand) =
                    (false, *for_owner && story.helper.is_none(), *seq);
            }
            Event::TurnContinued { errand: earlier } => {
                errand = *earlier;
                ensure!(!is_waiting, "event {seq} passes over the owner");
                owes_reply = false;
            }
            Event::Sent(message) if message.role == Role::Bot => owes_reply = false,
            Event::PutOff(_) => owes_reply = false,
            Event::CallBackgrounded { call, .. } => _ = background.insert(call.as_str()),
            Event::CallSettled { call, .. } => _ = background.remove(call.as_str()),
            Event::Posted { to, body: Body::Task(task) } if task.run.is_none() => {
                background.insert(to.as_str());
            }
            Event::HelperEnded(id) => _ = background.remove(id.as_str()),
            Event::ModelReplied { .. } => {
                let (_, steps) = errands.entry(errand).or_default();
                *steps += 1;
                ensure!(*steps <= story.plan.limits.turn_steps, "event {seq} is a step too many");
            }
            Event::TurnEnded(Exit::Done) if owes_reply && background.is_empty() => {
                let is_sent = matches!(next, Some(Event::Sent(sent)) if sent.role == Role::Bot);
                ensure!(is_sent, "event {seq} ends in silence");
            }
            Event::TurnEnded(exit) if is_failure(*exit) => {
                let (is_for_owner, _) = *errands.entry(errand).or_default();
                let is_reported = matches!(next, Some(Event::Posted { body: Body::Report(_), .. }));
                let is_told =
                    next.is_some_and(is_from_wakeful) || is_reported || has_runs && !is_for_owner;
                ensure!(is_told, "event {seq} fails in silence");
            }
            Event::Stopped => is_waiting = false,
            _ => {}
        }
    }
    ensure!(!is_waiting, "the owner's last message started no turn");
    Ok(())
}

fn is_failure(exit: Exit) -> bool {
    !matches!(exit, Exit::Done | Exit::Interrupted | Exit::Stopped)
}
