//! Writing and editing files. A file is replaced whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use tokio::sync::Mutex;
use tokio::task::{JoinError, spawn_blocking};

use crate::path::{explain, resolve};
use crate::protocol::Reply;
use crate::read;

const MAX_EDIT_BYTES: usize = 16_000_000;

/// Changes files one at a time, so that two bots editing one file do not undo each other.
pub async fn in_turn<T: Send + 'static>(
    change: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    static TURN: Mutex<()> = Mutex::const_new(());
    let _turn = TURN.lock().await;
    spawn_blocking(change).await
}

pub fn write(path: &str, content: &str) -> Result<String, String> {
    let path = destination(path)?;
    save(&path, content.as_bytes(), true).map_err(|error| explain("write", &path, &error))?;
    Ok(format!("Wrote {} bytes to {}.", content.len(), path.display()))
}

pub fn put(path: &str, bytes: &[u8], replace: bool) -> Result<Reply, String> {
    let path = destination(path)?;
    match save(&path, bytes, replace) {
        Ok(()) => Ok(Reply::Done),
        Err(_) if !replace && path.symlink_metadata().is_ok() => Ok(Reply::Exists),
        Err(error) => Err(explain("write", &path, &error)),
    }
}

pub fn edit(path: &str, old: &str, new: &str) -> Result<String, String> {
    let bytes = read::whole(path, MAX_EDIT_BYTES)?;
    let path = resolve(path)?;
    let name = path.display();
    let text = String::from_utf8(bytes)
        .map_err(|_| format!("{name} is not UTF-8 text. Change it in the shell."))?;
    let (text, line) =
        substitute(&text, old, new).map_err(|why| format!("{name} was not changed. {why}"))?;
    save(&path, text.as_bytes(), true).map_err(|error| explain("write", &path, &error))?;
    Ok(format!("Edited {name} at line {line}."))
}

fn destination(path: &str) -> Result<PathBuf, String> {
    let names_a_folder = path.ends_with('/');
    let path = resolve(path)?;
    let name = path.display();
    if names_a_folder || fs::metadata(&path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(format!("{name} is a folder, pipe or device. Give the path of a file."));
    }
    Ok(path)
}

fn save(path: &Path, bytes: &[u8], replace: bool) -> io::Result<()> {
    let path = if path.is_symlink() { path.canonicalize()? } else { path.to_owned() };
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let permissions = match fs::metadata(&path) {
        Ok(metadata) => {
            rustix::fs::access(&path, Access::WRITE_OK)?;
            metadata.permissions()
        }
        Err(_) => Permissions::from_mode(0o644),
    };
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    if replace { file.persist(&path) } else { file.persist_noclobber(&path) }?;
    Ok(())
}

/// The text with its one `old` replaced, and the number of the line where that starts. Line
/// endings need not match, and all that lies outside the match keeps its bytes.
fn substitute(text: &str, old: &str, new: &str) -> Result<(String, usize), String> {
    let plain = |text: &str| text.replace("\r\n", "\n");
    let [old, new] = [old, new].map(|text| plain(text.trim_start_matches('\u{feff}')));
    if old.is_empty() {
        return Err("`old` is empty. Give the text to replace, or use `write_file`.".to_owned());
    }
    if old == new {
        return Err("`old` and `new` are the same. Put the changed text in `new`.".to_owned());
    }

    let searched = plain(text);
    let line_at = |at: usize| searched.split_at(at).0.matches('\n').count() + 1;
    let (Some(start), Some(last)) = (searched.find(&old), searched.rfind(&old)) else {
        let squeeze = |text: &str| text.replace(char::is_whitespace, "");
        let hint = match squeeze(&searched).contains(&squeeze(&old)) {
            true => ", though it is with other spaces, tabs or line breaks",
            false => "",
        };
        return Err(format!("`old` is not in it{hint}. Read the file, and copy the text exactly."));
    };
    if start != last {
        return Err(format!(
            "`old` is in it more than once, first at line {} and last at line {}. Add the text \
             around the one you mean to `old` and `new`.",
            line_at(start),
            line_at(last)
        ));
    }

    // The nth CRLF stands n bytes earlier in `searched` than in `text`.
    let in_text = |at: usize| {
        let endings = text.match_indices("\r\n").enumerate();
        at + endings.take_while(|(nth, (index, _))| index - nth < at).count()
    };
    let before = text.split_at(in_text(start)).0;
    let after = text.split_at(in_text(start + old.len())).1;
    let mostly_crlf = (text.len() - searched.len()) * 2 > searched.matches('\n').count();
    let new = if mostly_crlf { new.replace('\n', "\r\n") } else { new };
    Ok((format!("{before}{new}{after}"), line_at(start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_byte_order_mark_and_the_line_endings() {
        let cases = [
            ("\u{feff}a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "\u{feff}x\r\ny\r\nz\r\nc\r\n"),
            ("\u{feff}a\r\nb\r\n", "\u{feff}a\r\n", "", "\u{feff}b\r\n"),
            ("a\r\nb\r\nc", "\nb", "", "a\r\nc"),
            ("a\r\n汉\nc\nd\r\ne\n", "汉\nc", "字\r\n字", "a\r\n字\n字\nd\r\ne\n"),
        ];
        for (text, old, new, edited) in cases {
            assert_eq!(substitute(text, old, new).unwrap().0, edited);
        }
    }

    #[test]
    fn an_edit_needs_exactly_one_match() {
        let why = |text, old| substitute(text, old, "new").unwrap_err();
        assert!(why("a\nb\na\n", "a").contains("first at line 1 and last at line 3"));
        assert!(why("aaa", "aa").contains("more than once"));
        assert!(why("\tif a", "  if a").contains("other spaces"));
        assert!(why("a", "b").contains("not in it."));
        assert!(why("a", "").contains("empty"));
    }

    #[test]
    fn a_write_goes_through_a_link_and_keeps_the_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (script, link) = (folder.path().join("new/run.sh"), folder.path().join("link"));
        write(script.to_str().unwrap(), "one").unwrap();
        fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
        std::os::unix::fs::symlink(&script, &link).unwrap();

        write(link.to_str().unwrap(), "two").unwrap();
        assert_eq!(fs::read_to_string(&script).unwrap(), "two");
        assert_eq!(fs::metadata(&script).unwrap().permissions().mode() & 0o777, 0o755);
    }
}
