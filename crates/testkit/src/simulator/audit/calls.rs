//! The audit of tool calls.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use wakeful_journal::{Block, CallId, Entry, Event, Generation, Output, Recovery, Time};

use super::{Story, is_from_wakeful};
use crate::simulator::world::Did;

/// A call's events, by their numbers.
#[derive(Default)]
pub struct Call<'a> {
    asked: u64,
    recovery: Option<Recovery>,
    generation: Option<&'a Generation>,
    /// A routine's, which no model made.
    is_check: bool,
    pub started: Vec<u64>,
    is_background: bool,
    stopping: Vec<u64>,
    settled: Vec<(&'a Entry, &'a Output)>,
}

pub fn collect(journal: &[Entry]) -> BTreeMap<&CallId, Call<'_>> {
    let mut calls = BTreeMap::<_, Call<'_>>::new();
    for entry in journal {
        match &entry.event {
            Event::ModelReplied { blocks, .. } => {
                for block in blocks {
                    if let Block::Call(call) = block {
                        calls.entry(&call.id).or_default().asked = entry.seq;
                    }
                }
            }
            Event::CallPlanned { call, conduct, .. } => {
                calls.entry(call).or_default().recovery = Some(conduct.recovery);
            }
            Event::CheckPlanned { call, conduct, .. } => {
                let (asked, recovery) = (entry.seq, Some(conduct.recovery));
                calls.insert(call, Call { asked, recovery, is_check: true, ..Call::default() });
            }
            Event::CallStarted { call, generation } => {
                let call = calls.entry(call).or_default();
                call.started.push(entry.seq);
                call.generation = generation.as_ref();
            }
            Event::CallBackgrounded { call, .. } => {
                calls.entry(call).or_default().is_background = true;
            }
            Event::CallStopping { call, .. } => {
                calls.entry(call).or_default().stopping.push(entry.seq);
            }
            Event::CallSettled { call, output, .. } => {
                calls.entry(call).or_default().settled.push((entry, output));
            }
            _ => {}
        }
    }
    calls
}

pub fn act_once(story: &Story<'_>) -> Result<()> {
    for id in story.calls.keys() {
        let times = story.deeds(id, Did::Act).count();
        ensure!(times <= 1, "{id} acted {times} times");
    }
    Ok(())
}

pub fn follow_commits(story: &Story<'_>) -> Result<()> {
    for (id, call) in &story.calls {
        let settled: Vec<_> = call.settled.iter().map(|(entry, _)| entry.seq).collect();
        let needs =
            [(Did::Run, &call.started), (Did::Stop, &call.stopping), (Did::Release, &settled)];
        for (kind, events) in needs {
            for (attempt, committed) in story.deeds(id, kind).enumerate() {
                // Attaching again is no new attempt.
                let attempt = if call.recovery == Some(Recovery::Reattach) { 0 } else { attempt };
                let is_covered = events.get(attempt).is_some_and(|seq| *seq <= committed);
                ensure!(is_covered, "{kind:?} of {id} came with {committed} events on disk");
            }
        }
    }
    Ok(())
}

pub fn settle(story: &Story<'_>) -> Result<()> {
    for (id, call) in &story.calls {
        let [(entry, _)] = call.settled[..] else {
            bail!("{id} settled {} times", call.settled.len());
        };
        let next = story.after(entry.seq).next().map(|entry| &entry.event);
        let is_told = matches!(next, Some(Event::Told { .. }));
        ensure!(is_told || !call.is_background, "the model did not hear how {id} ended");
        if let Some(command) = story.facts.computer.released.get(*id) {
            let is_late = story.was_idle(command.ends_at, entry.at)
                && !story.was_set_aside(command.started_at, entry.at);
            ensure!(!is_late, "{id} settled long after its command ended");
        }
    }
    Ok(())
}

pub fn report_the_truth(story: &Story<'_>) -> Result<()> {
    let computer = &story.facts.computer;
    for (id, call) in &story.calls {
        let Some((entry, output)) = call.settled.first() else { continue };
        let acted = story.deeds(id, Did::Act).count() > 0;
        ensure!(
            !acted || !output.text.starts_with("Not run"),
            "{id} ran, and says that it did not"
        );
        if call.recovery != Some(Recovery::Retry) {
            ensure!(acted || output.is_error, "{id} did not run, and says that it did");
        }
        if output.is_unknown {
            let before = story.journal.iter().rfind(|before| before.seq < entry.seq);
            let is_told = before.is_some_and(|before| is_from_wakeful(&before.event));
            ensure!(is_told || call.is_check, "the owner did not hear that {id} is unknown");
            let is_lost = call.generation != Some(&computer.generation());
            ensure!(is_lost, "{id} is unknown, though the computer knew");
        } else if call.recovery == Some(Recovery::Never) {
            ensure!(!acted || !output.is_error, "{id} may have worked, and says that it failed");
        } else if let Some(command) = computer.released.get(*id) {
            let is_same = output.is_error == command.output.is_error
                && (call.is_check || output.text.contains(&command.output.text));
            ensure!(is_same, "{id} is not reported as it ended");
        }
    }
    Ok(())
}

pub fn are_released(story: &Story<'_>) -> Result<()> {
    let left = story.facts.computer.held.keys().next();
    left.map_or(Ok(()), |id| bail!("{id} was never released"))
}

pub fn obey_stops(story: &Story<'_>) -> Result<()> {
    for entry @ Entry { seq, at, event } in story.journal {
        if *event != Event::Stopped || story.is_for_new(entry) {
            continue;
        }
        let before =
            story.journal.iter().rfind(|entry| entry.at < *at && entry.event != Event::Erased);
        let was_asked = story.follows_a_stop(entry)
            || story.was_set_aside(before.map_or(Time(0), |entry| entry.at), *at);
        ensure!(was_asked, "nobody asked for the one at event {seq}");
        for (id, call) in story.calls.iter().filter(|(_, call)| call.asked < *seq) {
            let settled = call.settled.iter().map(|(entry, _)| &entry.seq);
            let is_over = settled.chain(&call.stopping).any(|end| end < seq);
            ensure!(is_over, "{id} went on after event {seq}");
        }
    }
    Ok(())
}
