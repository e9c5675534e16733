//! An instance's home on disk: finding it, filling an empty one, and editing its files.

pub mod leftovers;
pub mod model_choice;
pub mod model_table;
pub mod services;
pub mod settings;
pub mod workspace;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alice_agent::Home;
use alice_agent::text::{random_code, sha256};
use alice_sandbox::temporary;
use anyhow::{Result, anyhow, bail};

use crate::embedded::ALPHA_CONFIG;

/// Socket addresses hold about 104 bytes.
const MAX_SOCKET_PATH_BYTES: usize = 100;
/// alpha-Alice's line under `[policy]`, and what any other home has in its place.
const ALWAYS_ASK: &str = "always_ask = true # every change waits for you: no standing approval counts";
const ASKS_AT_FIRST: &str =
    "# Every change waits for you, until you allow an addon, a folder or a job more: docs/project.md";

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The home that a command means. It is [named](Home::named) unless the next command would mean it anyway.
pub fn locate(given: Option<PathBuf>) -> Result<Home> {
    let home =
        find(given).ok_or_else(|| anyhow!("there is no home folder to use; name one with --home DIR"))?;
    // The variable may be set for the whole shell, or for this command alone.
    let is_implied =
        [None, variable("ALICE_HOME")].into_iter().all(|given| find(given).as_ref() == Some(&home));
    Ok(if is_implied { home } else { home.named() })
}

fn find(given: Option<PathBuf>) -> Option<Home> {
    let data_dir = || {
        let below_home =
            if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
        variable("XDG_DATA_HOME")
            .or_else(|| Some(variable("HOME")?.join(below_home)))
            .map(|dir| dir.join("alice"))
    };
    let path = given.or_else(|| Path::new("alice.toml").is_file().then(|| ".".into())).or_else(data_dir);
    path.map(|path| Home::new(&path))
}

/// Quotes `text` as one word for a shell, if it needs that.
pub fn shell_word(text: &str) -> String {
    let is_plain =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "=-_./:,@".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub fn how_to_resume(home: &Home, addon: Option<&str>) -> String {
    let addon = addon.map(|addon| format!(" {addon}")).unwrap_or_default();
    format!("{} releases it.", home.command(&format!("resume{addon}")))
}

/// The control socket is in `data/`, or in a private folder under `/tmp` if that path is too long.
pub fn socket_path(home: &Home) -> Result<PathBuf> {
    let path = home.data().join("control.sock");
    if path.as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
        return Ok(path);
    }
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/alice-{user}"));
    alice_store::create_private_dir(&folder)?;
    if !folder.symlink_metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == user) {
        bail!("{} is not your own folder; remove it, or give the home a shorter path", folder.display());
    }
    Ok(folder.join(format!("{}.sock", &sha256(path.as_os_str().as_encoded_bytes())[..24])))
}

pub fn kill_socket_path(control_socket: &Path) -> PathBuf {
    control_socket.with_extension("kill")
}

/// Stores a secret where `alice secret set` does.
pub fn store_secret(home: &Home, name: &str, value: &str) -> Result<()> {
    alice_store::create_private_dir(&home.secrets())?;
    leftovers::write_private(&home.secret_file(name), value.as_bytes())
}

/// Refuses a home that is not there. A path that was given may be mistyped, so only `init` and `run` make a home there.
pub fn require(home: &Home) -> Result<()> {
    if home.config_file().exists() {
        return Ok(());
    }
    check_unused(home)?;
    bail!("there is no home at {}; {} makes one", home.path().display(), home.named().command("init"))
}

/// Fills the home if it is empty. A folder that holds something else is left alone.
pub fn ensure(home: &Home) -> Result<()> {
    if home.config_file().exists() {
        return Ok(());
    }
    check_unused(home)?;
    fill(home, false)?;
    tell!("Wrote a new home in {}.", home.path().display());
    Ok(())
}

fn check_unused(home: &Home) -> Result<()> {
    // Another command may be filling it at this moment.
    let is_ours = |name: &str| {
        name.starts_with(".tmp")
            || name == "data"
            || ALPHA_CONFIG.iter().any(|(path, _)| path.split('/').next() == Some(name))
    };
    let mut entries = std::fs::read_dir(home.path()).into_iter().flatten().flatten();
    let is_in_use = entries.any(|entry| !is_ours(&entry.file_name().to_string_lossy()))
        || home.data().join("stamp.json").exists();
    if is_in_use && !home.config_file().exists() {
        let path = home.path().display();
        bail!("{path} is not empty and has no alice.toml; {} adds one", home.named().command("init"));
    }
    Ok(())
}

/// Writes the files that are missing, and never replaces one.
pub fn fill(home: &Home, alpha: bool) -> Result<()> {
    for (name, bytes) in ALPHA_CONFIG {
        let path = home.path().join(name);
        let text = String::from_utf8_lossy(bytes);
        let text = if alpha { text.into_owned() } else { with_own_identity(name, &text) };
        create(&path, &text).map_err(|error| anyhow!("{} cannot be written: {error}", path.display()))?;
    }
    Ok(())
}

fn with_own_identity(name: &str, text: &str) -> String {
    match name {
        "alice.toml" => text
            .replace("\"alpha-alice\"", &format!("\"alice-{}\"", random_code(8)))
            .replace(ALWAYS_ASK, ASKS_AT_FIRST)
            .replace("alpha-Alice", "Alice"),
        "connectors.json" => text.replace("\"a2a\": { \"enabled\": true", "\"a2a\": { \"enabled\": false"),
        _ => text.replace("alpha-Alice", "Alice"),
    }
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let _writing = temporary::hold(folder)?;
    let file = temporary::builder().tempfile_in(folder)?;
    std::fs::write(&file, text)?;
    match file.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != std::io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}
