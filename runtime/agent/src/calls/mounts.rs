//! The mounts that a call has besides the operator's: `/uploads` and `/skills`.

use alice_sandbox::Mount;
use alice_store::Conversation;

use super::drafts::CallDraft;
use crate::addons::skills::StagedSkills;
use crate::addons::{Skills, Tool};
use crate::chats::Uploads;
use crate::config::{SKILLS, UPLOADS};
use crate::env::{Env, blocking};
use crate::error::Result;

pub(super) struct BuiltIn {
    pub mounts: Vec<Mount>,
    /// The draft's skills, which `/skills` has beside the saved ones.
    pub skills: StagedSkills,
}

/// A tool that can reach no file, by itself or through another, gets none.
pub(super) async fn built_in(
    env: &Env,
    skills: &Skills,
    chat: &Conversation,
    tool: &Tool,
    draft: Option<&CallDraft>,
) -> Result<BuiltIn> {
    let (learned, home) = (draft.map(CallDraft::skills).unwrap_or_default(), env.home.clone());
    let staged = match learned.is_empty() {
        true => StagedSkills::default(),
        false => blocking(move || StagedSkills::write(&home, &learned)).await??,
    };
    let (config, grants, mut mounts) = (env.config(), &tool.entry.config.grants, Vec::new());
    if [&grants.read, &grants.write, &grants.tools, &grants.programs].iter().all(|names| names.is_empty()) {
        return Ok(BuiltIn { mounts, skills: staged });
    }
    if !config.gives_mount(chat, UPLOADS) {
        mounts.push(config.uploads_mount(Uploads::of(env, chat)?.into_entries()));
    }
    if !config.gives_mount(chat, SKILLS) {
        let mut folders = skills.folders(chat).await?;
        folders.extend(staged.folders());
        mounts.push(config.skills_mount(folders));
    }
    Ok(BuiltIn { mounts, skills: staged })
}
