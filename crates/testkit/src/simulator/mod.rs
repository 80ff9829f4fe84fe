//! Runs the real engine, driver and SQL in a made-up world that one seed decides, on a fake clock.
//!
//! Each life of the server is a tokio runtime, and a crash drops it. The disk, the computer and the
//! owner outlive it. When the owner's script ends the faults stop, the work must end too, and
//! the audit compares the journals with what the world saw happen.

mod acts;
mod audit;
mod computer;
mod disk;
mod plan;
mod provider;
mod script;
mod server;
mod size;
mod tools;
mod world;
pub mod year;

use std::collections::BTreeMap;
use std::fmt;

use wakeful_journal::{ConversationId, Entry};

use plan::Plan;
use world::World;

/// Everything that decides a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    /// A long script, with faults of every kind.
    Random { seed: u64 },
    /// A short script with no random faults, and a crash at one boundary, counted from 1. 0 is none.
    /// The first few seeds are set scenes.
    Sweep { seed: u64, crash_at: u64 },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// How many boundaries the server reached: just before and just after each commit and effect.
    pub boundaries: u64,
    pub tally: Tally,
    /// The helpers' too.
    pub journals: BTreeMap<ConversationId, Vec<Entry>>,
    /// Which rule was broken and how, with the command that replays the run.
    pub failure: Option<String>,
}

pub fn simulate(run: Run) -> Report {
    let world = World::new(Plan::new(run));
    let broken = server::run(&world).and_then(|()| audit::check(&world)).err();
    let journals = world.journals();
    let mut facts = world.facts();
    journals.values().flatten().for_each(|entry| audit::count(&entry.event, &mut facts.tally));

    let replay = match run {
        Run::Random { seed } => format!("{seed}"),
        Run::Sweep { seed, crash_at } => format!("{seed} --crash-at {crash_at}"),
    };
    let failure = broken.map(|error| {
        format!(
            "{run:?} broke the rule that {error:#}\n\
             Replay it: cargo run -p wakeful-testkit --example simulate -- {replay} --journals"
        )
    });
    Report { boundaries: facts.boundaries, tally: facts.tally.clone(), journals, failure }
}

/// How often each kind of thing happened, which shows whether the runs reach what they should.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub fn add(&mut self, other: Tally) {
        for (kind, count) in other.0 {
            *self.0.entry(kind).or_default() += count;
        }
    }

    fn count(&mut self, kind: impl Into<String>) {
        *self.0.entry(kind.into()).or_default() += 1;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(kind, count)| writeln!(f, "{count:>10}  {kind}"))
    }
}

#[cfg(test)]
mod tests;
