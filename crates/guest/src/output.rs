//! A command's output. Memory holds its start and its end, and a file holds the rest.

use std::cmp::Reverse;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::SHOWN_BYTES;

const FOLDER: &str = "/home/bot/.cache/wakeful/output";
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FOLDER_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 1_000;
const KEEP_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// How much is shown of each end of a long output, leaving room for the note between them.
const END_BYTES: usize = SHOWN_BYTES / 2 - 150;

pub struct Output {
    folder: PathBuf,
    size: u64,
    start: Vec<u8>,
    end: Vec<u8>,
    file: Option<io::Result<NamedTempFile>>,
    /// Names the file, so that the same output reads the same and a repeating call is noticed.
    hash: DefaultHasher,
}

impl Default for Output {
    fn default() -> Self {
        let (size, start, end, file, hash) = Default::default();
        Self { folder: FOLDER.into(), size, start, end, file, hash }
    }
}

impl Output {
    pub fn push(&mut self, bytes: &[u8]) {
        if self.size + bytes.len() as u64 > SHOWN_BYTES as u64 {
            let room = MAX_FILE_BYTES.saturating_sub(self.size) as usize;
            self.spill(&bytes[..bytes.len().min(room)]);
        }
        self.size += bytes.len() as u64;
        self.start.extend(&bytes[..bytes.len().min(SHOWN_BYTES - self.start.len())]);
        self.end.extend(&bytes[bytes.len().saturating_sub(SHOWN_BYTES)..]);
        self.end.drain(..self.end.len().saturating_sub(SHOWN_BYTES));
    }

    pub fn finish(mut self) -> String {
        let (mut start, mut end) = (readable(&self.start), readable(&self.end));
        if self.file.is_none() && start.len() <= SHOWN_BYTES {
            return start;
        }
        start.truncate(start.floor_char_boundary(END_BYTES));
        let end = end.split_off(end.ceil_char_boundary(end.len().saturating_sub(END_BYTES)));
        let rest = match self.keep() {
            Ok(path) if self.size <= MAX_FILE_BYTES => format!("All of it is in {path}"),
            Ok(path) => format!("The first {} MB are in {path}", MAX_FILE_BYTES >> 20),
            Err(error) => format!("It could not be saved ({}), so print less", error.kind()),
        };
        let size = self.size;
        format!("{start}\n[The middle of {size} bytes of output is left out. {rest}]\n{end}")
    }

    fn spill(&mut self, bytes: &[u8]) {
        let file = self.file.take().unwrap_or_else(|| self.create());
        self.hash.write(bytes);
        self.file = Some(file.and_then(|mut file| file.write_all(bytes).map(|()| file)));
    }

    fn create(&mut self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.folder)?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        self.hash.write(&self.start);
        file.write_all(&self.start)?;
        Ok(file)
    }

    fn keep(&mut self) -> io::Result<String> {
        let file = self.file.take().unwrap_or_else(|| self.create())?;
        let path = self.folder.join(format!("{:012x}.txt", self.hash.finish() >> 16));
        file.persist(&path)?;
        prune(&self.folder);
        Ok(path.display().to_string())
    }
}

/// Any bytes as text. What is not text shows as U+FFFD.
pub fn readable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}")
}

pub fn prune_old() {
    prune(Path::new(FOLDER));
}

/// Keeps the newest files that are within the limits.
fn prune(folder: &Path) {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((Reverse(metadata.modified().ok()?), metadata.len(), entry.path()))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.filter_map(describe).collect();
    files.sort();
    let mut total = 0_u64;
    for (index, (Reverse(changed), size, path)) in files.into_iter().enumerate() {
        total = total.saturating_add(size);
        let old = changed.elapsed().is_ok_and(|age| age > KEEP_FOR);
        if old || total > MAX_FOLDER_BYTES || index >= MAX_FILES {
            _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn show(folder: &Path, bytes: &[u8], chunk: usize) -> String {
        let mut output = Output { folder: folder.into(), ..Output::default() };
        bytes.chunks(chunk).for_each(|chunk| output.push(chunk));
        output.finish()
    }

    #[test]
    fn long_output_is_cut_at_characters_and_saved_whole_however_it_arrives() {
        for pad in ["", "a", "ab"] {
            let folder = tempfile::tempdir().unwrap();
            let text = format!("{pad}{}{pad}", "汉字".repeat(5_000));
            let shown = show(folder.path(), text.as_bytes(), 7);
            assert!(shown.len() <= SHOWN_BYTES && !shown.contains('\u{fffd}'));
            assert_eq!(shown, show(folder.path(), text.as_bytes(), 20_000));

            let path = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
            assert!(shown.contains(path.to_str().unwrap()));
            assert_eq!(fs::read_to_string(path).unwrap(), text);
        }
    }

    #[test]
    fn bytes_that_are_not_text_stay_within_the_limit() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(show(folder.path(), b"a\0\xffb", 1), "a\u{fffd}\u{fffd}b");
        assert!(show(folder.path(), &[0xff; SHOWN_BYTES], 100).len() <= SHOWN_BYTES);
    }

    #[test]
    fn output_that_cannot_be_saved_is_still_shown() {
        let shown = show(Path::new("/dev/null/output"), &[b'x'; 20_000], 100);
        assert!(shown.starts_with("xxx") && shown.contains("could not be saved"));
    }

    #[test]
    fn files_past_their_time_or_the_total_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let add = |name: &str, size: u64, days: u64| {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(size).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
            prune(folder.path());
        };
        let has = |name: &str| folder.path().join(name).exists();
        add("stale", 1, 8);
        add("large", MAX_FOLDER_BYTES, 1);
        assert!(!has("stale") && has("large"));
        add("new", 1, 0);
        assert!(!has("large") && has("new"));
    }
}
