//! Runs and checks skills' scripts, in a tool that the calling addon is granted.

use alice_documents::{NewSkill, ToolOutput};
use alice_sandbox::{Failure, Nested};
use serde_json::json;

use super::effects::Change;
use super::host::ToolHost;
use crate::addons::skills::{Learned, Scripts, learned_folder, tidied};
use crate::config::SKILLS;
use crate::error::AgentError;

/// Stands in for a new script, to see that its check can fail.
const BROKEN_SCRIPT: &str = "exit 1";

/// Runs a skill's script. `target` is its name, or `NAME/PATH` for another script than its main one.
pub(super) async fn run(
    host: &ToolHost,
    target: String,
    arguments: Vec<String>,
    nested: Nested,
) -> Result<ToolOutput, Failure> {
    let is_mounted = is_mounted(host).await;
    let command =
        host.with_library(move |library| Scripts { library: &library, is_mounted }.run(&target, &arguments));
    interpret(host, command.await?, nested).await
}

/// Stages a skill, in place of any staged one of its name, if its check passes, and fails with a broken script. Returns the check's output.
pub(super) async fn save(host: &ToolHost, mut skill: NewSkill, nested: Nested) -> Result<String, Failure> {
    if nested.is_beside_programs() {
        let message = "A script cannot save a skill, since the check would take back the script's writes. Call the tool itself.";
        return Err(AgentError::Invalid(message.into()).into());
    }
    let env = &host.runner.env;
    let NewSkill { name, description, instructions, script, check } = &mut skill;
    for text in [name, description, instructions, script, check] {
        *text = env.scrub(text);
    }
    let (skill, folder) = (tidied(skill)?, learned_folder(&env.home, host.conversation()));
    let is_mounted = is_mounted(host).await;
    // It is compared with the saved skill, whatever the draft has under its name.
    let saved = host.runner.skills.library(host.conversation()).await?;
    let prepared = host.with_library(move |library| {
        let scripts = Scripts { library: &library, is_mounted };
        let check = |script: &str| scripts.check(&skill.name, script, &skill.check);
        Ok((Learned::new(&skill, &folder, &saved)?, check(&skill.script)?, check(BROKEN_SCRIPT)?))
    });
    let (learned, check, check_of_broken) = prepared.await?;
    let name = &learned.name;
    let output = dry_run(host, check, nested.clone()).await.map_err(|failure| {
        Failure::new(&failure.code, format!("`{name}` was not saved, because its check failed:\n{failure}"))
    })?;
    if dry_run(host, check_of_broken, nested).await.is_ok() {
        let message = format!(
            "`{name}` was not saved, because its check passes even with a broken script. \
             Make it test the result, such as: [ \"$(skill {name} ARGS)\" = EXPECTED ]"
        );
        return Err(AgentError::Invalid(message).into());
    }
    host.unstage(|change| matches!(change, Change::SaveSkill { skill } if skill.name == *name));
    if !learned.changes_nothing() {
        host.stage(Change::SaveSkill { skill: learned })?;
    }
    Ok(output.text)
}

/// Runs a command, and drops whatever it wrote, also in `/tmp`. Any other exit status than 0 is a failure.
async fn dry_run(host: &ToolHost, command: String, nested: Nested) -> Result<ToolOutput, Failure> {
    let (scratch, others) = (host.run.overlay.scratch(), host.run.effects.lock().clone());
    let (files, scratch_files) = (host.run.overlay.checkpoint(), scratch.checkpoint());
    let output = interpret(host, command, nested).await;
    host.run.overlay.rollback(files);
    scratch.rollback(scratch_files);
    *host.run.effects.lock() = others;
    output.and_then(
        |output| if output.is_error { Err(Failure::new("failed", output.text)) } else { Ok(output) },
    )
}

async fn interpret(host: &ToolHost, command: String, nested: Nested) -> Result<ToolOutput, Failure> {
    host.runner
        .run_nested(&host.run, &host.chain, &interpreter(host)?, json!({"command": command}), nested)
        .await
}

/// The tool that runs scripts, which is the first that the calling addon names and may call.
fn interpreter(host: &ToolHost) -> Result<String, AgentError> {
    let (caller, addon) = (&host.chain.tool, host.chain.tool.entry.name());
    let requested =
        caller.entry.component().map(|component| component.addon.manifest.capabilities.tools.clone());
    let named = caller.entry.config.grants.tools.iter().chain(requested.iter().flatten());
    // If it may call none, the refusal of the first names the grant that is missing.
    let first = named.filter(|name| *name != "*").min_by_key(|name| !caller.may_call(name));
    first.cloned().ok_or_else(|| {
        AgentError::Denied(format!(
            "`{addon}` names no tool that runs scripts; put one first in grants.tools under [addons.{addon}] in alice.toml"
        ))
    })
}

/// Whether that tool finds the skills under `/skills`. If it cannot be called at all, the call says why.
async fn is_mounted(host: &ToolHost) -> bool {
    let (env, chat) = (&host.runner.env, host.conversation());
    let Ok(name) = interpreter(host) else { return true };
    let Ok(tool) = host.runner.catalog.find(chat, &name, &env.home).await else { return true };
    let mut mounts = host.run.mounts.iter().filter(|mount| mount.name == SKILLS && mount.entries.is_some());
    tool.entry.component().is_some_and(|shell| mounts.any(|mount| shell.authority.may_read(mount)))
}
