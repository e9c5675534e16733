//! What a call has staged, how it is shown, and how it is stored.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alice_sandbox::{ChangeSet, Grants};
use alice_store::{ChangedFile, Db, FileAction, Job, Note};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::chain::Chain;
use super::key_value::StagedStore;
use crate::addons::Provider;
use crate::addons::skills::Learned;
use crate::config::{AddonConfig, ApprovalRule};
use crate::env::Env;
use crate::home::Home;
use crate::profile::ProfileEdit;
use crate::text::{head, visible_line};

/// A change to the agent's own state.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Change {
    SaveNote { note: Note },
    ForgetNote { note: Note },
    EditProfile { edit: ProfileEdit },
    SaveSkill { skill: Learned },
    Notify { text: String, all: bool },
    AddJob { job: Box<Job>, shown: String },
    RemoveJob { id: String, shown: String },
}

impl Change {
    pub fn adds_scope(&self) -> bool {
        matches!(self, Self::AddJob { job, .. } if !job.scope.is_empty())
    }

    fn title(&self) -> &'static str {
        match self {
            Self::SaveNote { .. } => "save a note",
            Self::ForgetNote { .. } => "forget a note",
            Self::EditProfile { .. } => "edit the profile",
            Self::SaveSkill { skill } => skill.title(),
            Self::AddJob { .. } => "schedule a job",
            Self::RemoveJob { .. } => "remove a job",
            Self::Notify { all: false, .. } => "notify the owner",
            Self::Notify { all: true, .. } => "notify the owner everywhere",
        }
    }

    /// Every line is marked, so that no text can pass for the heading of another change.
    pub fn preview(&self) -> String {
        let (mark, text) = match self {
            Self::SaveNote { note } => ('+', &note.text),
            Self::ForgetNote { note } => ('-', &note.text),
            Self::EditProfile { edit } => return format!("@@ {} @@\n{}", self.title(), edit.diff()),
            Self::SaveSkill { skill } => return skill.preview(),
            Self::Notify { text, .. } => ('+', text),
            Self::AddJob { shown, .. } => ('+', shown),
            Self::RemoveJob { shown, .. } => ('-', shown),
        };
        text.split('\n')
            .fold(format!("@@ {} @@\n", self.title()), |shown, line| format!("{shown}{mark}{line}\n"))
    }
}

/// An addon that staged something, as the config had it at the time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Author {
    pub digest: String,
    pub grants: Grants,
    pub approval: ApprovalRule,
}

