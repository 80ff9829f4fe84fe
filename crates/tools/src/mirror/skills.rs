//! A folder for each of the user's skills. Only those that have changed are written again.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tokio::fs;
use tokio::io::AsyncWriteExt;
use wakeful_journal::UserId;
use wakeful_store::{SkillVersion, Store};

use super::{Failure, MARK, read_mark, remove, replace};

/// The user's revision, and that of each skill. It is written last.
#[derive(Default, Serialize, Deserialize)]
struct Mark {
    revision: u64,
    skills: BTreeMap<String, u64>,
}

pub async fn update(store: &Store, user: &UserId, folder: &Path) -> Result<(), Failure> {
    let old: Mark = read_mark(folder).await.unwrap_or_default();
    let revision = store.revision(user).await?.latest;
    if old.revision == revision {
        return Ok(());
    }
    let skills = store.skills(user, false).await?;
    let new = skills.iter().map(|skill| (skill.name.clone(), skill.revision)).collect();
    let new = Mark { revision, skills: new };

    fs::create_dir_all(folder).await?;
    let mut entries = fs::read_dir(folder).await?;
    while let Some(entry) = entries.next_entry().await? {
        let is_wanted = new.skills.contains_key(&*entry.file_name().to_string_lossy());
        if !is_wanted && entry.file_type().await?.is_dir() {
            remove(&entry.path()).await?;
        }
    }
    for skill in skills.iter().filter(|skill| old.skills.get(&skill.name) != Some(&skill.revision))
    {
        write(store, user, skill, folder).await?;
    }
    Ok(replace(&folder.join(MARK), &serde_json::to_vec(&new)?).await?)
}

/// Aside first, so that no command sees half of a skill.
async fn write(
    store: &Store,
    user: &UserId,
    SkillVersion { name, version, .. }: &SkillVersion,
    folder: &Path,
) -> Result<(), Failure> {
    let (skill, draft) = (store.skill(user, name, Some(*version)).await?, folder.join(".next"));
    for file in store.skill_files(user, &skill).await? {
        let path = draft.join(&file.path);
        fs::create_dir_all(path.parent().unwrap_or(&draft)).await?;
        let mode = if file.is_executable { 0o755 } else { 0o644 };
        let mut copy =
            fs::File::options().write(true).create_new(true).mode(mode).open(path).await?;
        copy.write_all(&file.bytes).await?;
        copy.flush().await?;
    }
    remove(&folder.join(name)).await?;
    Ok(fs::rename(draft, folder.join(name)).await?)
}
