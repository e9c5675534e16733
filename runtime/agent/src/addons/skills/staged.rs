//! The skills of a draft, as folders that last for one call, so that they are read, run and mounted like any other.

use std::path::PathBuf;

use tempfile::TempDir;

use super::{Learned, Library, Skill, folders};
use crate::error::{AgentError, Result};
use crate::home::Home;

#[derive(Default)]
pub struct StagedSkills {
    skills: Vec<Skill>,
    _root: Option<TempDir>,
}

fn parent(home: &Home) -> PathBuf {
    home.resolve("cache/staged-skills".as_ref())
}

impl StagedSkills {
    /// Blocks on the disk.
    pub fn write(home: &Home, learned: &[Learned]) -> Result<Self> {
        let failed = |error| AgentError::Unavailable(format!("the draft's skills cannot be read: {error}"));
        alice_store::create_private_dir(&parent(home))?;
        let root = tempfile::Builder::new().prefix("call-").tempdir_in(parent(home)).map_err(failed)?;
        let load = |skill: &Learned| {
            let folder = root.path().join(&skill.name);
            skill.write_files(&folder).map_err(failed)?;
            folders::load(&folder)
        };
        Ok(Self { skills: learned.iter().map(load).collect::<Result<_>>()?, _root: Some(root) })
    }

    /// Deletes what a crash has left. Usually there is nothing.
    pub(super) fn clear(home: &Home) {
        let _ = std::fs::remove_dir_all(parent(home));
    }

    /// The library as it will be once these are saved.
    pub fn added_to(&self, mut library: Library) -> Library {
        library.skills.retain(|skill| self.skills.iter().all(|staged| staged.name != skill.name));
        library.skills.extend_from_slice(&self.skills);
        library.skills.sort_by(|a, b| a.name.cmp(&b.name));
        library
    }

    /// Each one's name and folder.
    pub fn folders(&self) -> impl Iterator<Item = (String, PathBuf)> {
        self.skills.iter().filter_map(Skill::named_folder)
    }
}
