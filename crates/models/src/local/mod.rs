//! `api = "local"`: keeps a `llama-server` running for a model on this machine.

mod download;
mod launch;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use wakeful_journal::{Fault, FaultKind};

use crate::http::Endpoint;
use crate::{Env, Finding, ModelSettings, check, fault};
use launch::Launch;

/// Small enough for a laptop, under Apache-2.0, and trained to call tools.
pub const DEFAULT_LOCAL_MODEL: &str = "unsloth/Qwen3.5-4B-GGUF:Q4_K_M";
pub const DEFAULT_LOCAL_MODEL_SIZE: &str = "about 3 GB";
pub(crate) const CONTEXT: u64 = 16_384;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

pub(crate) struct Server {
    launch: Arc<Launch>,
    state: watch::Sender<State>,
    supervisor: Mutex<Supervisor>,
}

#[derive(Clone)]
enum State {
    Loading,
    Ready(Arc<Endpoint>),
    Failed(Fault),
    /// The model cannot be downloaded, and waiting will not mend that. The next call tries again.
    Refused(Fault),
}

enum Supervisor {
    Unstarted,
    Running(JoinHandle<()>),
    Stopped,
}

impl Server {
    pub fn new(
        name: &str,
        table: &ModelSettings,
        home: &Path,
        env: Env<'_>,
    ) -> Result<Self, String> {
        if table.base_url.is_some() || table.provider.is_some() || table.api_key_env.is_some() {
            return Err(
                "`api = \"local\"` runs its own server, and takes no `base_url`, `provider` \
                        or `api_key_env`. For a server that you run, set `api = \"openai-chat\"`."
                    .to_owned(),
            );
        }
        Ok(Self {
            launch: Arc::new(Launch::new(name, table, home, env)?),
            state: watch::Sender::new(State::Loading),
            supervisor: Mutex::new(Supervisor::Unstarted),
        })
    }

    pub fn start(&self) {
        let mut supervisor = self.supervisor.lock().unwrap_or_else(PoisonError::into_inner);
        if let Supervisor::Unstarted = *supervisor {
            let task = tokio::spawn(supervise(self.launch.clone(), self.state.clone()));
            *supervisor = Supervisor::Running(task);
        }
    }

    pub async fn ready(&self) -> Result<Arc<Endpoint>, Fault> {
        self.start();
        self.state.send_if_modified(|state| {
            let refused = matches!(state, State::Refused(_));
            if refused {
                *state = State::Loading;
            }
            refused
        });
        let mut changes = self.state.subscribe();
        loop {
            match &*changes.borrow_and_update() {
                State::Ready(endpoint) => return Ok(endpoint.clone()),
                State::Failed(fault) | State::Refused(fault) => return Err(fault.clone()),
                State::Loading => {}
            }
            // `self` holds a sender, so the channel stays open.
            _ = changes.changed().await;
        }
    }

    pub fn download(&self) -> Option<(u64, u64)> {
        let loading = matches!(*self.state.borrow(), State::Loading);
        *self.launch.pending_download().filter(|_| loading)?.progress.borrow()
    }

    pub async fn stop(&self) {
        if let Some(task) = self.abort() {
            _ = task.await;
        }
        self.state.send_replace(State::Failed(fault::busy("The local model has been stopped.")));
    }

    /// The program ends with the task that holds it.
    fn abort(&self) -> Option<JoinHandle<()>> {
        let mut supervisor = self.supervisor.lock().unwrap_or_else(PoisonError::into_inner);
        let Supervisor::Running(task) = std::mem::replace(&mut *supervisor, Supervisor::Stopped)
        else {
            return None;
        };
        task.abort();
        Some(task)
    }

    pub async fn check(&self) -> Vec<Finding> {
        let state = self.state.borrow().clone();
        match state {
            State::Loading => self.launch.check(),
            State::Ready(endpoint) => check::on_llama_cpp(self.launch.context, &endpoint).await,
            State::Failed(fault) | State::Refused(fault) => vec![Finding::Problem(fault.detail)],
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.abort();
    }
}

async fn supervise(launch: Arc<Launch>, state: watch::Sender<State>) {
    let mut pause = FIRST_PAUSE;
    loop {
        state.send_replace(State::Loading);
        match launch.start().await {
            Ok(mut running) => {
                let since = Instant::now();
                state.send_replace(State::Ready(running.endpoint.clone()));
                tracing::info!("The local model is ready.");
                for finding in check::on_llama_cpp(launch.context, &running.endpoint).await {
                    let (Finding::Problem(text) | Finding::Warning(text)) = finding;
                    tracing::warn!("{text}");
                }
                let status = running.ended().await;
                state.send_replace(State::Loading);
                tracing::warn!("llama-server ended ({status}), and will be started again.");
                if since.elapsed() > LONGEST_PAUSE {
                    pause = FIRST_PAUSE;
                }
            }
            Err(fault)
                if fault.kind == FaultKind::Denied && launch.pending_download().is_some() =>
            {
                tracing::warn!("{}", fault.detail);
                state.send_replace(State::Refused(fault));
                _ = state.subscribe().wait_for(|state| matches!(state, State::Loading)).await;
                continue;
            }
            Err(fault) => {
                if pause < LONGEST_PAUSE {
                    tracing::warn!("{}", fault.detail);
                }
                state.send_replace(State::Failed(fault));
            }
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
