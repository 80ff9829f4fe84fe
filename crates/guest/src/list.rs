//! Listing a folder for the server.

use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use crate::path::{explain, resolve};
use crate::protocol::{Entry, Listing, MAX_LISTED};

/// How many of a folder's entries are looked at.
pub const MAX_SCANNED: usize = 100_000;

pub fn list(path: &str) -> Result<Listing, String> {
    let path = resolve(if path.is_empty() { "~" } else { path })?;
    let folder = fs::read_dir(&path).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            format!("There is no folder {}. Look in the one above it.", path.display())
        }
        _ => explain("list", &path, &error),
    })?;
    let mut entries: Vec<_> = folder.flatten().take(MAX_SCANNED).filter_map(describe).collect();
    entries.sort_by_cached_key(|it| (!it.is_folder, it.name.to_lowercase(), it.name.clone()));
    let truncated = entries.len() > MAX_LISTED;
    entries.truncate(MAX_LISTED);
    Ok(Listing { entries, truncated })
}

fn describe(entry: DirEntry) -> Option<Entry> {
    let metadata = fs::metadata(entry.path()).or_else(|_| entry.metadata()).ok()?;
    let (seconds, millis) = (metadata.mtime(), metadata.mtime_nsec() / 1_000_000);
    Some(Entry {
        name: entry.file_name().to_string_lossy().into_owned(),
        is_folder: metadata.is_dir(),
        size: if metadata.is_dir() { 0 } else { metadata.len() },
        modified_ms: seconds.saturating_mul(1_000).saturating_add(millis),
    })
}
