//! Builds the app with Node.js, in a copy of its sources inside `OUT_DIR`, and lists the result
//! for `lib.rs` to embed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LOCK: &str = "package-lock.json";
const SOURCES: &[&str] =
    &["app", "worker", "package.json", LOCK, "tsconfig.json", "vite.config.ts", "vite.plugins.ts"];
const NEEDS: &str = "Wakeful's web app is built with Node.js (20.19, or 22.12 and later) and npm. \
    Install them from https://nodejs.org or with your package manager, then build again. \
    In a checkout, `make install` does that for you.";

fn main() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    if let Err(error) = build() {
        println!("cargo::error={error}");
        std::process::exit(1);
    }
}

fn build() -> io::Result<()> {
    check_node()?;
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let work = out.join("web");
    copy_sources(&work)?;

    // Written last, so that an install which was cut off is done again.
    let installed = work.join("node_modules/installed-lock.json");
    if fs::read(&installed).ok() != Some(fs::read(LOCK)?) {
        npm(&work, &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
        fs::copy(LOCK, installed)?;
    }
    npm(&work, &["run", "build"])?;
    fs::write(out.join("assets.rs"), list_assets(&work.join("dist"))?)
}

fn check_node() -> io::Result<()> {
    let version_of = |program| {
        let output = Command::new(program).arg("--version").output().ok();
        output
            .filter(|output| output.status.success())
            .map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned())
            .ok_or_else(|| io::Error::other(format!("There is no `{program}` on PATH. {NEEDS}")))
    };
    let version = version_of("node")?;
    let numbers: Vec<u32> = version.split(['v', '.']).flat_map(str::parse).collect();
    if !matches!(numbers[..], [20, (19..), ..] | [22, (12..), ..] | [(23..), ..]) {
        return Err(io::Error::other(format!("Node.js {version} is too old. {NEEDS}")));
    }
    version_of("npm").map(drop)
}

fn copy_sources(work: &Path) -> io::Result<()> {
    for source in SOURCES {
        if work.join(source).is_dir() {
            fs::remove_dir_all(work.join(source))?;
        }
        for file in files(Path::new(source))? {
            let copy = work.join(&file);
            fs::create_dir_all(copy.parent().unwrap_or(work))?;
            // `fs::copy` would carry over the permissions of read-only sources.
            fs::write(copy, fs::read(file)?)?;
        }
    }
    Ok(())
}

fn npm(work: &Path, arguments: &[&str]) -> io::Result<()> {
    let mut command = Command::new("npm");
    command.args(arguments).current_dir(work).env("NODE_ENV", "production");
    // Cargo reads this program's standard output as instructions.
    if command.stdout(io::stderr()).status()?.success() {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "The web app could not be built: `npm {}` failed, for the reason below. \
         The first build needs to reach npm's registry.",
        arguments.join(" ")
    )))
}

/// The source of a slice of `(path, Asset)`.
fn list_assets(dist: &Path) -> io::Result<String> {
    let mut rows = String::new();
    for file in files(dist)? {
        let media_type = match file.extension().and_then(|extension| extension.to_str()) {
            Some("gz") => continue,
            Some("css") => "text/css; charset=utf-8",
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("png") => "image/png",
            Some("svg") => "image/svg+xml",
            Some("webmanifest") => "application/manifest+json",
            _ => return Err(io::Error::other(format!("Give {file:?} a media type in build.rs."))),
        };
        let path = Path::new("/").join(file.strip_prefix(dist).map_err(io::Error::other)?);
        let gzip = match file.with_added_extension("gz") {
            packed if packed.exists() => format!("Some(include_bytes!({packed:?}))"),
            _ => "None".to_owned(),
        };
        rows += &format!(
            "({path:?}, Asset {{ media_type: {media_type:?}, bytes: include_bytes!({file:?}), \
             gzip: {gzip} }}),\n"
        );
    }
    Ok(format!("&[\n{rows}]"))
}

/// The file itself, or every file under the folder, in order.
fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path)? {
        found.extend(files(&entry?.path())?);
    }
    found.sort();
    Ok(found)
}
