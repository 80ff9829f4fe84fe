//! Kinds of helper: the built-in ones, and one for each Markdown file in the home's `helpers`.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use wakeful_tools::FrontMatter;
use wakeful_tools::skills::format;
use wakeful_turn::{HELPER_MODEL, Kind, MAIN_MODEL, Offer, Rank, ToolInfo};

use crate::api::shapes::BadFile;
use crate::home::read_text;
use crate::settings::Settings;

/// Each kind is a line of every bot's prompt.
const MAX_FILES: usize = 100;
const DESCRIPTION_CHARS: usize = 300;
const MAX_FILE_BYTES: u64 = 100_000;

/// Only a server knows its `tools`. Without them, any name of a tool passes.
pub fn load(
    folder: &Path,
    settings: &Settings,
    tools: Option<&[ToolInfo]>,
) -> (Vec<Kind>, Vec<BadFile>) {
    let bad = |path: &Path, detail| BadFile { path: path.display().to_string(), detail };
    let (mut kinds, mut problems, mut names) = (Kind::built_in(), Vec::new(), BTreeSet::new());
    let paths = match files(folder) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            return (kinds, vec![bad(folder, format!("Cannot read the folder: {error}."))]);
        }
        paths => paths.unwrap_or_default(),
    };
    for path in paths {
        let detail = match read(&path, settings, tools) {
            Ok(_) if names.len() == MAX_FILES => {
                format!("The limit is {MAX_FILES} files. Remove one.")
            }
            Ok(kind) if !names.insert(kind.name.clone()) => {
                format!("Another file has the name `{}`. Change one of them.", kind.name)
            }
            Ok(kind) => {
                kinds.retain(|built_in| built_in.name != kind.name);
                kinds.push(kind);
                continue;
            }
            Err(why) => why,
        };
        problems.push(bad(&path, detail));
    }
    (kinds, problems)
}

/// In a fixed order, since the prompt lists them.
fn files(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut paths: BTreeSet<_> =
        folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with(".md") && !name.starts_with('.') && name != "readme.md"
    });
    Ok(paths)
}

fn read(path: &Path, settings: &Settings, tools: Option<&[ToolInfo]>) -> Result<Kind, String> {
    let cannot_read = |error| format!("Cannot read it: {error}.");
    let metadata = path.metadata().map_err(cannot_read)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(format!("It must be a file of up to {} KB.", MAX_FILE_BYTES / 1000));
    }
    let text = read_text(path).map_err(cannot_read)?;
    let front = FrontMatter::read(&text)?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = format::name(front.text("name")?.as_deref().unwrap_or(&stem))?;
    let description = front
        .text("description")?
        .ok_or("It has no `description`. Say in its front matter which tasks this kind is for.")?;
    let instructions = Some(front.body.trim()).filter(|body| !body.is_empty());
    let model = front.text("model")?.filter(|name| !name.eq_ignore_ascii_case("inherit"));
    let chosen = |names: Vec<String>| names.iter().map(|name| tool(name, tools)).collect();
    Ok(Kind {
        name,
        description: description.chars().take(DESCRIPTION_CHARS).collect(),
        instructions: instructions
            .ok_or("It has no instructions after its front matter.")?
            .to_owned(),
        model: model.map(|name| self::model(&name, settings)).transpose()?,
        tools: front.words("tools")?.map(chosen).transpose()?,
    })
}

fn model(name: &str, settings: &Settings) -> Result<String, String> {
    let known = settings.models.keys().map(String::as_str).chain([MAIN_MODEL, HELPER_MODEL]);
    one_of(known.collect(), name).map_err(|known| {
        format!("There is no model `{name:.100}`. Use one of {known}, or add it to wakeful.toml.")
    })
}

fn tool(name: &str, tools: Option<&[ToolInfo]>) -> Result<String, String> {
    let Some(tools) = tools else { return Ok(name.to_owned()) };
    let known = tools.iter().filter(|tool| tool.rank != Rank::Bot && tool.offer != Offer::Never);
    one_of(known.map(|tool| &*tool.spec.name).collect(), name)
        .map_err(|known| format!("A helper has no tool `{name:.100}`. Choose from {known}."))
}

/// The error lists them.
fn one_of(known: BTreeSet<&str>, name: &str) -> Result<String, String> {
    let found = known.iter().find(|known| known.eq_ignore_ascii_case(name));
    found.map(|name| (*name).to_owned()).ok_or_else(|| Vec::from_iter(known).join(", "))
}
