//! Runs the simulator on many seeds, or replays one, and prints what the runs reached.

use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use clap::Parser;
use wakeful_testkit::simulator::{Run, Tally, simulate};

/// Failures past this many are only counted.
const FAILURES_SHOWN: u64 = 20;

#[derive(Parser)]
struct Options {
    /// The first seed
    first: u64,
    /// How many seeds to run
    #[arg(default_value_t = 1)]
    count: u64,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    threads: u16,
    /// Run the seed's short script, with no random faults and a crash at this boundary
    #[arg(long)]
    crash_at: Option<u64>,
    /// Print each conversation's events
    #[arg(long)]
    journals: bool,
}

fn main() -> ExitCode {
    let Options { first, count, threads, crash_at, journals } = Options::parse();
    let (started, seeds) = (Instant::now(), AtomicU64::new(0));
    let totals = Mutex::new((Tally::default(), 0, 0));
    let next = || Some(seeds.fetch_add(1, Ordering::Relaxed)).filter(|done| *done < count);
    let work = || {
        while let Some(seed) = next().map(|done| first.wrapping_add(done)) {
            let sweep = crash_at.map(|crash_at| Run::Sweep { seed, crash_at });
            let report = simulate(sweep.unwrap_or(Run::Random { seed }));
            let (tally, boundaries, failures) =
                &mut *totals.lock().unwrap_or_else(PoisonError::into_inner);
            for (id, journal) in report.journals.iter().filter(|_| journals) {
                for entry in journal {
                    println!("{id} {:>4} {} {:?}", entry.seq, entry.at.0, entry.event);
                }
            }
            tally.add(report.tally);
            *boundaries += report.boundaries;
            if let Some(failure) = report.failure {
                *failures += 1;
                if *failures <= FAILURES_SHOWN {
                    println!("{failure}");
                }
            }
        }
    };
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));

    let (tally, boundaries, failures) = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
    let time = started.elapsed();
    println!("{tally}{count} seeds, {boundaries} boundaries, {failures} failed, in {time:.1?}");
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
