//! `wakeful doctor`: tries each part, and says how to mend those that fail.

use anyhow::{Result, ensure};
use serde::Serialize;
use wakeful_models::{Finding, Models, NO_MODEL_ADVICE};
use wakeful_turn::MAIN_MODEL;

use super::client::{Client, Error};
use super::{say, say_json};
use crate::api::shapes::List;
use crate::home::Home;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    /// Only find out whether there is a model to use
    #[arg(long, conflicts_with = "json")]
    has_model: bool,
}

#[derive(Serialize)]
struct Check {
    part: String,
    status: Status,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Problem,
}

impl Check {
    fn new(part: &str, status: Status, detail: impl Into<String>) -> Self {
        Self { part: part.to_owned(), status, detail: detail.into() }
    }

    fn of(part: &str, result: Result<String>) -> Self {
        match result {
            Ok(detail) => Self::new(part, Status::Ok, detail),
            Err(error) => Self::new(part, Status::Problem, format!("{error:#}")),
        }
    }
}

pub async fn run(home: &Home, arguments: Arguments) -> Result<()> {
    if arguments.has_model {
        let models = Settings::load(home)?.find_models(home).await?;
        ensure!(models.describe(MAIN_MODEL).is_some(), NO_MODEL_ADVICE);
        return Ok(());
    }
    let checks = match Settings::load(home) {
        Ok(settings) => check_all(home, &settings).await,
        Err(error) => vec![Check::of("settings", Err(error))],
    };
    let problems = checks.iter().filter(|check| check.status == Status::Problem).count();
    if arguments.json {
        say_json(&List { items: checks, next: None })?;
    } else {
        for Check { part, status, detail } in checks {
            let status = match status {
                Status::Ok => "ok",
                Status::Warning => "warning",
                Status::Problem => "PROBLEM",
            };
            say(format!("{status:8} {part}: {}", detail.replace('\n', "\n         ")))?;
        }
    }
    ensure!(problems == 0, "{problems} of the checks failed. Each says how to mend it.");
    Ok(())
}

async fn check_all(home: &Home, settings: &Settings) -> Vec<Check> {
    let path = home.settings();
    let found = if path.exists() {
        path.display().to_string()
    } else {
        format!("the defaults, with no {}", path.display())
    };
    let mut checks = vec![Check::new("settings", Status::Ok, found)];

    let (server, is_running) = server(home).await;
    checks.push(server);
    checks.push(Check::of("database", database(home, settings, is_running).await));
    match settings.find_models(home).await {
        Ok(found) => checks.extend(models(&found).await),
        Err(error) => checks.push(Check::of("model", Err(error))),
    }
    checks.push(Check::of("computer", computer(home, settings).await));
    checks
}

/// Asks for something that needs both the token and the database.
async fn server(home: &Home) -> (Check, bool) {
    let not_running = || {
        (
            Check::new(
                "server",
                Status::Warning,
                "It is not running. Start it with `wakeful serve`.",
            ),
            false,
        )
    };
    let Ok(client) = Client::find(home) else { return not_running() };
    match client.send(client.get(&["bots"]).query(&[("limit", 1)])).await {
        Ok(_) => (Check::new("server", Status::Ok, client.url()), true),
        Err(Error::Away(_)) => not_running(),
        Err(error) => (Check::of("server", Err(error.into())), false),
    }
}

async fn database(home: &Home, settings: &Settings, is_running: bool) -> Result<String> {
    if !is_running {
        let _lock = home.lock().await?;
        settings.open_store(home).await?;
    }
    Ok(settings.database_name().to_owned())
}

async fn models(models: &Models) -> Vec<Check> {
    let mut checks = Vec::new();
    if models.describe(MAIN_MODEL).is_none() {
        checks.push(Check::new("model", Status::Problem, NO_MODEL_ADVICE));
    }
    for name in models.infos().into_iter().map(|model| model.name) {
        let (part, findings) = (format!("model {name}"), models.check(&name).await);
        if !findings.iter().any(|finding| matches!(finding, Finding::Problem(_))) {
            checks.push(Check::new(&part, Status::Ok, models.describe(&name).unwrap_or_default()));
        }
        checks.extend(findings.into_iter().map(|finding| match finding {
            Finding::Problem(detail) => Check::new(&part, Status::Problem, detail),
            Finding::Warning(detail) => Check::new(&part, Status::Warning, detail),
        }));
    }
    checks
}

async fn computer(home: &Home, settings: &Settings) -> Result<String> {
    home.create()?;
    settings.computers(home)?.check().await?;
    Ok("a sandbox starts and runs a command".to_owned())
}