impl Author {
    pub fn new(config: &AddonConfig, digest: String) -> Self {
        Self { digest, grants: config.grants.clone(), approval: config.approval }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Effects {
    pub files: ChangeSet,
    pub changes: Vec<Change>,
    /// The tools' own stores, by addon. They need no approval, but commit with the rest.
    pub stores: BTreeMap<String, StagedStore>,
    pub authors: BTreeMap<String, Author>,
}

impl Effects {
    /// Every addon of the chain has a part in what its innermost tool staged.
    pub fn note_authors(&mut self, chain: &Chain) {
        for tool in chain.tools().filter(|tool| !matches!(tool.provider, Provider::Host(_))) {
            let config = &tool.entry.config;
            self.authors.insert(config.name.clone(), Author::new(config, tool.digest().to_owned()));
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = (&str, ApprovalRule)> {
        self.authors.iter().map(|(name, author)| (name.as_str(), author.approval))
    }

    pub fn skills(&self) -> impl Iterator<Item = &Learned> {
        self.changes
            .iter()
            .filter_map(|change| if let Change::SaveSkill { skill } = change { Some(skill) } else { None })
    }

    /// All of its edits to the profile, as one.
    pub fn profile(&self) -> Option<ProfileEdit> {
        let edit = |change: &Change| {
            if let Change::EditProfile { edit } = change { Some(edit.clone()) } else { None }
        };
        self.changes.iter().filter_map(edit).reduce(ProfileEdit::followed_by)
    }

    /// Takes out the edits to a profile that has changed since, and returns whether there were any.
    pub fn take_stale_profile(&mut self, home: &Home) -> bool {
        let is_stale = self.profile().is_some_and(|edit| edit.check(home).is_err());
        self.changes.retain(|change| !is_stale || !matches!(change, Change::EditProfile { .. }));
        is_stale
    }

    pub fn need_approval(&self) -> bool {
        !self.files.is_empty() || !self.changes.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.need_approval() && self.stores.values().all(StagedStore::is_empty)
    }

    pub fn without_files(&self) -> Self {
        let Self { changes, stores, authors, .. } = self;
        Self {
            files: ChangeSet::default(),
            changes: changes.clone(),
            stores: stores.clone(),
            authors: authors.clone(),
        }
    }

    /// Whether it has the same changes as `base`, apart from files and from stores that `base` does not write.
    pub fn has_same_state(&self, base: &Self) -> bool {
        json!(self.changes) == json!(base.changes)
            && base.stores.iter().all(|(addon, store)| json!(self.stores.get(addon)) == json!(store))
    }

    /// Takes out what it shares with `applied`, apart from files.
    pub fn subtract(&mut self, applied: &Self) {
        for change in &applied.changes {
            if let Some(at) = self.changes.iter().position(|own| json!(own) == json!(change)) {
                self.changes.remove(at);
            }
        }
        for (addon, store) in &applied.stores {
            self.stores.entry(addon.clone()).or_insert_with(|| store.emptied()).subtract(store);
        }
        self.stores.retain(|_, store| !store.is_empty());
    }

    /// Takes out the writes to stores that can no longer be committed, and names their addons.
    pub fn take_stale_stores(&mut self, db: &Db) -> Vec<String> {
        self.stores.extract_if(.., |_, store| store.check(db).is_err()).map(|(addon, _)| addon).collect()
    }

    /// A few words on each kind of change.
    pub fn titles(&self) -> Vec<String> {
        let paths = self.files.paths();
        let files = match paths.as_slice() {
            [] => None,
            [one] => Some(format!("change {}/{}", one.mount, head(&one.path.to_string_lossy(), 200))),
            many => Some(format!("change {} files and folders", many.len())),
        };
        let mut titles: Vec<_> =
            files.into_iter().chain(self.changes.iter().map(|change| change.title().into())).collect();
        titles.dedup();
        titles
    }

    /// The files' diff, followed by the other changes.
    pub fn preview(&self, diff: String) -> String {
        self.changes.iter().fold(diff, |shown, change| shown + &change.preview())
    }

    /// The narrowest folder that holds every change, if they are all to files of one mount.
    pub fn folder(&self) -> Option<PathBuf> {
        let paths = self.files.paths();
        let first = paths
            .first()
            .filter(|first| self.changes.is_empty() && paths.iter().all(|p| p.root == first.root))?;
        let holds_all = |folder: &&Path| paths.iter().all(|changed| changed.path.starts_with(folder));
        Some(first.root.join(first.path.ancestors().skip(1).find(holds_all)?).components().collect())
    }
}

/// The changed files as an approval lists them.
pub(super) fn file_list(env: &Env, effects: &Effects) -> Vec<ChangedFile> {
    let shown = |path: String| visible_line(&env.scrub(&path));
    let listed = |file: alice_sandbox::FileSummary| ChangedFile {
        path: shown(file.path),
        action: match file.action {
            alice_sandbox::FileAction::Added => FileAction::Added,
            alice_sandbox::FileAction::Changed => FileAction::Changed,
            alice_sandbox::FileAction::Deleted => FileAction::Deleted,
            alice_sandbox::FileAction::Moved => FileAction::Moved,
        },
        from: file.from.map(shown),
        added: file.added,
        removed: file.removed,
    };
    effects.files.files().into_iter().map(listed).collect()
}
