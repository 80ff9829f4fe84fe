//! A year in the life of one bot: the real engine and a SQLite file, on a fake clock.
//!
//! Its last days are lived in turn with the first days of a second bot, on the same script, so that
//! whatever else the machine is doing weighs on both alike.

mod home;
mod model;
mod tools;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};
use wakeful_turn::Prompts;

use home::Home;

const LEAST_CACHED: f64 = 0.9;
const MOST_GROWTH: f64 = 1.2;

/// Runs a day's work, and returns what it took of each thing that the caller can measure.
pub type Meter = fn(&mut dyn FnMut()) -> Vec<Cost>;

pub enum Cost {
    /// Shared out among the turns.
    Sum(&'static str, u64),
    /// The highest of a day. The median day is held to the target, since a day's highest may be that of
    /// a merge of the search index, which is no part of a turn.
    Peak(&'static str, u64),
}

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub turns: u64,
    pub requests: u64,
    pub helpers: u64,
    pub routine_runs: u64,
    pub checks: u64,
    pub memories: u64,
    pub warmings: u64,
    pub restarts: u64,
    /// Requests that tell of the new guide in a note, after the old one.
    pub upgrade_notes: u64,
    /// Requests that do not extend the one before: those after a summary, and the others.
    pub compactions: u64,
    pub prefix_breaks: u64,
    pub idle_days: u64,
    pub idle_requests: u64,
    pub all: Tokens,
    /// From the owner's first key of a sitting until the cache of their last message expires.
    pub active: Tokens,
    pub events_loaded: u64,
    pub transactions: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
}

pub struct Year {
    pub counts: Counts,
    /// Of a turn in the first days, and in the last.
    pub costs: BTreeMap<&'static str, [f64; 2]>,
    /// Each day's, from the lowest.
    pub peaks: BTreeMap<&'static str, [Vec<u64>; 2]>,
}

/// The prompts are upgraded halfway. The first and the last `compared` days are measured.
pub fn live(days: u64, compared: u64, meter: Meter) -> Result<Year> {
    let mut homes = [Home::new(Prompts::LATEST)?, Home::new(Prompts::ALL[0])?];
    for day in 0..days - compared {
        if day == (days - compared) / 2 {
            homes[1].upgrade();
        }
        homes[1].live(day)?;
    }

    let (mut sums, mut turns) = (BTreeMap::<_, [u64; 2]>::new(), [0; 2]);
    let (mut costs, mut peaks) = (BTreeMap::new(), BTreeMap::<_, [Vec<u64>; 2]>::new());
    for day in days - compared..days {
        for (side, home) in homes.iter_mut().enumerate() {
            let (before, mut lived) = (home.counts(), Ok(()));
            let measured = meter(&mut || lived = home.live(day));
            lived?;
            let after = home.counts();
            turns[side] += after.turns - before.turns;
            for cost in measured.into_iter().chain([
                Cost::Sum("events loaded", after.events_loaded - before.events_loaded),
                Cost::Sum("transactions", after.transactions - before.transactions),
                Cost::Sum("input tokens", after.all.input - before.all.input),
            ]) {
                match cost {
                    Cost::Sum(name, amount) => sums.entry(name).or_default()[side] += amount,
                    Cost::Peak(name, amount) => peaks.entry(name).or_default()[side].push(amount),
                }
            }
        }
    }
    for (name, sum) in sums {
        costs.insert(name, [0, 1].map(|side| sum[side] as f64 / turns[side] as f64));
    }
    for (name, sides) in &mut peaks {
        sides.iter_mut().for_each(|days| days.sort_unstable());
        costs.insert(*name, sides.each_ref().map(|days| days[days.len() / 2] as f64));
    }
    Ok(Year { counts: homes[1].counts(), costs, peaks })
}

impl Year {
    pub fn check(&self) -> Result<()> {
        let Counts { prefix_breaks, idle_requests, active, .. } = self.counts;
        ensure!(prefix_breaks == 0, "The prefix broke {prefix_breaks} times with no compaction.");
        ensure!(idle_requests == 0, "A model was called {idle_requests} times on idle days.");
        ensure!(active.share() >= LEAST_CACHED, "Active stretches had {active}.");
        for (name, [start, end]) in &self.costs {
            ensure!(
                *end <= start * MOST_GROWTH,
                "A turn's {name} grew from {start:.0} to {end:.0}."
            );
        }
        Ok(())
    }
}

impl Tokens {
    fn share(&self) -> f64 {
        self.cached as f64 / self.input as f64
    }
}

impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}% of {} input tokens cached", self.share() * 100.0, self.input)
    }
}

impl fmt::Display for Year {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = &self.counts;
        for (count, name) in [
            (counts.turns, "turns"),
            (counts.requests, "requests"),
            (counts.helpers, "helpers"),
            (counts.routine_runs, "runs of routines"),
            (counts.checks, "checks"),
            (counts.memories, "memories written"),
            (counts.warmings, "warmings"),
            (counts.restarts, "restarts"),
            (counts.compactions, "compactions"),
            (counts.prefix_breaks, "other breaks of the prefix"),
            (counts.idle_days, "idle days"),
            (counts.idle_requests, "requests on idle days"),
        ] {
            writeln!(f, "{count:>10}  {name}")?;
        }
        writeln!(f, "Active stretches: {}\nAll requests: {}", counts.active, counts.all)?;
        writeln!(f, "{:<28}{:>12}{:>12}{:>8}", "For each turn", "start", "end", "ratio")?;
        self.costs.iter().try_for_each(|(name, [start, end])| {
            writeln!(f, "{name:<28}{start:>12.1}{end:>12.1}{:>8.2}", end / start)
        })?;
        self.peaks.iter().try_for_each(|(name, [start, end])| {
            writeln!(f, "Each day's {name}:\n  start {start:?}\n  end   {end:?}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_weeks_keep_the_prefix_and_the_cache_and_a_turn_reads_no_more_at_their_end() {
        let year = live(14, 7, |work| {
            work();
            Vec::new()
        });
        let year = year.unwrap();
        year.check().unwrap_or_else(|error| panic!("{error}\n{year}"));
        let Counts { helpers, routine_runs, checks, memories, warmings, .. } = year.counts;
        let Counts { restarts, upgrade_notes, compactions, idle_days, .. } = year.counts;
        let work = [helpers, routine_runs, checks, memories, warmings];
        let upsets = [restarts, upgrade_notes, compactions, idle_days];
        assert!(!work.contains(&0) && !upsets.contains(&0), "{:?}", year.counts);
    }
}
