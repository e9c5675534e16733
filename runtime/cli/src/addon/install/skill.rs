//! `SKILL.md` folders. Installing one copies it into `skills/`.

use std::fs;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use alice_agent::config::Config;
use alice_agent::text::{sha256, visible_line};
use alice_agent::{Home, Skill};
use alice_sandbox::temporary;
use anyhow::{Result, anyhow, bail};

use super::choices::Choices;
use super::show::{brief, section};
use crate::terminal::{STRONG, paint};

/// The hidden folders of `skills/` for those that are off, and for the versions that a rollback returns to.
pub const DISABLED: &str = ".disabled";
const PREVIOUS: &str = ".previous";
const MAX_FILES: usize = 2000;
const MAX_BYTES: u64 = 64 << 20;

pub struct Folder {
    path: PathBuf,
    pub skill: Skill,
    pub files: Vec<String>,
    /// Of each of `files`, as it was when the folder was opened.
    digests: Vec<Option<String>>,
}

fn digests(folder: &Path, files: &[String]) -> Vec<Option<String>> {
    files.iter().map(|file| fs::read(folder.join(file)).ok().map(sha256)).collect()
}

pub fn is_skill(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| Skill::is_instructions(&entry.path()))
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let refused = |cause: String| anyhow!("{} is refused: {cause}", path.display());
        let (skill, files) = Skill::open(path, MAX_FILES + 1).map_err(|error| refused(error.to_string()))?;
        let bytes: u64 =
            files.iter().filter_map(|file| path.join(file).metadata().ok()).map(|file| file.len()).sum();
        if files.len() > MAX_FILES || bytes > MAX_BYTES {
            return Err(refused(format!("a skill may have {MAX_FILES} files and {} MiB", MAX_BYTES >> 20)));
        }
        Ok(Self { path: path.to_owned(), skill, digests: digests(path, &files), files })
    }

    pub fn summary(&self) -> String {
        let script = if self.skill.runnable { " Its script runs with the shell's." } else { "" };
        format!(
            "{} (a SKILL.md folder)\n{}\nThe model will follow its instructions, so read them. It gets no grants.{script}{}{}",
            paint(STRONG, &self.skill.name),
            brief(&self.skill.description),
            section("Files", self.files.iter().map(|file| visible_line(file))),
            section("Warnings", self.skill.warnings.iter().map(|warning| visible_line(warning))),
        )
    }

    /// The files that are new, changed or gone, compared with `old`.
    fn difference(&self, old: &Self) -> Vec<String> {
        let content = |folder: &Self, file: &String| fs::read(folder.path.join(file)).ok();
        let gone = old.files.iter().filter(|file| !self.files.contains(file)).map(|file| ("-", file));
        let other = self.files.iter().filter(|file| content(self, file) != content(old, file));
        let other = other.map(|file| (if old.files.contains(file) { "~" } else { "+" }, file));
        gone.chain(other).map(|(mark, file)| format!("{mark} {}", visible_line(file))).collect()
    }

    fn copy_to(&self, target: &Path) -> std::io::Result<()> {
        for file in &self.files {
            let copy = target.join(file);
            fs::create_dir_all(copy.parent().unwrap_or(target))?;
            let mut source = fs::File::open(self.path.join(file))?;
            // Instructions may run a script by its path, so it stays executable.
            let mode = 0o666 | source.metadata()?.mode() & 0o111;
            let mut written = fs::File::options().write(true).create_new(true).mode(mode).open(copy)?;
            std::io::copy(&mut source, &mut written)?;
            written.sync_all()?;
        }
        if digests(target, &self.files) != self.digests {
            return Err(std::io::Error::other("it has changed since it was shown"));
        }
        Ok(())
    }
}

/// Gives `None` for a name that could not be a skill folder's.
fn path_of(home: &Home, subfolder: &str, name: &str) -> Option<PathBuf> {
    let is_plain = !name.is_empty() && !name.starts_with('.') && !name.contains('/');
    is_plain.then(|| home.skills().join(subfolder).join(name))
}

/// Its folder, whether it is on or off.
pub fn installed(home: &Home, name: &str) -> Option<PathBuf> {
    ["", DISABLED]
        .into_iter()
        .filter_map(|subfolder| path_of(home, subfolder, name))
        .find(|folder| is_skill(folder))
}

pub fn has_previous(home: &Home, name: &str) -> bool {
    path_of(home, PREVIOUS, name).is_some_and(|folder| is_skill(&folder))
}

