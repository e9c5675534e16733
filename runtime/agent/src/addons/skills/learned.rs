//! A skill that Alice wrote: how it is shown for approval, and how it is saved.
//!
//! `root` is the folder of the chat's skills.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use alice_documents::NewSkill;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::folders::{self, INSTRUCTIONS, SCRIPT};
use super::front_matter::{MAX_DESCRIPTION_CHARS, as_name, one_line};
use super::{Library, Source};
use crate::error::{AgentError, Result};
use crate::text::{head, sha256};

const CHECK: &str = "scripts/check.sh";
const MAX_PART_BYTES: usize = 16 * 1024;

/// Checks a skill, and gives it the form in which it will be read back, so that what is checked and shown is what later runs.
pub fn tidied(mut skill: NewSkill) -> Result<NewSkill> {
    let name = as_name(&skill.name);
    if name.is_empty() || name != skill.name || !name.is_ascii() {
        let example = if name.is_empty() || !name.is_ascii() { "count-lines" } else { &name };
        return Err(AgentError::Invalid(format!(
            "`{}` cannot be a name. Use up to 64 of a-z, 0-9 and single hyphens, such as `{example}`.",
            head(&skill.name, 80)
        )));
    }
    skill.description = one_line(&skill.description);
    let is_fit = (1..=MAX_DESCRIPTION_CHARS).contains(&skill.description.chars().count());
    if !is_fit || skill.description.contains(char::is_control) {
        return Err(AgentError::Invalid(format!(
            "The description must be 1 to {MAX_DESCRIPTION_CHARS} printable characters."
        )));
    }
    let parts = [
        ("instructions", &mut skill.instructions),
        ("script", &mut skill.script),
        ("check", &mut skill.check),
    ];
    for (part, text) in parts {
        if text.trim().is_empty() || text.len() > MAX_PART_BYTES || text.contains('\0') {
            return Err(AgentError::Invalid(format!(
                "`{part}` must be 1 to {MAX_PART_BYTES} bytes of text."
            )));
        }
        let lines = text.trim_start_matches('\u{feff}').lines();
        *text = lines.flat_map(|line| [line.trim_end_matches('\r'), "\n"]).collect();
    }
    Ok(skill)
}

/// Text by path.
type Files = BTreeMap<String, String>;

