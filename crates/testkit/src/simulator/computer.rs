//! A computer that outlives the server, remembers call ids as the guest does, and sometimes dies.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use wakeful_engine::{CallContext, Clock, Site};
use wakeful_journal::{CallId, Generation, Output, Time};

use super::world::{Did, World};

#[derive(Default)]
pub struct Computer {
    boot: u64,
    /// The commands that are running or not yet released.
    pub held: BTreeMap<CallId, Command>,
    tombstones: BTreeMap<CallId, Output>,
    /// Every command that was released, for the audit.
    pub released: BTreeMap<CallId, Command>,
}

pub struct Command {
    pub started_at: Time,
    pub ends_at: Time,
    pub output: Output,
}

impl Computer {
    pub fn generation(&self) -> Generation {
        Generation(format!("boot-{}", self.boot))
    }

    /// What the computer says of a call that it will not run.
    fn refusal(&self, call: &CallContext) -> Option<Output> {
        if call.generation != Some(self.generation()) {
            return Some(Output::unknown("The computer restarted."));
        }
        self.tombstones.get(&call.id).cloned()
    }
}

impl World {
    pub fn kill_computer(&self) {
        let mut facts = self.facts();
        facts.tally.count("computer: died");
        let computer = &mut facts.computer;
        computer.boot += 1;
        computer.held.clear();
        computer.tombstones.clear();
        self.computer_changed.notify_waiters();
    }

    /// Starts the command or attaches to its first run, and waits for its end.
    pub async fn run_command(&self, call: &CallContext, takes: Duration, output: Output) -> Output {
        let is_new = {
            let (now, computer) = (self.now(), &mut self.facts().computer);
            let is_new = computer.refusal(call).is_none() && !computer.held.contains_key(&call.id);
            if is_new {
                let command = Command { started_at: now, ends_at: now + takes, output };
                computer.held.insert(call.id.clone(), command);
            }
            is_new
        };
        if is_new {
            self.record(call, Did::Act);
        } else {
            self.facts().tally.count("call: attached again");
        }
        self.boundary("during a call").await;
        loop {
            let changed = self.computer_changed.notified();
            let ends_at = {
                let (now, computer) = (self.now(), &self.facts().computer);
                if let Some(refusal) = computer.refusal(call) {
                    return refusal;
                }
                let command = &computer.held[&call.id];
                if command.ends_at <= now {
                    return command.output.clone();
                }
                command.ends_at
            };
            tokio::select! {
                biased;
                () = changed => {}
                () = self.sleep_until(ends_at) => {}
            }
        }
    }

    fn stop_command(&self, call: &CallContext) -> Output {
        let (now, computer) = (self.now(), &mut self.facts().computer);
        if let Some(refusal) = computer.refusal(call) {
            return refusal;
        }
        let Some(command) = computer.held.get_mut(&call.id) else {
            let never = Output::error("Not run: it was stopped before it started.");
            return computer.tombstones.entry(call.id.clone()).or_insert(never).clone();
        };
        if now < command.ends_at {
            (command.ends_at, command.output) = (now, Output::error("It was killed."));
            self.computer_changed.notify_waiters();
        }
        command.output.clone()
    }

    /// The way to the computer, which may die with the request unanswered.
    async fn reach_computer(&self, place: &str) {
        self.boundary(place).await;
        self.take_time(200).await;
        self.contact().await;
        if self.fault(|rates| rates.computer, "computer: silent") {
            self.kill_computer();
            std::future::pending().await
        }
    }
}

#[async_trait]
impl Site for World {
    async fn prepare(&self, _: &CallContext) -> Result<Generation, String> {
        self.reach_computer("before a prepare").await;
        if self.fault(|rates| rates.computer, "computer: would not wake") {
            return Err("Not run: the computer would not wake.".to_owned());
        }
        let generation = self.facts().computer.generation();
        self.boundary("after a prepare").await;
        Ok(generation)
    }

    async fn stop(&self, call: &CallContext) -> Output {
        self.reach_computer("before a stop").await;
        self.record(call, Did::Stop);
        let output = self.stop_command(call);
        self.boundary("after a stop").await;
        output
    }

    async fn release(&self, call: &CallContext) {
        self.reach_computer("before a release").await;
        self.record(call, Did::Release);
        self.stop_command(call);
        {
            let computer = &mut self.facts().computer;
            if let Some(command) = computer.held.remove(&call.id) {
                computer.released.insert(call.id.clone(), command);
                computer.tombstones.insert(call.id.clone(), Output::unknown("It was forgotten."));
            }
        }
        self.boundary("after a release").await;
    }
}
