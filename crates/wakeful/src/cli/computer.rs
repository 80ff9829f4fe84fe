//! `wakeful computer`.

use anyhow::Result;

use super::client::Client;
use super::{say, say_json};
use crate::api::shapes::{Computer, ComputerState};
use crate::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say whether it is awake
    #[command(alias = "list")]
    Status,
    /// Put it to sleep until a tool needs it
    Sleep {
        /// End whatever is running on it
        #[arg(long)]
        force: bool,
    },
    /// End whatever is running and reset the system. The home is kept
    Rebuild,
}

pub async fn run(home: &Home, Arguments { command, json }: Arguments) -> Result<()> {
    let client = Client::find(home)?;
    let (request, done) = match command.unwrap_or(Command::Status) {
        Command::Status => (client.get(&["computer"]), ""),
        Command::Sleep { force } => {
            (client.post(&["computer", "sleep"]).query(&[("force", force)]), "")
        }
        Command::Rebuild => {
            (client.post(&["computer", "rebuild"]), "Rebuilt, with its home kept. ")
        }
    };
    let computer: Computer = client.json(request).await?;
    let state = if computer.state == ComputerState::Awake { "awake" } else { "asleep" };
    Ok(if json { say_json(&computer) } else { say(format!("{done}The computer is {state}.")) }?)
}
