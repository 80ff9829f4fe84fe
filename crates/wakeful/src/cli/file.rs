//! `wakeful file`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;
use reqwest::header::CONTENT_DISPOSITION;

use super::client::Client;
use super::say;
use crate::api::safe_name;
use crate::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Save a file in this folder, under its own name
    Get {
        /// The id that is shown with its message
        id: String,
        /// Save it here instead, or write it to standard output with -
        #[arg(long, short, value_name = "PATH")]
        output: Option<PathBuf>,
    },
}

pub async fn run(home: &Home, arguments: Arguments) -> Result<()> {
    let Command::Get { id, output } = arguments.command;
    let client = Client::find(home)?;
    let response = client.send(client.get(&["files", &id])).await?;
    let disposition =
        response.headers().get(CONTENT_DISPOSITION).and_then(|value| value.to_str().ok());
    let name =
        disposition.and_then(|value| value.split_once("''")).map_or(id.as_str(), |(_, name)| name);
    // A bot chose the name, so it may neither replace a file nor plant one such as `.bashrc`.
    let name =
        safe_name(safe_name(&percent_decode_str(name).decode_utf8_lossy()).trim_start_matches('.'));
    let bytes = response.bytes().await.map_err(|_| client.away())?;

    let (path, file) = match &output {
        Some(path) if path == Path::new("-") => return Ok(std::io::stdout().write_all(&bytes)?),
        Some(path) => (path.as_path(), File::create(path)),
        None => (Path::new(&name), File::create_new(&name)),
    };
    let saved = file.and_then(|mut file| file.write_all(&bytes));
    saved.with_context(|| {
        format!("Choose another place with --output. Cannot write {}", path.display())
    })?;
    Ok(say(format!("Saved {}.", path.display()))?)
}
