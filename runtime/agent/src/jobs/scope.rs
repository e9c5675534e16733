//! A job's scope: the paths that its runs may write, and the URLs that they may fetch, without asking.

use std::path::{Component, Path, PathBuf};

use alice_sandbox::{ChangedPath, Mount, exact_url};
use alice_store::{Job, JobScope};
use serde_json::json;

use crate::config::{Config, SKILLS, UPLOADS};
use crate::error::AgentError;
use crate::home::real_path;
use crate::text::{head, visible_line};

const MAX_ENTRIES: usize = 32;
const MAX_ENTRY_BYTES: usize = 2048;
/// Each run's message holds the whole scope.
const MAX_BYTES: usize = 16 * 1024;

#[derive(Debug, thiserror::Error)]
enum EntryError {
    #[error("it must have 1 to {MAX_ENTRY_BYTES} bytes, and no control characters")]
    Unreadable,
    #[error("it has `..` in it")]
    Climbs,
    #[error("it is a pattern; name the file, or the folder that holds them all")]
    PathPattern,
    #[error("it lies outside every mount that can be written; those are: {0}")]
    Outside(String),
    #[error("the mount `{0}` is read-only there")]
    ReadOnly(String),
    #[error("it is excluded from the mount `{0}`")]
    Excluded(String),
    #[error("a folder on the way to it is a file")]
    BeneathFile,
    #[error("it must be a whole URL, such as https://example.com/feed.xml")]
    NotHttp,
    #[error("it is a pattern; name each URL exactly")]
    UrlPattern,
    #[error("{0}")]
    BadUrl(String),
}

/// Checks a scope as it was written, and gives each entry one spelling. `mounts` are those of the job's chat, the
/// working one first. A stranger's paths are never read as this machine's, so that they reveal nothing of it.
pub(super) fn parse(
    write: &[String],
    fetch: &[String],
    mounts: &[Mount],
    is_owners: bool,
) -> Result<JobScope, AgentError> {
    let write = parse_list(write, "write", |text| parse_path(text, mounts, is_owners))?;
    let fetch = parse_list(fetch, "fetch", parse_url)?;
    if write.iter().chain(&fetch).map(String::len).sum::<usize>() > MAX_BYTES {
        return Err(AgentError::Invalid(format!("a job's scope can have at most {MAX_BYTES} bytes")));
    }
    Ok(JobScope { write, fetch })
}

