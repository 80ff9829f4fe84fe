//! The audit of summaries, warmings, checkpoints and erasure.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wakeful_journal::{Aside, AsideEnd, Body, Entry, Event, Item, Origin, Part, Reason};
use wakeful_turn::State;

use super::Story;
use crate::simulator::disk::SECRET;
use crate::simulator::provider::are_paired;
use crate::simulator::size::Size;

const MAX_FAILED_SUMMARIES: u32 = 2;
const MAX_WARMINGS: u32 = 2;
/// Marks a text that has lost its middle.
const CUT: &str = "bytes left out…]";
/// No shorter text is ever cut.
const SHORT: usize = 256;

pub fn summaries_end(story: &Story<'_>) -> Result<()> {
    let (mut open, mut failures) = (None, 0);
    for entry @ Entry { seq, at, event } in story.journal {
        match event {
            Event::WindowOpened(_) | Event::ModelReplied { .. } => failures = 0,
            Event::AsideStarted { aside, .. } => {
                let is_free = matches!(aside, Aside::Warming | Aside::Asked);
                ensure!(is_free || failures < MAX_FAILED_SUMMARIES, "event {seq} tries again");
                open = Some((*aside, *at));
            }
            Event::ModelStarted { .. } => ensure!(open.is_none(), "event {seq} does not wait"),
            Event::AsideEnded { end, .. } => {
                let (aside, since) = open.take().context("one ended that had not started")?;
                let is_late = story.was_idle(since, *at) && !story.is_ever_set_aside();
                ensure!(!is_late, "event {seq} comes late");
                let has_failed = matches!(end, AsideEnd::Failed(_));
                failures += u32::from(has_failed && aside != Aside::Warming);
                let goes_on = story.step_from(entry).any(|next| {
                    matches!(next.event, Event::WindowOpened(_) | Event::AsideStarted { .. })
                });
                let is_needed = has_failed && matches!(aside, Aside::Full | Aside::Overflow);
                ensure!(goes_on || !is_needed, "event {seq} leaves the window full");
            }
            _ => {}
        }
    }
    ensure!(open.is_none(), "the last one never ended");
    Ok(())
}

pub fn keep_the_request(story: &Story<'_>) -> Result<()> {
    let mut request = None;
    for Entry { seq, event, .. } in story.journal {
        match event {
            Event::Told { origin, parts } if *origin != Origin::Note => request = first_text(parts),
            Event::WindowOpened(window) => {
                are_paired(&window.items).with_context(|| format!("at event {seq}"))?;
                let before = std::mem::replace(&mut request, latest_request(&window.items));
                let is_cut = matches!(window.reason, Reason::Compacted | Reason::Overflow);
                let (true, Some(turn), Some(text)) = (is_cut, &window.work.turn, before) else {
                    continue;
                };
                let room = story.plan.room(window.frozen.model.as_deref().unwrap_or_default());
                let free = room.saturating_sub(Size::of(&window.frozen, &[]).tokens);
                // What a provider has twice called too large is halved, whatever it is.
                let fits =
                    text.len() <= SHORT || turn.overflows < 2 && text.len() as u64 <= free / 4;
                let is_kept =
                    request.is_some_and(|kept| kept == text || !fits && kept.contains(CUT));
                ensure!(is_kept, "event {seq} loses `{text:.60}`");
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn carry_the_work_over(story: &Story<'_>) -> Result<()> {
    let (mut todo, mut helpers) = (&[][..], Vec::new());
    for Entry { seq, event, .. } in story.journal {
        match event {
            Event::TodoChanged(list) => todo = list,
            Event::Posted { to, body: Body::Task(_) } => helpers.push(to),
            Event::HelperEnded(id) => helpers.retain(|other| *other != id),
            Event::WindowOpened(window) => {
                let running = window.work.helpers.iter();
                let has_all = running.clone().map(|it| &it.id).eq(helpers.iter().copied());
                ensure!(has_all && window.work.todo == todo, "event {seq} changes the work");
                if !matches!(window.reason, Reason::Compacted | Reason::Overflow) {
                    continue;
                }
                let preface = match window.items.first().map(|item| &**item) {
                    Some(Item::Input { parts, .. }) => first_text(parts).unwrap_or_default(),
                    _ => "",
                };
                let awaited = running.filter(|it| it.run.is_none() && !it.is_unwanted);
                for line in todo.iter().map(|it| &it.text).chain(awaited.map(|it| &it.title)) {
                    let is_told = preface.contains(line) || preface.contains(CUT);
                    ensure!(is_told, "event {seq} does not tell the model of `{line}`");
                }
            }
            _ => {}
        }
    }
    ensure!(story.row.todo == todo, "the owner sees another list");
    Ok(())
}

pub fn typing_costs_little(story: &Story<'_>) -> Result<()> {
    let (mut typed_at, mut warmings) = (None, 0);
    for Entry { seq, at, event } in story.journal {
        match event {
            Event::InputTaken(key) if key.source == "typing" => typed_at = Some(at),
            Event::TurnStarted { .. } => warmings = 0,
            Event::AsideStarted { aside: Aside::Warming, .. } => {
                warmings += 1;
                ensure!(typed_at.take() == Some(at), "nobody typed before event {seq}");
                ensure!(warmings <= MAX_WARMINGS, "event {seq} is a warming too many");
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn checkpoints_change_nothing(story: &Story<'_>) -> Result<()> {
    // All of a state but for where in the journal it began.
    let fold = |entries: &[Entry]| {
        let state = format!("{:?}", State::fold(story.row.id.clone(), entries.to_vec()));
        state.split_once(" frozen: ").map(|(_, rest)| rest.to_owned()).context("a state's form")
    };
    let journal = &story.stored;
    for (at, entry) in journal.iter().enumerate() {
        if matches!(entry.event, Event::Checkpoint(_)) {
            ensure!(fold(&journal[..at])? == fold(&journal[at..=at])?, "event {}", entry.seq);
        }
    }
    Ok(())
}

pub fn forget_what_is_erased(story: &Story<'_>) -> Result<()> {
    let Some(erased) = &story.facts.erased_after else { return Ok(()) };
    let from = erased.get(&story.row.id).copied().unwrap_or(0);
    for placed in story.requests.iter().filter(|placed| placed.seq > from) {
        let prompt = &placed.request.prompt;
        let has_it = prompt.frozen.system.iter().any(|section| section.text.contains(SECRET));
        ensure!(!has_it, "the request of event {} has it", placed.seq);
    }
    let copy = story.stored.iter().find(|entry| format!("{:?}", entry.event).contains(SECRET));
    ensure!(copy.is_none(), "event {:?} has it", copy.map(|entry| entry.seq));
    Ok(())
}

fn latest_request(items: &[Arc<Item>]) -> Option<&str> {
    items.iter().rev().find_map(|item| match &**item {
        Item::Input { origin, parts } if *origin != Origin::Note => first_text(parts),
        _ => None,
    })
}

fn first_text(parts: &[Part]) -> Option<&str> {
    if let Part::Text(text) = parts.first()? { Some(text) } else { None }
}
