//! Reading files: a page for the model, or the whole for the server.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;

use crate::SHOWN_BYTES;
use crate::list::MAX_SCANNED;
use crate::output::readable;
use crate::path::{explain, resolve};
use crate::protocol::Reading;

/// How far into a file a line is looked for.
const MAX_SCAN_BYTES: u64 = 1 << 30;

pub fn show(path: &str, offset: u64, limit: u64) -> Result<Reading, String> {
    let path = resolve(path)?;
    let failed = |error| explain("read", &path, &error);
    if path.is_dir() {
        let names = list(&path).map_err(failed)?;
        let page = page(names.as_bytes(), offset, limit).map_err(failed)?;
        return Ok(Reading::Text(format!("{} is a folder. It holds:\n{page}", path.display())));
    }

    let mut reader = BufReader::new(open(&path)?.take(MAX_SCAN_BYTES));
    let start = reader.fill_buf().map_err(failed)?;
    if is_picture(start) {
        return Ok(Reading::Picture);
    }
    if start.contains(&0) || start.starts_with(b"%PDF-") {
        return Err(format!(
            "{} is a binary file, not UTF-8 text or a picture. Look at it in the shell, with \
             `file` or a program that reads its format.",
            path.display()
        ));
    }
    if start.starts_with("\u{feff}".as_bytes()) {
        reader.consume(3);
    }
    let page = page(&mut reader, offset, limit).map_err(failed)?;
    if reader.get_ref().limit() == 0 {
        return Err("That is over 1 GB into the file. Use `tail` or `sed` in the shell.".to_owned());
    }
    Ok(Reading::Text(page))
}

pub fn whole(path: &str, max_bytes: usize) -> Result<Vec<u8>, String> {
    let path = resolve(path)?;
    let mut bytes = Vec::new();
    let read = open(&path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| explain("read", &path, &error))? > max_bytes {
        return Err(format!(
            "{} is over the limit of {} MB. Work on it in the shell, or split or shrink it there.",
            path.display(),
            max_bytes / 1_000_000
        ));
    }
    Ok(bytes)
}

/// Opens only a regular file, since anything else could keep a reader waiting for ever.
fn open(path: &Path) -> Result<File, String> {
    let failed = |error| explain("read", path, &error);
    let (metadata, name) = (fs::metadata(path).map_err(failed)?, path.display());
    if metadata.is_dir() {
        return Err(format!("{name} is a folder. Name a file in it, or pack it with `tar`."));
    }
    if !metadata.is_file() {
        return Err(format!("{name} is a pipe, socket or device, not a file. Use the shell."));
    }
    File::options()
        .read(true)
        .custom_flags(OFlags::NONBLOCK.bits() as i32)
        .open(path)
        .map_err(failed)
}

fn is_picture(start: &[u8]) -> bool {
    let marks: [&[u8]; 4] = [b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a"];
    marks.iter().any(|mark| start.starts_with(mark))
        || start.starts_with(b"RIFF") && start.get(8..12) == Some(b"WEBP")
}

fn list(folder: &Path) -> io::Result<String> {
    let line = |entry: fs::DirEntry| {
        let slash = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
        format!("{}{slash}\n", entry.file_name().display())
    };
    let mut lines: Vec<_> = fs::read_dir(folder)?.flatten().take(MAX_SCANNED).map(line).collect();
    lines.sort();
    Ok(lines.concat())
}

/// As many whole lines as fit, and a note on how to get those that follow.
fn page(mut reader: impl BufRead, offset: u64, limit: u64) -> io::Result<String> {
    let first = offset.max(1);
    let mut number = 1;
    while number < first && reader.skip_until(b'\n')? > 0 {
        number += 1;
    }
    let mut text = String::new();
    loop {
        let mut line = Vec::new();
        if reader.by_ref().take(SHOWN_BYTES as u64 + 8).read_until(b'\n', &mut line)? == 0 {
            return Ok(match number - 1 {
                0 => "[It is empty.]".to_owned(),
                last if last < first => format!("[It ends at line {last}. Use a lower offset.]"),
                _ => text,
            });
        }
        let mut line = readable(&line).replace("\r\n", "\n");
        let fits = text.len() + line.len() <= SHOWN_BYTES;
        if !fits && number == first {
            line.truncate(line.floor_char_boundary(SHOWN_BYTES));
            return Ok(format!(
                "{line}\n[Line {number} is cut here. See the rest of it with `cut -b` in the \
                 shell, or read on with offset {}.]",
                number + 1
            ));
        }
        if !fits || number - first >= limit.max(1) {
            let last = number - 1;
            return Ok(format!("{text}[Lines {first} to {last}. Read on with offset {number}.]"));
        }
        text += &line;
        number += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(bytes: &[u8], offset: u64, limit: u64) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        show(file.path().to_str().unwrap(), offset, limit).map(|reading| match reading {
            Reading::Text(text) => text,
            Reading::Picture => "a picture".to_owned(),
        })
    }

    #[test]
    fn following_the_notes_reads_every_line_once() {
        let text: String = (1..=5_000).map(|number| format!("第{number}行\n")).collect();
        let (mut seen, mut offset) = (String::new(), 1);
        loop {
            let page = shown(text.as_bytes(), offset, u64::MAX).unwrap();
            let Some((lines, note)) = page.split_once('[') else {
                return assert_eq!(seen + &page, text);
            };
            assert!(lines.len() <= SHOWN_BYTES);
            seen += lines;
            offset = note.trim_end_matches(".]").rsplit(' ').next().unwrap().parse().unwrap();
        }
    }

    #[test]
    fn a_byte_order_mark_and_crlf_read_like_a_clean_file() {
        assert_eq!(shown("\u{feff}a\r\nb\r\n".as_bytes(), 0, 9).unwrap(), "a\nb\n");
    }

    #[test]
    fn the_edges_of_a_file_are_explained() {
        assert_eq!(shown(b"a\nb\nc", 2, 1).unwrap(), "b\n[Lines 2 to 2. Read on with offset 3.]");
        assert_eq!(shown(b"a\nb\nc", 3, 1).unwrap(), "c");
        assert!(shown(b"a\nb\nc", u64::MAX, 1).unwrap().contains("ends at line 3"));
        assert!(shown(b"", 1, 1).unwrap().contains("empty"));
        let long = shown("汉".repeat(70_000).as_bytes(), 1, 9).unwrap();
        assert!(long.len() < SHOWN_BYTES + 200 && long.contains("汉\n[Line 1 is cut"));
    }

    #[test]
    fn pictures_and_binary_files_are_told_from_text() {
        assert_eq!(shown(b"\x89PNG\r\n\x1a\n\0", 1, 1).unwrap(), "a picture");
        assert!(shown(b"\x7fELF\0", 1, 1).unwrap_err().contains("binary"));
    }
}
