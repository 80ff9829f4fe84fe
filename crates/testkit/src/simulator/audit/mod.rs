//! The rules that every run must keep, checked against the disk and the world's own record.

mod calls;
mod inputs;
mod requests;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wakeful_journal::{CallId, Entry, Event, Hold, InputKey, Role, Time};
use wakeful_store::{Conversation, StoredMessage};

use super::Tally;
use super::plan::Plan;
use super::server::{WORK_ENDS, is_set_aside};
use super::world::{Did, Facts, Receipt, World};
use calls::Call;
use requests::Placed;

const STARTED_FIRST: &str = "nothing acts before its start is committed";
/// A running server that leaves something for this long has missed it, and is not just slow.
const PATIENCE: Duration = Duration::from_mins(15);

type Rule = fn(&Story<'_>) -> Result<()>;

const RULES: [(&str, Rule); 15] = [
    ("numbers have no gaps", numbers_have_no_gaps),
    ("no unrepeatable call runs twice", calls::act_once),
    (STARTED_FIRST, calls::follow_commits),
    ("every input is taken once, without delay", inputs::are_taken_once),
    ("every message is shown once", inputs::are_shown_once),
    ("every request is well formed", requests::are_well_formed),
    ("each request extends the last", requests::extend_each_other),
    ("a window opens only for a reason that applies", requests::windows_have_reasons),
    ("every call settles, once", calls::settle),
    ("a result says what really happened", calls::report_the_truth),
    ("nothing is left on the computer", calls::are_released),
    ("a stop ends all work, and only when asked", calls::obey_stops),
    ("every input reaches a model", inputs::reach_a_model),
    ("the owner hears how each turn ends", inputs::are_answered),
    (WORK_ENDS, is_asleep),
];

/// All that is known of one conversation.
struct Story<'a> {
    plan: &'a Plan,
    facts: &'a Facts,
    row: Conversation,
    journal: &'a [Entry],
    messages: Vec<StoredMessage>,
    receipts: BTreeMap<&'a InputKey, &'a Receipt>,
    requests: Vec<Placed<'a>>,
    calls: BTreeMap<&'a CallId, Call<'a>>,
}

pub fn check(world: &World) -> Result<()> {
    let journals = world.journals();
    let mut facts = world.facts();
    for (id, journal) in world.plan.conversations.iter().zip(&journals) {
        let messages = world.disk.messages(id);
        for _ in messages.iter().filter(|message| is_set_aside(message)) {
            facts.tally.count("set aside");
        }
        let made = (1..).zip(&facts.requests).filter(|(_, made)| made.prompt.conversation == *id);
        let receipts = facts.receipts.iter().filter(|(_, got)| got.letter.conversation == *id);
        let story = Story {
            plan: &world.plan,
            facts: &facts,
            row: world.disk.conversation(id),
            journal,
            messages,
            receipts: receipts.collect(),
            requests: requests::place(made, journal).context(id.clone()).context(STARTED_FIRST)?,
            calls: calls::collect(journal),
        };
        for (name, rule) in RULES {
            rule(&story).context(id.clone()).context(name)?;
        }
    }
    ensure!(!world.disk.has_work_left(), "{WORK_ENDS}: a conversation is unfinished, or due");
    Ok(())
}

impl Story<'_> {
    fn after(&self, seq: u64) -> impl Iterator<Item = &Entry> {
        self.journal[self.journal.partition_point(|entry| entry.seq <= seq)..].iter()
    }

    /// For each time that the server did this for the call, the latest event on disk.
    fn deeds(&self, id: &CallId, kind: Did) -> impl Iterator<Item = u64> {
        let deeds = self.facts.deeds.iter();
        deeds.filter(move |deed| deed.call == *id && deed.kind == kind).map(|deed| deed.committed)
    }

    fn was_set_aside(&self, from: Time, to: Time) -> bool {
        self.messages
            .iter()
            .any(|message| is_set_aside(message) && (from..=to).contains(&message.at))
    }

    /// Whether the server had long enough, in one life, to do sooner what it did at `to`.
    fn was_idle(&self, from: Time, to: Time) -> bool {
        self.facts.lives.iter().any(|life| life.end.min(to).since(life.start.max(from)) > PATIENCE)
    }
}

fn numbers_have_no_gaps(story: &Story<'_>) -> Result<()> {
    let events = story.journal.iter().map(|entry| entry.seq);
    ensure!(events.eq(1..=story.journal.len() as u64), "in the events");
    let messages = story.messages.iter().map(|message| message.seq);
    ensure!(messages.eq(1..=story.row.message_seq), "in the messages");
    Ok(())
}

fn is_asleep(story: &Story<'_>) -> Result<()> {
    ensure!(!story.row.working && story.row.background == 0, "{:?}", story.row);
    let is_in_turn = story.journal.iter().rev().find_map(|entry| match entry.event {
        Event::TurnStarted { .. } | Event::TurnContinued { .. } => Some(true),
        Event::TurnEnded(_) => Some(false),
        _ => None,
    });
    ensure!(is_in_turn != Some(true), "the last turn never ended");
    Ok(())
}

fn is_from_wakeful(event: &Event) -> bool {
    matches!(event, Event::Sent(message) if message.role == Role::System)
}

/// Counts the events that show a state worth reaching.
pub fn count(event: &Event, tally: &mut Tally) {
    let kind = match event {
        Event::WindowOpened(window) => format!("window: {:?}", window.reason),
        Event::TurnEnded(exit) => format!("exit: {exit:?}"),
        Event::Held(Hold::NoModel) => "held: NoModel".to_owned(),
        Event::Held(Hold::SpendingCap { .. }) => "held: SpendingCap".to_owned(),
        Event::ModelFailed { fault, .. } => {
            format!("provider: {:?}", fault.kind).split(" {").take(1).collect()
        }
        Event::FellBack => "fallback: took over".to_owned(),
        Event::FallbackFailed => "fallback: failed".to_owned(),
        Event::TurnContinued { .. } => "turn continued".to_owned(),
        Event::FallbackEnded => "fallback: ended".to_owned(),
        Event::SectionChanged { .. } => "instructions changed".to_owned(),
        Event::CallBackgrounded { .. } => "call: backgrounded".to_owned(),
        Event::CallStopping { cause, .. } => format!("call: stopped as {cause:?}"),
        Event::CallSettled { output, .. } if output.is_unknown => "call: unknown".to_owned(),
        _ => return,
    };
    tally.count(kind);
}
