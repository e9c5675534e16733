//! Branches, tags and `HEAD`. Only what has the form of an id or a reference's name is passed on.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Read, Seek, SeekFrom};

use super::error::{RepositoryError, Result};
use super::git_folder::{GitFolder, read_text};
use super::object::ObjectId;
use super::{join, records};
use crate::files::MountReader;

const MAX_REFERENCES: usize = 200_000;
const MAX_WORKTREES: usize = 1000;
const MAX_NAME_BYTES: usize = 300;
/// How much of the end of the log of `HEAD` is searched.
const MAX_LOG_BYTES: u64 = 4 << 20;
const HEADS: [&str; 6] = ["HEAD", "ORIG_HEAD", "FETCH_HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

pub(super) fn is_reference_name(name: &str) -> bool {
    let is_forbidden = |character: char| character.is_control() || " ~^:?*[\\".contains(character);
    name.starts_with("refs/")
        && name.len() <= MAX_NAME_BYTES
        && !name.contains(is_forbidden)
        && !name.split('/').any(|part| part.starts_with('.') || part.ends_with(".lock"))
}

pub(super) fn list(mount: &MountReader, git: &GitFolder) -> Result<Vec<records::Reference>> {
    const TOO_MANY: RepositoryError =
        RepositoryError::TooLarge { what: "number of references", limit: "200,000" };
    let mut targets = BTreeMap::new();
    let packed = read_text(mount, &join(&git.common, "packed-refs"))?.unwrap_or_default();
    for line in packed.lines().filter(|line| !line.starts_with(['#', '^'])) {
        let entry = line.split_once(' ').and_then(|(id, name)| Some((ObjectId::parse(id)?, name)));
        let (id, name) = entry.ok_or(RepositoryError::Damaged("packed-refs"))?;
        if is_reference_name(name) {
            targets.insert(name.to_owned(), id.to_string());
        }
        if targets.len() > MAX_REFERENCES {
            return Err(TOO_MANY);
        }
    }

    let (mut folders, mut seen) = (vec!["refs".to_owned()], targets.len());
    while let Some(folder) = folders.pop() {
        let names = mount.list(&join(&git.common, &folder))?;
        seen += names.len();
        if seen > MAX_REFERENCES {
            return Err(TOO_MANY);
        }
        for name in names.iter().map(|name| join(&folder, name)).filter(|name| is_reference_name(name)) {
            let path = join(&git.common, &name);
            if mount.is_folder(&path)? {
                folders.push(name);
            } else {
                targets
                    .insert(name, read_target(mount, &path)?.ok_or(RepositoryError::Damaged("reference"))?);
            }
        }
    }
    for name in HEADS {
        let path = join(&git.own, name);
        if mount.exists(&path)? {
            targets.extend(read_target(mount, &path)?.map(|target| (name.to_owned(), target)));
        }
    }
    if !targets.contains_key("HEAD") {
        return Err(RepositoryError::Damaged("HEAD"));
    }
    let worktrees = mount.list(&join(&git.common, "worktrees"))?;
    let heads = worktrees
        .iter()
        .take(MAX_WORKTREES)
        .map(|name| format!("worktrees/{name}/HEAD"))
        .chain(["HEAD".into()]);
    let checked_out: BTreeSet<_> =
        heads.filter_map(|head| read_target(mount, &join(&git.common, &head)).ok()?).collect();
    let reference = |(name, target): (String, String)| records::Reference {
        is_checked_out: checked_out.contains(&name),
        upstream: name.strip_prefix("refs/heads/").and_then(|branch| git.config.upstream(branch)),
        name,
        target,
    };
    Ok(targets.into_iter().map(reference).collect())
}

fn read_target(mount: &MountReader, path: &str) -> Result<Option<String>> {
    let mut start = Vec::new();
    mount.open(path)?.take(2 * MAX_NAME_BYTES as u64).read_to_end(&mut start)?;
    Ok(match start.strip_prefix(b"ref: ").map(String::from_utf8_lossy) {
        Some(name) => Some(name.trim().to_owned()).filter(|name| is_reference_name(name)),
        None => start.get(..40).and_then(ObjectId::parse).map(|id| id.to_string()),
    })
}

/// The rest of the log is not served, because it names the addresses of remotes.
pub(super) fn last_checkout(mount: &MountReader, git: &GitFolder) -> Result<Option<records::Checkout>> {
    let mut file = match mount.open(&join(&git.own, "logs/HEAD")) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_LOG_BYTES)))?;
    let mut log = Vec::new();
    file.take(MAX_LOG_BYTES).read_to_end(&mut log)?;
    Ok(String::from_utf8_lossy(&log).lines().rev().find_map(|line| {
        let (head, message) = line.split_once('\t')?;
        let (_, name) = message.strip_prefix("checkout: moving from ")?.split_once(" to ")?;
        Some(records::Checkout {
            name: name.to_owned(),
            id: ObjectId::parse(head.split(' ').nth(1)?)?.to_string(),
        })
    }))
}