fn move_folder(from: &Path, to: &Path) -> Result<()> {
    if from.is_symlink() && fs::read_link(from)?.is_relative() {
        bail!(
            "{} is a relative link, which would lead nowhere once moved; change it by hand",
            from.display()
        );
    }
    let moved = fs::create_dir_all(to.parent().unwrap_or(to)).and_then(|()| fs::rename(from, to));
    moved.map_err(|error| anyhow!("{} cannot be moved to {}: {error}", from.display(), to.display()))
}

/// Moves an installed skill to where a rollback finds it.
fn retire(home: &Home, name: &str, folder: &Path) -> Result<()> {
    let previous = home.skills().join(PREVIOUS).join(name);
    if previous.symlink_metadata().is_ok() {
        fs::remove_dir_all(&previous).map_err(|error| anyhow!("{}: {error}", previous.display()))?;
    }
    move_folder(folder, &previous)
}

/// Puts `new` in the skill's place, on or off as it was.
fn replace(home: &Home, name: &str, new: &Path) -> Result<()> {
    let old = installed(home, name);
    if let Some(old) = &old {
        retire(home, name, old)?;
    }
    move_folder(new, &old.unwrap_or_else(|| home.skills().join(name)))
}

/// Makes a temporary folder in `skills/`, and the lock that keeps it from being cleared.
fn scratch(home: &Home, builder: &tempfile::Builder) -> Result<(fs::File, tempfile::TempDir)> {
    let skills = home.skills();
    let made = fs::create_dir_all(&skills)
        .and_then(|()| Ok((temporary::hold(&skills)?, builder.tempdir_in(&skills)?)));
    made.map_err(|error| anyhow!("{} cannot be written: {error}", skills.display()))
}

pub async fn install(home: &Home, path: &Path, replacing: Option<&str>, choices: &Choices) -> Result<()> {
    let new = Folder::open(path)?;
    let name = &new.skill.name;
    if choices.has_any() {
        bail!("a SKILL.md folder has no grants, settings or secrets");
    }
    match (replacing, installed(home, name)) {
        (Some(other), _) if other != name => bail!("{} is the skill `{name}`, not `{other}`", path.display()),
        (None, Some(_)) => {
            let update = home.command(&format!("addon update {name} FOLDER"));
            bail!("`{name}` is installed already; {update} replaces it")
        }
        (_, old) => match old.and_then(|old| Folder::open(&old).ok()).map(|old| new.difference(&old)) {
            Some(changes) if changes.is_empty() => {
                tell!("`{name}` is up to date.");
                return Ok(());
            }
            Some(changes) => say!("{name}{}\n", section("Files", changes)),
            None => say!("{}\n", new.summary()),
        },
    }
    choices.confirm(&format!("Install `{name}`?")).await?;
    crate::home::ensure(home)?;
    if Config::load(home)?.has_addon_or_plugin(name) {
        bail!("an addon is named `{name}` already; change the `name` in SKILL.md");
    }
    let (_hold, scratch) = scratch(home, &temporary::builder())?;
    let draft = scratch.path().join(name);
    new.copy_to(&draft).map_err(|error| anyhow!("{} cannot be copied: {error}", path.display()))?;
    replace(home, name, &draft)?;
    tell!("Installed `{name}`.");
    Ok(())
}

pub fn rollback(home: &Home, name: &str) -> Result<()> {
    // It holds the only copy for a moment, so it has a name that no start clears.
    let (_hold, scratch) = scratch(home, tempfile::Builder::new().prefix(".rollback-"))?;
    let previous = home.skills().join(PREVIOUS).join(name);
    let aside = scratch.path().join(name);
    move_folder(&previous, &aside)?;
    if let Err(error) = replace(home, name, &aside) {
        bail!("{error}. The earlier version is in {}", scratch.keep().display());
    }
    tell!("`{name}` is back at its earlier version.");
    Ok(())
}

pub fn switch(home: &Home, name: &str, enabled: bool) -> Result<()> {
    let target = home.skills().join(if enabled { "" } else { DISABLED }).join(name);
    installed(home, name)
        .filter(|folder| *folder != target)
        .map_or(Ok(()), |folder| move_folder(&folder, &target))
}

pub fn remove(home: &Home, name: &str) -> Result<()> {
    installed(home, name).map_or(Ok(()), |folder| retire(home, name, &folder))?;
    tell!("Removed `{name}`. {} brings it back.", home.command(&format!("addon rollback {name}")));
    Ok(())
}
