//! The mounts that a call has besides the operator's: `/uploads` and `/skills`.

use alice_sandbox::Mount;
use alice_store::Conversation;

use crate::addons::{Skills, Tool};
use crate::chats::Uploads;
use crate::config::{SKILLS, UPLOADS};
use crate::env::Env;
use crate::error::Result;

/// A tool that can reach no file, by itself or through another, gets none.
pub(super) async fn built_in(
    env: &Env,
    skills: &Skills,
    chat: &Conversation,
    tool: &Tool,
) -> Result<Vec<Mount>> {
    let (config, grants, mut mounts) = (env.config(), &tool.entry.config.grants, Vec::new());
    if [&grants.read, &grants.write, &grants.tools, &grants.programs].iter().all(|names| names.is_empty()) {
        return Ok(mounts);
    }
    if !config.gives_mount(chat, UPLOADS) {
        mounts.push(config.uploads_mount(Uploads::of(env, chat)?.into_entries()));
    }
    if !config.gives_mount(chat, SKILLS) {
        mounts.push(config.skills_mount(skills.folders(chat).await?));
    }
    Ok(mounts)
}
