//! Lives a simulated year, prints what it cost, and fails if a target is missed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::ensure;
use clap::Parser;
use wakeful_testkit::simulator::year::{self, Cost};

const TURNS_A_YEAR: u64 = 20_000;

#[derive(Parser)]
struct Options {
    #[arg(default_value_t = 365)]
    days: u64,
    /// How many days to measure, at the start and at the end
    #[arg(long, default_value_t = 14)]
    compared: u64,
}

#[global_allocator]
static HEAP: Heap =
    Heap { allocated: AtomicUsize::new(0), live: AtomicUsize::new(0), peak: AtomicUsize::new(0) };

/// Counts bytes. SQLite has its own allocator, and a cache of a fixed size.
struct Heap {
    allocated: AtomicUsize,
    live: AtomicUsize,
    peak: AtomicUsize,
}

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.allocated.fetch_add(layout.size(), Relaxed);
        self.peak.fetch_max(self.live.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones that this asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.live.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn main() -> anyhow::Result<()> {
    let Options { days, compared } = Options::parse();
    ensure!((1..days).contains(&compared), "Compare at least one day, and fewer than {days}.");
    let year = year::live(days, compared, measure)?;
    print!("{year}");
    ensure!(year.counts.turns >= TURNS_A_YEAR * days / 365, "The year has too few turns.");
    year.check()
}

fn measure(day: &mut dyn FnMut()) -> Vec<Cost> {
    let (cpu, allocated) = (cpu_micros(), HEAP.allocated.load(Relaxed));
    let live = HEAP.live.load(Relaxed);
    HEAP.peak.store(live, Relaxed);
    day();
    vec![
        Cost::Sum("CPU microseconds", cpu_micros() - cpu),
        Cost::Sum("bytes allocated", (HEAP.allocated.load(Relaxed) - allocated) as u64),
        Cost::Peak("bytes of heap at the peak", (HEAP.peak.load(Relaxed) - live) as u64),
    ]
}

/// All of the work, SQLite's too, is on this thread.
fn cpu_micros() -> u64 {
    let stats = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    let nanos = stats.split(' ').next().and_then(|nanos| nanos.parse::<u64>().ok());
    nanos.expect("Linux tells a thread's CPU time in /proc/thread-self/schedstat") / 1000
}
