//! `wakeful init`: a settings file to start from.

use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use wakeful_models::{DEFAULT_LOCAL_MODEL, DEFAULT_LOCAL_MODEL_SIZE};

use super::say;
use crate::home::{self, Home};
use crate::settings::Settings;

const EXAMPLE: &str = include_str!("../../wakeful.example.toml");

#[derive(clap::Args)]
pub struct Arguments {
    /// Use a small model that runs on this machine
    #[arg(long)]
    local: bool,
    /// Only say which model that is
    #[arg(long, requires = "local")]
    describe: bool,
}

pub fn run(home: &Home, arguments: &Arguments) -> Result<()> {
    let model = format!("{DEFAULT_LOCAL_MODEL}, a download of {DEFAULT_LOCAL_MODEL_SIZE}");
    if arguments.describe {
        return Ok(say(model)?);
    }
    let path = home.settings();
    let mut text = match home::read_text(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => EXAMPLE.to_owned(),
        Ok(_) if !arguments.local => {
            return Ok(say(format!("{} is already there.", path.display()))?);
        }
        other => other.with_context(|| format!("Cannot read {}", path.display()))?,
    };
    if arguments.local {
        let has_main = Settings::load(home)?.models.contains_key(wakeful_turn::MAIN_MODEL);
        text = format!("{}\n\n[models.main]\napi = \"local\"\n", text.trim_end());
        ensure!(
            !has_main && Settings::parse(&text).is_ok(),
            "{} already has [models.main]. Set `api = \"local\"` there.",
            path.display()
        );
    }
    home.create()?;
    home::write_private(&path, text.as_bytes())?;
    say(format!("Wrote {}.", path.display()))?;
    if arguments.local {
        say(format!("When the server starts, it fetches {model}."))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_is_valid_with_every_line_switched_on() {
        let lines = EXAMPLE.lines().map(|line| {
            line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line)
        });
        let settings = Settings::parse(&lines.collect::<Vec<_>>().join("\n")).unwrap();
        assert_eq!(settings.limits(), wakeful_turn::Limits::default());
        assert_eq!(settings.listen(), Settings::default().listen());
        assert_eq!(settings.background_after(), Settings::default().background_after());
    }
}
