//! The built-in tools.

mod card;
mod files;
mod keep;
mod picture;
mod send;
mod shell;
mod site;

use std::sync::Arc;
use std::time::Duration;

use wakeful_computer::Computers;
use wakeful_engine::Registry;
use wakeful_store::Store;

pub use keep::{keep_file, media_type};
pub use send::is_emoji;

/// `background_after` is how long a command runs before it moves to the background.
pub fn registry(computers: Computers, store: Store, background_after: Duration) -> Registry {
    let site = Arc::new(site::OnComputer(computers.clone()));
    let mut registry = Registry::default();
    registry.add(send::SendToUser { computers: computers.clone(), store: store.clone() });
    registry.add(shell::Shell { site: Arc::clone(&site), background_after });
    registry.add(files::ReadFile { computers, store });
    registry.add(files::WriteFile(Arc::clone(&site)));
    registry.add(files::EditFile(site));
    registry
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// With no guest to start, these computers cannot wake.
    pub async fn parts(home: &Path) -> (Computers, Store) {
        let computers = Computers::new(wakeful_computer::Config {
            root: home.join("computers"),
            guest: home.join("missing"),
            idle: Duration::ZERO,
            mounts: Vec::new(),
            allow: Vec::new(),
            hidden: home.to_owned(),
        });
        (computers, Store::open_sqlite(&home.join("wakeful.db")).await.unwrap())
    }

    #[tokio::test]
    async fn tool_definitions_are_short_and_in_a_fixed_order() {
        let home = tempfile::tempdir().unwrap();
        let (computers, store) = parts(home.path()).await;
        let registry = registry(computers, store, Duration::ZERO);
        let specs: Vec<_> = registry.infos().iter().map(|info| &info.spec).collect();

        let names: Vec<_> = specs.iter().map(|spec| &spec.name).collect();
        assert_eq!(names, ["send_to_user", "shell", "read_file", "write_file", "edit_file"]);
        let sizes = specs.iter().map(|spec| spec.description.len() + spec.schema.len());
        assert!(sizes.clone().all(|size| size < 4_000));
        assert!(sizes.sum::<usize>() < 3_000, "{specs:#?}");

        let send: serde_json::Value = serde_json::from_str(&specs[0].schema).unwrap();
        assert_eq!(send["properties"].as_object().unwrap().keys().next().unwrap(), "text");
        assert_eq!(send["required"], serde_json::json!(["text"]));
    }
}
