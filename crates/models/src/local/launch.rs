//! Starts `llama-server` once, in such a way that it cannot outlive Wakeful.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::sleep;
use wakeful_journal::Fault;

use super::download::Download;
use crate::http::{self, Endpoint};
use crate::{Env, Finding, ModelSettings, fault};

/// Becomes the program, and leaves behind a watcher that kills it when standard input closes. That
/// happens however Wakeful ends, and unlike a parent-death signal it works on macOS.
const TETHER: &str = r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-"#;
const LOAD_TIMEOUT: Duration = Duration::from_mins(30);
const POLL: Duration = Duration::from_millis(100);
const LOG_TAIL_BYTES: u64 = 1_000;
const MAX_LOG_BYTES: u64 = 16 << 20;

pub(super) struct Launch {
    program: PathBuf,
    search_path: String,
    source: Source,
    chat_template: Option<PathBuf>,
    pub context: u64,
    args: Vec<String>,
    log: PathBuf,
}

enum Source {
    File(PathBuf),
    Hub(Box<Download>),
}

/// Dropping this kills the program.
pub(super) struct Running {
    pub endpoint: Arc<Endpoint>,
    child: Child,
    log: File,
    _tether: Option<ChildStdin>,
}

impl Launch {
    pub fn new(
        name: &str,
        table: &ModelSettings,
        home: &Path,
        env: Env<'_>,
    ) -> Result<Self, String> {
        let locate = |path: &Path| match (path.strip_prefix("~"), env("HOME")) {
            (Ok(rest), Some(user_home)) => Path::new(&user_home).join(rest),
            _ => home.join(path),
        };
        let folder = home.join("models");
        let model = table.model.as_deref().unwrap_or_default();
        let source = match model.ends_with(".gguf") || model.starts_with(['/', '.', '~']) {
            true => Source::File(locate(model.as_ref())),
            false => Source::Hub(Box::new(Download::new(model, &folder, env)?)),
        };
        let program = table.program.as_deref().unwrap_or("llama-server".as_ref());
        let is_path = program.components().count() > 1;
        Ok(Self {
            program: if is_path { locate(program) } else { program.to_owned() },
            search_path: env("PATH").unwrap_or_default(),
            source,
            chat_template: table.chat_template.as_deref().map(locate),
            context: table.context_tokens.unwrap_or(super::CONTEXT),
            args: table.args.clone(),
            log: folder.join(format!("{}.log", name.replace('/', "_"))),
        })
    }

    /// What can be told without starting it.
    pub fn check(&self) -> Vec<Finding> {
        let problems = [self.program().err(), self.files().err()].into_iter().flatten();
        let mut findings: Vec<_> = problems.map(|fault| Finding::Problem(fault.detail)).collect();
        if self.pending_download().is_some() {
            let text = "The model is not downloaded yet. `wakeful serve` downloads it.";
            findings.push(Finding::Warning(text.to_owned()));
        }
        findings
    }

    pub fn pending_download(&self) -> Option<&Download> {
        match &self.source {
            Source::Hub(download) if !download.file.exists() => Some(download),
            _ => None,
        }
    }

    /// Returns once the model has loaded.
    pub async fn start(&self) -> Result<Running, Fault> {
        let program = self.program()?;
        self.files()?;
        let model = match &self.source {
            Source::File(file) => file,
            Source::Hub(download) => download.fetch().await?,
        };
        let mut running = self.spawn(&program, model).map_err(|error| {
            let (program, log) = (program.display(), self.log.display());
            fault::denied(format!("{program} did not start: {error}. Is {log} writable?"))
        })?;
        let endpoint = running.endpoint.clone();
        let healthy = async {
            while endpoint.ask("/health", None, Duration::from_secs(5)).await.is_none() {
                sleep(POLL).await;
            }
        };
        let what = tokio::select! {
            () = healthy => return Ok(running),
            status = running.ended() => format!("ended ({status}) before the model had loaded"),
            () = sleep(LOAD_TIMEOUT) => "did not load the model in 30 minutes".to_owned(),
        };
        Err(fault::denied(format!(
            "llama-server {what}. Check `model` and `args`, and the free memory. {} ends:\n{}",
            self.log.display(),
            endpoint.without_key(&self.log_tail().unwrap_or_default())
        )))
    }

    fn program(&self) -> Result<PathBuf, Fault> {
        let runs = |file: &PathBuf| {
            fs::metadata(file).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        // Joining an absolute path gives that path.
        let mut places =
            std::env::split_paths(&self.search_path).map(|dir| dir.join(&self.program));
        places.find(|file| file.is_absolute() && runs(file)).ok_or_else(|| {
            fault::denied(format!(
                "{} was not found. Install llama.cpp (`brew install llama.cpp`, or `conda install \
                 -c conda-forge llama.cpp`), or set `program` to the path of llama-server.",
                self.program.display()
            ))
        })
    }

    fn files(&self) -> Result<(), Fault> {
        let model = if let Source::File(file) = &self.source { Some(file) } else { None };
        for (key, file) in [("model", model), ("chat_template", self.chat_template.as_ref())] {
            if let Some(file) = file.filter(|file| !file.is_file()) {
                return Err(fault::denied(format!(
                    "There is no {}. Mend `{key}`.",
                    file.display()
                )));
            }
        }
        Ok(())
    }

    fn spawn(&self, program: &Path, model: &Path) -> io::Result<Running> {
        self.log.parent().map(fs::create_dir_all).transpose()?;
        // The last run's log says why it ended. There may be none.
        _ = fs::rename(&self.log, self.log.with_extension("log.1"));
        let log = File::options().create(true).append(true).open(&self.log)?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let url =
            http::parse_url(&format!("http://127.0.0.1:{port}/v1")).map_err(io::Error::other)?;
        let mut key = [0; 24];
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        let key = BASE64_URL_SAFE_NO_PAD.encode(key);

        let mut command = Command::new("/bin/sh");
        command.args(["-c", TETHER, "llama-server"]).arg(program).arg("--model").arg(model);
        command.args(["--jinja", "--parallel", "1", "--ctx-size", &self.context.to_string()]);
        if let Some(template) = &self.chat_template {
            command.arg("--chat-template-file").arg(template);
        }
        command.args(&self.args).args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        // Other users can read a program's arguments, but not its environment.
        command.env("LLAMA_API_KEY", &key);
        command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        // The watcher kills its whole process group.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let endpoint = Arc::new(Endpoint::new(url, Some(key.into())));
        Ok(Running { endpoint, _tether: child.stdin.take(), child, log })
    }

    fn log_tail(&self) -> io::Result<String> {
        let mut log = File::open(&self.log)?;
        log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
        let mut tail = Vec::new();
        log.take(LOG_TAIL_BYTES).read_to_end(&mut tail)?;
        Ok(String::from_utf8_lossy(&tail).trim().to_owned())
    }
}

impl Running {
    /// Says how the program ended. Until then, keeps its log from filling the disk.
    pub async fn ended(&mut self) -> String {
        loop {
            match tokio::time::timeout(Duration::from_hours(1), self.child.wait()).await {
                Ok(status) => return status.map_or_else(|e| e.to_string(), |it| it.to_string()),
                Err(_) if self.log.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) => {
                    _ = self.log.set_len(0);
                }
                Err(_) => {}
            }
        }
    }
}