fn digest(files: &Files) -> String {
    sha256(json!(files).to_string())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Learned {
    pub name: String,
    files: Files,
    replaces: Option<Earlier>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Earlier {
    digest: String,
    /// The number that it is kept under.
    version: u32,
}

impl Learned {
    /// Fails if the name belongs to a skill that is not this chat's to replace.
    pub fn new(skill: &NewSkill, root: &Path, library: &Library) -> Result<Self> {
        let NewSkill { name, description, instructions, script, check } = skill;
        let is_here =
            |source: &Source| matches!(source, Source::Folder { folder } if *folder == root.join(name));
        let is_ours = |other: &super::Skill| (other.name == *name) == is_here(&other.source);
        if !library.skills.iter().all(is_ours) {
            return Err(taken(name));
        }
        // A JSON string is a YAML string too.
        let page = format!("---\nname: {name}\ndescription: {}\n---\n\n{instructions}", json!(description));
        let files = [(INSTRUCTIONS, page), (SCRIPT, script.clone()), (CHECK, check.clone())];
        let files = files.into_iter().map(|(path, text)| (path.to_owned(), text)).collect();
        let mut learned = Self { name: name.clone(), files, replaces: None };
        let kept = fs::read_dir(learned.versions(root)).into_iter().flatten().flatten();
        let last = kept.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok()).max();
        let version = last.unwrap_or(0).saturating_add(1);
        learned.replaces = learned.saved_digest(root)?.map(|digest| Earlier { digest, version });
        Ok(learned)
    }

    pub fn changes_nothing(&self) -> bool {
        self.replaces.as_ref().is_some_and(|earlier| earlier.digest == digest(&self.files))
    }

    pub fn title(&self) -> &'static str {
        if self.replaces.is_some() { "replace a skill" } else { "save a skill" }
    }

    /// All of its text. Every line is marked, so that none can pass for a heading.
    pub fn preview(&self) -> String {
        let file = |path: &str| {
            let lines = self.files.get(path).into_iter().flat_map(|text| text.split_terminator('\n'));
            let heading = format!("@@ {}: {}/{path} @@\n", self.title(), self.name);
            lines.fold(heading, |shown, line| format!("{shown}+{line}\n"))
        };
        [INSTRUCTIONS, SCRIPT, CHECK].map(file).concat()
    }

    fn versions(&self, root: &Path) -> PathBuf {
        root.join(".versions").join(&self.name)
    }

    /// Where the version that it replaces goes.
    fn archive(&self, root: &Path) -> Option<PathBuf> {
        self.replaces.as_ref().map(|earlier| self.versions(root).join(earlier.version.to_string()))
    }

    /// The digest of what has its place now. A link, or a folder with other files, is someone's own work.
    fn saved_digest(&self, root: &Path) -> Result<Option<String>> {
        let folder = root.join(&self.name);
        let Ok(found) = folder.symlink_metadata() else { return Ok(None) };
        let paths = folders::files(&folder, folders::MAX_FILES);
        if !found.is_dir() || !paths.iter().all(|path| self.files.contains_key(path)) {
            return Err(taken(&self.name));
        }
        let files = paths.into_iter().map(|path| folders::read(&folder, &path).map(|text| (path, text)));
        Ok(Some(digest(&files.collect::<Result<_>>()?)))
    }

    /// Whether an install has got far enough that it must be finished.
    pub fn has_begun(&self, root: &Path) -> bool {
        match self.saved_digest(root) {
            Ok(Some(found)) => found == digest(&self.files),
            Ok(None) => self.archive(root).is_some_and(|archive| archive.exists()),
            Err(_) => false,
        }
    }

    /// Fails if its folder is no longer as it was when the owner was asked.
    pub fn check(&self, root: &Path) -> Result<()> {
        let found = self.saved_digest(root)?;
        let is_as_before = found.as_ref() == self.replaces.as_ref().map(|earlier| &earlier.digest)
            && !self.archive(root).is_some_and(|archive| archive.exists());
        if is_as_before || found == Some(digest(&self.files)) {
            return Ok(());
        }
        Err(AgentError::Conflict(format!("the skill `{}` has changed since; save it again", self.name)))
    }

    /// The folder appears whole, by one rename. Doing it again changes nothing.
    pub fn install(&self, root: &Path) -> Result<()> {
        if self.saved_digest(root)? == Some(digest(&self.files)) {
            return Ok(());
        }
        self.write(root).map_err(|error| {
            AgentError::Unavailable(format!("the skill `{}` cannot be written: {error}", self.name))
        })
    }

    fn is_installed(&self, root: &Path) -> bool {
        let folder = root.join(&self.name);
        self.saved_digest(root).is_ok_and(|found| found == Some(digest(&self.files)))
            && count_files(&folder).is_ok_and(|count| count == self.files.len())
    }

    /// Fails if its folder is no longer as the install left it, or the version that it replaced is gone.
    pub fn check_uninstall(&self, root: &Path) -> Result<()> {
        if self.is_installed(root) && self.archive(root).is_none_or(|archive| archive.is_dir()) {
            return Ok(());
        }
        Err(AgentError::Conflict(format!("the skill `{}` has changed since", self.name)))
    }

    /// Whether an uninstall has got far enough that it must be finished.
    pub fn is_being_uninstalled(&self, root: &Path) -> bool {
        let earlier = self.replaces.as_ref().map(|earlier| &earlier.digest);
        self.saved_digest(root).is_ok_and(|found| found.is_none() || found.as_ref() == earlier)
    }

    /// Takes the folder away, and puts back the version that it replaced. Doing it again changes nothing.
    pub fn uninstall(&self, root: &Path) -> Result<()> {
        let (discarded, folder) = (root.join(".draft"), root.join(&self.name));
        let discard = || if discarded.exists() { fs::remove_dir_all(&discarded) } else { Ok(()) };
        let remove = || {
            if self.is_installed(root) {
                discard().and_then(|()| fs::rename(&folder, &discarded))?;
            }
            if let Some(archive) = self.archive(root).filter(|archive| archive.exists() && !folder.exists()) {
                fs::rename(archive, &folder)?;
                // These stay if they hold other versions.
                let _ =
                    fs::remove_dir(self.versions(root)).and_then(|()| fs::remove_dir(root.join(".versions")));
            }
            discard().and_then(|()| if root.exists() { sync_up(root, root) } else { Ok(()) })
        };
        remove().map_err(|error: io::Error| {
            AgentError::Unavailable(format!("the skill `{}` cannot be taken away: {error}", self.name))
        })
    }

    pub(super) fn write_files(&self, folder: &Path) -> io::Result<()> {
        for (path, text) in &self.files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(&path, text)?;
        }
        Ok(())
    }

    fn write(&self, root: &Path) -> io::Result<()> {
        // Commits take turns, so whatever is in this folder was left by a crash.
        let (partial, folder) = (root.join(".draft"), root.join(&self.name));
        if partial.exists() {
            fs::remove_dir_all(&partial)?;
        }
        self.write_files(&partial)?;
        self.files.keys().try_for_each(|path| sync_up(&partial.join(path), root))?;
        let archive = self.archive(root).filter(|_| folder.exists());
        if let Some(archive) = &archive {
            fs::create_dir_all(self.versions(root))?;
            fs::rename(&folder, archive)?;
        }
        if let Err(error) = fs::rename(&partial, &folder) {
            archive.map_or(Ok(()), |archive| fs::rename(archive, &folder))?;
            return Err(error);
        }
        sync_up(&archive.unwrap_or(folder), root.parent().unwrap_or(root))
    }
}

/// Counts hidden files too, which are no part of a skill but are somebody's.
fn count_files(folder: &Path) -> io::Result<usize> {
    let count =
        |entry: fs::DirEntry| if entry.file_type()?.is_dir() { count_files(&entry.path()) } else { Ok(1) };
    fs::read_dir(folder)?.map(|entry| count(entry?)).sum()
}

/// Syncs `path` and each folder above it, as far as `top`.
fn sync_up(path: &Path, top: &Path) -> io::Result<()> {
    path.ancestors()
        .take_while(|path| path.starts_with(top))
        .try_for_each(|path| File::open(path)?.sync_all())
}

fn taken(name: &str) -> AgentError {
    AgentError::Conflict(format!(
        "The name `{name}` belongs to a skill that cannot be replaced. Choose another."
    ))
}
