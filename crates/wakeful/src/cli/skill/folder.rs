//! Finds skills on this machine, and reads them.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use wakeful_tools::skills::format::{self, SKILL_MD};

use crate::api::shapes::{NewSkill, NewSkillFile};
use crate::home::read_text;

/// What other programs leave in a folder. It is neither searched nor part of a skill.
const CLUTTER: [&str; 8] = [
    ".git",
    ".venv",
    "node_modules",
    "__pycache__",
    "__MACOSX",
    ".DS_Store",
    "Icon\r",
    "Thumbs.db",
];

/// A skill's folder, or a `SKILL.md`, or a folder that could not be searched.
pub fn find(root: &Path) -> Vec<(PathBuf, Result<()>)> {
    let (mut found, mut seen, mut left) = (Vec::new(), BTreeSet::new(), vec![root.to_owned()]);
    while let Some(path) = left.pop() {
        // Skills are often installed as links, and links may form a ring.
        if path.canonicalize().is_ok_and(|real| !seen.insert(real)) {
            continue;
        }
        match entries(&path) {
            _ if path.is_file() => found.push((path, Ok(()))),
            Ok(inside) if inside.iter().any(|it| is_skill_md(it)) => found.push((path, Ok(()))),
            Ok(inside) => left.extend(inside.into_iter().rev().filter(|path| path.is_dir())),
            Err(error) => found.push((path, Err(error))),
        }
    }
    found
}

/// Also returns its name. A file comes alone, unless its folder has the skill's name.
pub fn read(path: &Path) -> Result<(String, NewSkill)> {
    let (path, is_folder) = (std::path::absolute(path)?, path.is_dir());
    let file = match is_folder {
        true => entries(&path)?.into_iter().find(|it| is_skill_md(it)).context("It has gone.")?,
        false => path.clone(),
    };
    let folder = file.parent().unwrap_or(&file).canonicalize()?;
    let folder_name = name_of(&folder);
    let fallback = match is_skill_md(&file) {
        true => folder_name.clone(),
        false => file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    };
    format::check_size(1, size(&file)?).map_err(Error::msg)?;
    let text = read_text(&file).with_context(|| format!("Cannot read {}", name_of(&file)))?;
    let name = format::bundle(&text, Some(&fallback), Vec::new()).map_err(Error::msg)?.name;

    let is_whole =
        is_folder || is_skill_md(&file) && format::name(&folder_name).as_ref() == Ok(&name);
    let files = is_whole.then(|| files(&folder, &name_of(&file))).transpose()?;
    Ok((name.clone(), NewSkill { text, name: Some(name), files, note: None }))
}

/// All but `own`. A link stands for what it leads to, which must be in the folder too: a skill that
/// was downloaded must not carry off other files of this machine.
fn files(folder: &Path, own: &str) -> Result<Vec<NewSkillFile>> {
    let (mut files, mut count, mut bytes, mut left) = (Vec::new(), 0, 0, entries(folder)?);
    left.retain(|path| name_of(path) != own);
    while let Some(place) = left.pop() {
        let path = place.strip_prefix(folder)?;
        let path = path
            .to_str()
            .with_context(|| format!("Rename {}: it is not Unicode.", path.display()))?;
        let path = format::path(path).map_err(Error::msg)?;
        let real = place.canonicalize().with_context(|| format!("Cannot read {path}"))?;
        ensure!(
            real.starts_with(folder),
            "{path} is a link that leads out of the skill's folder. Put a copy there."
        );
        if real.is_dir() {
            let is_ring = place
                .ancestors()
                .skip(1)
                .any(|above| above.canonicalize().is_ok_and(|it| it == real));
            ensure!(!is_ring, "{path} is a link to a folder that holds it. Remove it.");
            // Links among folders can multiply them, so they count too.
            count += usize::from(place.is_symlink());
            left.extend(entries(&place)?);
        } else {
            (count, bytes) = (count + 1, bytes + size(&real)?);
        }
        format::check_size(count, bytes).map_err(Error::msg)?;
        if real.is_file() {
            let content = fs::read(&real).with_context(|| format!("Cannot read {path}"))?;
            let executable = Some(real.metadata()?.permissions().mode() & 0o100 != 0);
            files.push(NewSkillFile { path, base64: BASE64_STANDARD.encode(content), executable });
        }
    }
    Ok(files)
}

/// Reading a pipe or a device might never end.
fn size(path: &Path) -> Result<usize> {
    let metadata = path.metadata().with_context(|| format!("Cannot read {}", name_of(path)))?;
    ensure!(metadata.is_file(), "{} is not an ordinary file. Remove it.", name_of(path));
    Ok(metadata.len().try_into()?)
}

/// In order.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let paths: BTreeSet<_> = paths.with_context(|| format!("Cannot read {}", folder.display()))?;
    Ok(paths.into_iter().filter(|path| !CLUTTER.contains(&&*name_of(path))).collect())
}

fn is_skill_md(path: &Path) -> bool {
    name_of(path).eq_ignore_ascii_case(SKILL_MD)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
