//! `wakeful device`.

use anyhow::Result;
use reqwest::Method;

use super::client::Client;
use super::say_all;
use crate::api::shapes::{Device, List};
use crate::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the browsers that are signed in
    List,
    /// Sign one out
    Remove {
        /// As the list shows it
        id: String,
    },
}

pub async fn run(home: &Home, Arguments { command, json }: Arguments) -> Result<()> {
    let client = Client::find(home)?;
    if let Command::Remove { id } = command {
        client.send(client.request(Method::DELETE, &["devices", &id])).await?;
    }
    let devices: List<Device> = client.json(client.get(&["devices"])).await?;
    let line = |device: &Device| {
        format!("{}  {}, last seen {}", device.id, device.name, device.last_seen_at)
    };
    Ok(say_all(devices.items, json, "No browser is signed in. `wakeful open` signs one in.", line)?)
}
