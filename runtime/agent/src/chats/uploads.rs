//! The files that people have sent in one chat, as its tools and its model find them under `/uploads`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use alice_store::{Attachment, Conversation, Result, Upload};

use crate::config::UPLOADS;
use crate::env::Env;

/// Each call lists the files, so a chat's oldest are left out past this many.
const MAX_UPLOADS: u32 = 10_000;

/// Where a chat's tools find a file that was sent there.
pub enum Location {
    Path(String),
    /// It is left out, as a workspace file of its name would be.
    Credential,
    Nowhere,
}

/// The keys are attachments' ids.
#[derive(Default)]
pub struct Uploads {
    mounted: HashMap<String, Upload>,
    credentials: HashSet<String>,
}

impl Uploads {
    /// A chat has none if an operator's mount has taken the name.
    pub fn of(env: &Env, conversation: &Conversation) -> Result<Self> {
        let config = env.config();
        if config.gives_mount(conversation, UPLOADS) {
            return Ok(Self::default());
        }
        let files = env.store.read(|db| db.uploads(&conversation.id, MAX_UPLOADS))?.into_iter();
        let (credentials, mounted): (Vec<_>, Vec<_>) =
            files.partition(|file| config.is_excluded_by_default(&file.sent_as));
        Ok(Self {
            mounted: mounted.into_iter().map(|file| (file.id.clone(), file)).collect(),
            credentials: credentials.into_iter().map(|file| file.id).collect(),
        })
    }

    pub fn locate(&self, file: &Attachment) -> Location {
        match self.mounted.get(&file.id) {
            Some(upload) => Location::Path(format!("/{UPLOADS}/{}", upload.name)),
            None if self.credentials.contains(&file.id) => Location::Credential,
            None => Location::Nowhere,
        }
    }

    /// Each file's name in the mount, and where it is stored.
    pub fn into_entries(self) -> BTreeMap<String, PathBuf> {
        self.mounted.into_values().map(|file| (file.name, file.path)).collect()
    }
}
