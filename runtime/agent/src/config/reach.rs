//! What a chat may use: its addons and its folders.

use std::path::Path;

use alice_sandbox::Mount;
use alice_store::{Conversation, file_name};

use super::mounts::MountFile;
use super::{Config, Reach, WORKSPACE};
use crate::error::{AgentError, Result};
use crate::home::real_path;

impl Config {
    /// The most specific entry counts: the chat's, its parent's, its connector's, or else `[strangers]`.
    fn reach(&self, conversation: &Conversation) -> &Reach {
        let id = &conversation.id;
        let mut chats = [&id.chat].into_iter().chain(&conversation.parent_chat);
        let own = chats.find_map(|chat| self.chats.get(&format!("{}/{chat}", id.connector)));
        own.or_else(|| self.chats.get(&id.connector)).unwrap_or(&self.strangers)
    }

    /// Whether some chat that is not the owner's is given an addon of this name.
    pub fn lists_for_strangers(&self, addon: &str) -> bool {
        self.chats
            .values()
            .chain([&self.strangers])
            .any(|reach| reach.addons.iter().any(|name| name == addon))
    }

    pub(crate) fn allows_addon(&self, conversation: &Conversation, addon: &str) -> bool {
        conversation.owner || self.reach(conversation).addons.iter().any(|name| name == addon)
    }

    /// The folders that a chat's tools can be granted, the working one first.
    pub(crate) fn mounts_for(&self, conversation: &Conversation) -> Result<Vec<Mount>> {
        let shared = if conversation.owner { &[][..] } else { &self.reach(conversation).mounts };
        let mut mounts: Vec<_> = self
            .mounts
            .iter()
            .filter(|mount| conversation.owner || shared.contains(&mount.name))
            .cloned()
            .collect();
        match &conversation.workspace {
            Some(folder) if conversation.owner => {
                mounts.retain(|mount| mount.name != WORKSPACE);
                mounts.insert(0, self.workspace_at(folder)?);
            }
            _ if !conversation.owner && !shared.iter().any(|name| name == WORKSPACE) => {
                let [connector, chat] =
                    [&conversation.id.connector, &conversation.id.chat].map(|id| file_name(id));
                let root = self.home.data().join("workspaces").join(connector).join(chat);
                mounts.insert(0, MountFile::of_stranger(root));
            }
            _ => {}
        }
        Ok(mounts)
    }

    /// The workspace as `--workspace` moves it, with the same rules.
    pub fn workspace_at(&self, folder: &Path) -> Result<Mount> {
        if !folder.is_dir() {
            return Err(AgentError::Invalid(format!("the workspace {} is not a folder", folder.display())));
        }
        let moved =
            self.workspace.mount(WORKSPACE, real_path(folder), &self.private).map_err(AgentError::Invalid)?;
        let root = &moved.root;
        let mut usual = self.mounts.iter().filter(|mount| mount.name == WORKSPACE);
        if usual.any(|usual| root.strip_prefix(&usual.root).is_ok_and(|inside| usual.excludes(inside))) {
            return Err(AgentError::Invalid(format!(
                "{} is excluded from the workspace, under [mounts] in alice.toml",
                root.display()
            )));
        }
        Ok(moved)
    }
}
