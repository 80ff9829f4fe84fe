//! The audit of routines.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use wakeful_journal::{Body, Entry, Event, Role, Run, RunEnd, Schedule};
use wakeful_store::RunState;

use super::Story;
use crate::simulator::tools::checked;

const FAILURES_TO_TELL: u32 = 3;

/// After any downtime, the one run that is overdue stands for all that were missed.
pub fn fire_on_time(story: &Story<'_>) -> Result<()> {
    for (stored, runs) in &story.routines {
        let (id, schedule) = (&stored.routine.id, &stored.routine.schedule);
        let mut due = match schedule {
            Schedule::At(at) => Some(*at),
            _ => schedule.next_after(stored.created_at, "UTC"),
        };
        for run in runs {
            let is_due = due == Some(run.due_at) && run.due_at <= run.started_at;
            ensure!(is_due, "{id} was due at {due:?}, and has {run:?}");
            let is_late = story.was_idle(run.due_at, run.started_at);
            ensure!(!is_late || story.is_ever_set_aside(), "run {} of {id} is late", run.number);
            due = schedule.next_after(run.started_at, "UTC");
        }
        if let Some(due) = due.filter(|_| !story.is_ever_set_aside()) {
            let paused_at = story.facts.paused.get(id);
            ensure!(paused_at.is_some_and(|at| !story.was_idle(due, *at)), "{id} missed {due:?}");
        }
    }
    Ok(())
}

pub fn run_once_and_end(story: &Story<'_>) -> Result<()> {
    for (stored, rows) in &story.routines {
        for row in rows {
            let (id, number) = (&stored.routine.id, row.number);
            let is_it = |run: &Run| run.routine == *id && run.number == number;
            let (mut starts, mut ends) = (0, Vec::new());
            for Entry { event, .. } in story.journal {
                match event {
                    Event::RunStarted(run) if is_it(run) => starts += 1,
                    Event::Posted { body: Body::Task(task), .. } => {
                        starts += u32::from(task.run.as_ref().is_some_and(is_it));
                    }
                    Event::RunEnded { run, end, .. } if is_it(run) => {
                        ends.push(RunState::Ended(*end));
                    }
                    _ => {}
                }
            }
            let is_right = match row.state {
                RunState::Running => false,
                RunState::Skipped => starts == 0 && ends.is_empty(),
                RunState::Ended(RunEnd::Done) => starts == 1 && ends == [row.state],
                RunState::Ended(RunEnd::Unchanged) => starts == 0 && ends == [row.state],
                RunState::Ended(_) => starts <= 1 && ends == [row.state],
            };
            ensure!(is_right, "run {number} of {id} is {:?}: {starts} starts, {ends:?}", row.state);
        }
    }
    Ok(())
}

pub fn heed_their_checks(story: &Story<'_>) -> Result<()> {
    let (mut found, mut dealt_with) = (BTreeMap::new(), BTreeMap::new());
    for Entry { seq, event, .. } in story.until_set_aside() {
        match event {
            Event::CheckPlanned { call, firing, .. } => {
                let output = checked(firing.check.as_deref().unwrap_or_default(), call);
                found.insert(&firing.run.routine, output);
            }
            Event::RunEnded { run, end: end @ (RunEnd::Done | RunEnd::Unchanged), .. } => {
                let Some(output) = found.remove(&run.routine) else { continue };
                ensure!(!output.is_error, "event {seq} passes over a check that failed");
                let is_same = dealt_with.insert(&run.routine, output.clone()) == Some(output);
                ensure!(is_same == (*end == RunEnd::Unchanged), "event {seq} says {end:?}");
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn tell_of_failure_once(story: &Story<'_>) -> Result<()> {
    for (stored, _) in &story.routines {
        let (id, words) = (&stored.routine.id, format!("“{}” has failed", stored.routine.name));
        let (mut failures, mut told) = (0, 0);
        for Entry { seq, event, .. } in story.until_set_aside() {
            match event {
                Event::Sent(it) if it.role == Role::System && it.text.contains(&words) => told += 1,
                Event::RunEnded { run, end, .. } if run.routine == *id => match end {
                    RunEnd::Done | RunEnd::Unchanged => (failures, told) = (0, 0),
                    RunEnd::Failed => failures += 1,
                    RunEnd::Stopped => {}
                },
                _ => {}
            }
            let is_right = told == 1 || told == 0 && failures < FAILURES_TO_TELL;
            ensure!(is_right, "by event {seq}, {id} told {told} times of {failures} failures");
        }
    }
    Ok(())
}