fn parse_list(
    texts: &[String],
    verb: &str,
    parse: impl Fn(&str) -> Result<String, EntryError>,
) -> Result<Vec<String>, AgentError> {
    if texts.len() > MAX_ENTRIES {
        return Err(AgentError::Invalid(format!("a job can name at most {MAX_ENTRIES} things to {verb}")));
    }
    let mut entries = Vec::new();
    for text in texts.iter().map(|text| text.trim()) {
        let is_readable = (1..=MAX_ENTRY_BYTES).contains(&text.len()) && !text.contains(char::is_control);
        let entry = if is_readable { parse(text) } else { Err(EntryError::Unreadable) }.map_err(|error| {
            // What comes before an `@` in a URL may be a password.
            let shown = text.rsplit_once('@').filter(|_| text.contains("://")).map_or(text, |(_, rest)| rest);
            AgentError::Invalid(format!("a job cannot {verb} `{}`: {error}", visible_line(head(shown, 200))))
        })?;
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    Ok(entries)
}

fn parse_url(text: &str) -> Result<String, EntryError> {
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !matches!(scheme.as_deref(), Some("http" | "https")) || text.contains(char::is_whitespace) {
        return Err(EntryError::NotHttp);
    }
    if text.ends_with('*') || text.contains("://*") {
        return Err(EntryError::UrlPattern);
    }
    exact_url(text).map_err(|error| EntryError::BadUrl(error.to_string()))
}

fn parse_path(text: &str, mounts: &[Mount], is_owners: bool) -> Result<String, EntryError> {
    let written = Path::new(text);
    if written.components().any(|part| part == Component::ParentDir) {
        return Err(EntryError::Climbs);
    }
    if text.contains('*') {
        return Err(EntryError::PathPattern);
    }
    let outside = || {
        let writable = mounts.iter().filter(|mount| mount.writable).map(|mount| format!("/{}", mount.name));
        EntryError::Outside(writable.collect::<Vec<_>>().join(", "))
    };
    let is_built_in = |name: &&str| written.starts_with(format!("/{name}"));
    let Some((named, path)) = locate(written, mounts, is_owners) else {
        let built_in = [UPLOADS, SKILLS].into_iter().find(is_built_in);
        return Err(built_in.map_or_else(outside, |name| EntryError::ReadOnly(name.into())));
    };
    // A change is made where a link leads, so that is what the owner must be shown.
    let real = real_path(&named.root.join(path));
    let path = real.strip_prefix(real_path(&named.root)).map_err(|_| outside())?;
    if named.excludes(path) {
        return Err(EntryError::Excluded(named.name.clone()));
    }
    if !named.allows_change(path) {
        return Err(EntryError::ReadOnly(named.name.clone()));
    }
    if real.ancestors().skip(1).any(Path::is_file) {
        return Err(EntryError::BeneathFile);
    }
    let path = path.to_str().ok_or(EntryError::Unreadable)?;
    Ok(format!("/{}/{path}", named.name).trim_end_matches('/').to_owned())
}

/// The mount that a written path means, and the path within it.
fn locate<'m>(written: &Path, mounts: &'m [Mount], is_owners: bool) -> Option<(&'m Mount, PathBuf)> {
    if written.is_absolute() {
        let real = is_owners.then(|| real_path(written));
        let holds =
            |mount: &'m Mount| Some((mount, real.as_ref()?.strip_prefix(&mount.root).ok()?.to_owned()));
        let innermost = mounts.iter().filter_map(holds).min_by_key(|(_, path)| path.components().count());
        return innermost.or_else(|| in_named_mount(written, mounts));
    }
    let (working, first) = (mounts.first()?, written.iter().next()?);
    if first == "~" {
        return None;
    }
    // Tools read a relative path in the working mount, so what is there comes before a mount of the same name.
    let is_there = working.root.join(first).symlink_metadata().is_ok() || first == ".";
    let named = if is_there { None } else { in_named_mount(&Path::new("/").join(written), mounts) };
    named.or(Some((working, written.components().collect())))
}

/// Reads `/MOUNT/PATH`.
fn in_named_mount<'m>(path: &Path, mounts: &'m [Mount]) -> Option<(&'m Mount, PathBuf)> {
    mounts
        .iter()
        .find_map(|mount| Some((mount, path.strip_prefix(format!("/{}", mount.name)).ok()?.to_owned())))
}

/// Whether each of these changes is to a path of the job's scope, is beneath one, or makes a folder that one lacks.
pub fn covers(config: &Config, job: &Job, changed: &[ChangedPath]) -> bool {
    let mounts = config.mounts_for(&job.origin).unwrap_or_default();
    let located = job.scope.write.iter().filter_map(|path| in_named_mount(Path::new(path), &mounts));
    // Real paths are compared, because a file can be reached through more than one mount.
    let scoped: Vec<_> = located.map(|(mount, path)| mount.root.join(path)).collect();
    changed.iter().all(|change| {
        let real = change.root.join(&change.path);
        scoped.iter().any(|path| real.starts_with(path) || change.is_new_folder && path.starts_with(&real))
    })
}

/// Tells the model what a run may do unasked, so that it can keep to that. It follows the run's time.
pub fn hint(config: &Config, job: &Job) -> String {
    let lists = [("write", &job.scope.write), ("fetch exactly", &job.scope.fetch)].into_iter();
    let counting = lists.filter(|(_, list)| !list.is_empty() && !config.always_asks(&job.origin));
    counting
        .map(|(verb, list)| format!("; without waiting for approval you can {verb} {}", json!(list)))
        .collect()
}

/// Why a job's scope does not count under this config, and what to edit.
pub fn warning(config: &Config, job: &Job) -> Option<String> {
    if job.scope.is_empty() || !config.always_asks(&job.origin) {
        return None;
    }
    Some(if config.policy.always_ask {
        "Its runs will ask all the same, because always_ask overrides a job's scope. To let it count, remove \
         `always_ask = true` under [policy] in alice.toml."
            .into()
    } else {
        format!(
            "Its runs will ask all the same, because it belongs to a stranger's chat. To let its scope count, set \
             `standing_approvals = true` under [chats.\"{}\"] in alice.toml.",
            job.origin.id
        )
    })
}
