//! `data/recordings/ADDON/owner/` and `strangers/`, with one file for each call.
//!
//! A file is named `TIME-ID-CHAT.json`, where `CHAT` is a hash, so even a damaged one is pruned and forgotten.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use alice_store::{ChatId, Result, StoreError, file_name};
use jiff::Timestamp;
use serde_json::json;

use super::format::{FormatError, RecordedCall};
use crate::config::RecordingsConfig;
use crate::home::Home;
use crate::text::{random_code, sha256};

const OWNER: &str = "owner";
const STRANGERS: &str = "strangers";
/// Ends the name of a file while it is written.
const UNFINISHED: &str = "part";

/// A recorded call that has not been read.
pub struct Listed {
    pub id: String,
    pub at: Timestamp,
    pub is_owners: bool,
    pub path: PathBuf,
    chat: String,
}

impl Listed {
    fn at_path(path: PathBuf) -> Option<Self> {
        let (time, rest) = path.file_stem()?.to_str()?.split_once('-')?;
        let (id, chat) = rest.split_once('-').map(|(id, chat)| (id.to_owned(), chat.to_owned()))?;
        let (at, is_owners) =
            (Timestamp::from_microsecond(time.parse().ok()?).ok()?, path.parent()?.ends_with(OWNER));
        Some(Self { id, at, is_owners, path, chat })
    }

    pub fn read(&self) -> Result<RecordedCall, FormatError> {
        RecordedCall::read(&fs::read(&self.path)?)
    }

    fn is_expired(&self, config: &RecordingsConfig, now: Timestamp) -> bool {
        now.duration_since(self.at).as_secs_f64() > config.max_age.0.as_secs_f64()
    }
}

pub struct RecordingFolder(PathBuf);

impl RecordingFolder {
    pub fn of(home: &Home) -> Self {
        Self(home.data().join(alice_store::RECORDINGS))
    }

    /// The folders of one addon, or of all.
    fn parts(&self, addon: Option<&str>) -> Result<Vec<PathBuf>> {
        let addons = match addon {
            Some(addon) => vec![self.0.join(file_name(addon))],
            None => paths_in(&self.0)?,
        };
        Ok(addons.iter().flat_map(|addon| [OWNER, STRANGERS].map(|part| addon.join(part))).collect())
    }

    /// An addon's calls, the oldest first.
    pub fn list(&self, addon: &str, config: &RecordingsConfig) -> Result<Vec<Listed>> {
        let mut calls = Vec::new();
        for part in self.parts(Some(addon))? {
            calls.extend(calls_in(&part)?);
        }
        let now = Timestamp::now();
        calls.retain(|call| {
            !call.is_expired(config, now) && call.path.extension() != Some(UNFINISHED.as_ref())
        });
        calls.sort_by_key(|call| call.at);
        Ok(calls)
    }

    /// It is not synced, since the checksum tells what a crash has damaged.
    pub(super) fn add(
        &self,
        addon: &str,
        is_owners: bool,
        at: Timestamp,
        chat: &ChatId,
        text: &str,
    ) -> Result<()> {
        let folder = self.0.join(file_name(addon)).join(if is_owners { OWNER } else { STRANGERS });
        let path =
            folder.join(format!("{}-{}-{}.json", at.as_microsecond(), random_code(8), chat_hash(chat)));
        let unfinished = path.with_extension(UNFINISHED);
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&unfinished)?
                .write_all(text.as_bytes())?;
            fs::rename(&unfinished, &path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&unfinished))).map_err(|error| failed(&path, error))
    }

    /// Keeps the latest calls that are within the limits.
    pub(super) fn prune(&self, addon: Option<&str>, config: &RecordingsConfig, now: Timestamp) -> Result<()> {
        for part in self.parts(addon)? {
            let (mut calls, mut count, mut bytes) = (calls_in(&part)?, 0, 0);
            calls.sort_by_key(|call| Reverse(call.at));
            for call in calls {
                let size = call.path.metadata().map_or(0, |file| file.len());
                // One that could never fit pushes out no other.
                let could_fit = size <= config.max_size.0;
                if could_fit {
                    (count, bytes) = (count + 1, bytes + size);
                }
                if !could_fit
                    || count > config.max_calls
                    || bytes > config.max_size.0
                    || call.is_expired(config, now)
                {
                    unless_gone(&call.path, fs::remove_file(&call.path))?;
                }
            }
        }
        Ok(())
    }

    /// Deletes every addon's calls that are too old. It reads only their names.
    pub(super) fn delete_expired(&self, config: &RecordingsConfig, now: Timestamp) -> Result<()> {
        let calls = self.all()?;
        let mut expired = calls.iter().filter(|call| call.is_expired(config, now));
        expired.try_for_each(|call| unless_gone(&call.path, fs::remove_file(&call.path)))
    }

    fn all(&self) -> Result<Vec<Listed>> {
        let mut calls = Vec::new();
        for part in self.parts(None)? {
            calls.extend(calls_in(&part)?);
        }
        Ok(calls)
    }

    /// Deletes a chat's calls, and the calls of other chats that were told its messages or jobs. Returns whether it
    /// had any of its own.
    pub(super) fn forget(&self, chat: &ChatId) -> Result<bool> {
        let calls = self.all()?;
        let holds = |call: &Listed, texts: &[&str]| {
            let stored = fs::read(&call.path).unwrap_or_default();
            let stored = String::from_utf8_lossy(&stored);
            texts.iter().any(|text| stored.contains(text))
        };
        let excerpt = format!(r#""connector":{},"chat":{}"#, json!(chat.connector), json!(chat.chat));
        let (job, own) = (format!(r#""stranger":{}"#, json!(chat.to_string())), chat_hash(chat));
        let (mut gone, others): (Vec<_>, Vec<_>) =
            calls.iter().partition(|call| call.chat == own || holds(call, &[&excerpt, &job]));
        // The tool that was told may have passed it on to its caller, and that to a program.
        let told: HashSet<_> = gone.iter().map(|call| call.chat.clone()).collect();
        let passed_on = ["catalog.invoke", "skills.run", r#""call":{"program":"#];
        gone.extend(others.into_iter().filter(|call| told.contains(&call.chat) && holds(call, &passed_on)));
        gone.iter().try_for_each(|call| unless_gone(&call.path, fs::remove_file(&call.path)))?;
        Ok(told.contains(&own))
    }

    pub fn remove(&self, addon: &str) -> Result<()> {
        let folder = self.0.join(file_name(addon));
        unless_gone(&folder, fs::remove_dir_all(&folder))
    }
}

fn chat_hash(chat: &ChatId) -> String {
    sha256(chat.to_string())[..16].to_owned()
}

fn calls_in(folder: &Path) -> Result<Vec<Listed>> {
    Ok(paths_in(folder)?.into_iter().filter_map(Listed::at_path).collect())
}

fn paths_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    unless_gone(folder, paths)
}

fn unless_gone<T: Default>(path: &Path, result: io::Result<T>) -> Result<T> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(T::default())
        }
        result => result.map_err(|error| failed(path, error)),
    }
}

fn failed(path: &Path, source: io::Error) -> StoreError {
    StoreError::Io { path: path.to_owned(), source }
}
