//! The audit of helpers, and of what passes between conversations.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use wakeful_journal::{
    Block, Body, ConversationId, Ending, Entry, Event, Exit, InputKey, Part, Report,
};
use wakeful_turn::{MAX_DEPTH, MAX_HELPERS};

use super::Story;
use crate::simulator::acts::{REMEMBER, SCHEDULE, START_HELPER};
use crate::simulator::tools::SEND;
use crate::simulator::world::tasks;

pub fn posts_arrive(story: &Story<'_>) -> Result<()> {
    for (key, (at, body)) in &story.posts {
        let taken = story.taken(key).with_context(|| format!("{key:?} was never taken"))?;
        let may_wait = matches!(body, Body::Routine(_)) || story.is_ever_set_aside();
        ensure!(may_wait || !story.was_idle(*at, taken.at), "{key:?} was left waiting");
    }
    Ok(())
}

pub fn report_once(story: &Story<'_>) -> Result<()> {
    let Some(row) = &story.helper else { return Ok(()) };
    let [(entry, report)] = reports(story.journal)[..] else {
        bail!("it made {} reports", reports(story.journal).len());
    };
    let goes_on = |entry: &&Entry| {
        use Event::{AsideStarted, CallStarted, ModelStarted};
        matches!(entry.event, ModelStarted { .. } | AsideStarted { .. } | CallStarted { .. })
    };
    ensure!(story.after(entry.seq).find(goes_on).is_none(), "it went on after its report");
    if story.is_ever_set_aside() {
        return Ok(());
    }
    let is_stored = row.ending == Some(report.ending) && row.result.as_ref() == Some(&report.text);
    ensure!(is_stored, "the list of helpers says {:?}", row.ending);
    let exit = story.journal.iter().rev().find_map(|entry| match entry.event {
        Event::TurnEnded(exit) => Some(exit),
        _ => None,
    });
    let is_true = match report.ending {
        Ending::Done => exit == Some(Exit::Done),
        Ending::Failed => exit != Some(Exit::Done) || report.text.contains("the most time"),
        Ending::Stopped => story.follows_a_stop(entry),
    };
    ensure!(is_true, "it reports {:?} after {exit:?}", report.ending);
    Ok(())
}

pub fn are_heard_once(story: &Story<'_>) -> Result<()> {
    ensure!(story.row.helpers == 0, "{} still count as running", story.row.helpers);
    for (id, task) in tasks(story.journal) {
        let is_its_end =
            |entry: &&Entry| matches!(&entry.event, Event::HelperEnded(it) if it == id);
        let ends: Vec<_> = story.journal.iter().filter(is_its_end).collect();
        let [end] = ends[..] else { bail!("{id} was heard of {} times", ends.len()) };
        ensure!(story.taken(&InputKey::new("helper", id.as_str())).is_some(), "{id} sent nothing");
        let result = story.world.disk.helper(id).and_then(|row| row.result).context("no result")?;
        let is_passed_on = story.step_from(end).any(|entry| match (&entry.event, &task.run) {
            (Event::RunEnded { run, .. }, Some(own)) => run.routine == own.routine,
            (Event::Told { parts, .. }, None) => {
                matches!(&parts[..], [Part::Text(text)] if text.contains(&result))
            }
            _ => false,
        });
        ensure!(is_passed_on, "the result of {id} went nowhere");
    }
    Ok(())
}

pub fn stop_in_turn(story: &Story<'_>) -> Result<()> {
    let mut wanted = Vec::new();
    for entry in story.journal {
        let ends_all = match &entry.event {
            Event::Posted { to, body: Body::Task(_) } => {
                wanted.push(to);
                false
            }
            Event::Posted { to: id, body: Body::Stop } | Event::HelperEnded(id) => {
                wanted.retain(|other| *other != id);
                false
            }
            Event::Posted { body: Body::Report(_), .. } => true,
            Event::Stopped => !story.is_for_new(entry),
            Event::InputTaken(key) if story.helper.is_some() => {
                let has_ended = reports(story.journal).iter().any(|(end, _)| end.at <= entry.at);
                ensure!(has_ended || story.body(key) != Some(&Body::Stop), "{key:?} was ignored");
                false
            }
            _ => false,
        };
        for id in wanted.iter().filter(|_| ends_all) {
            let stop = Event::Posted { to: (*id).clone(), body: Body::Stop };
            let is_stopped = story.step_from(entry).any(|next| next.event == stop);
            ensure!(is_stopped, "{id} went on after event {}", entry.seq);
        }
    }
    Ok(())
}

pub fn keep_their_limits(story: &Story<'_>) -> Result<()> {
    let own = story.journal.iter().find_map(|entry| match &entry.event {
        Event::Assigned(own) => Some(own),
        _ => None,
    });
    let budget = own.map_or(story.plan.limits.turn_tokens, |own| own.tokens);
    let may_use = |tool: &String| own.is_none_or(|own| own.tools.contains(tool));
    let (mut shares, mut spent) = (BTreeMap::<&ConversationId, u64>::new(), 0);
    for Entry { seq, event, .. } in story.journal {
        match event {
            Event::Posted { to, body: Body::Task(task) } => {
                let is_below = task.depth == own.map_or(1, |own| own.depth + 1);
                ensure!(is_below && task.depth <= MAX_DEPTH, "{to} is at depth {}", task.depth);
                let is_barred = |tool: &&String| match tool.as_str() {
                    REMEMBER | SCHEDULE => true,
                    SEND => task.run.is_none(),
                    START_HELPER if task.depth == MAX_DEPTH => true,
                    _ => !may_use(tool),
                };
                let barred = task.tools.iter().find(is_barred);
                ensure!(barred.is_none(), "{to} may use {barred:?}");
                if task.run.is_none() {
                    shares.insert(to, task.tokens);
                }
                ensure!(shares.len() <= MAX_HELPERS, "{to} is one too many");
                ensure!(shares.values().sum::<u64>() <= budget, "{shares:?} are over {budget}");
            }
            Event::HelperEnded(id) => _ = shares.remove(id),
            Event::ModelStarted { .. } if own.is_some() => {
                let promised = spent + shares.values().sum::<u64>();
                ensure!(promised < budget, "event {seq} comes after {promised} of {budget} tokens");
            }
            Event::ModelReplied { blocks, usage, .. } => {
                spent += usage.uncached();
                for block in blocks {
                    let Block::Call(call) = block else { continue };
                    let may_run = may_use(&call.tool) || story.calls[&call.id].started.is_empty();
                    ensure!(may_run, "{} ran `{}`", call.id, call.tool);
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn reports(journal: &[Entry]) -> Vec<(&Entry, &Report)> {
    let reports = journal.iter().filter_map(|entry| match &entry.event {
        Event::Posted { body: Body::Report(report), .. } => Some((entry, report)),
        _ => None,
    });
    reports.collect()
}
