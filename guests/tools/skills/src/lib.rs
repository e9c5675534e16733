//! The skill library.

use alice_sdk::documents::NewSkill;
use alice_sdk::{Capability, Result, ToolOutput, export, json, manifest, skills, tool};

const SEARCH_LIMIT: u32 = 8;

/// Finds skills that help with a task.
#[tool(read_only)]
fn skill_search(
    /// The task, in a few words.
    query: &str,
) -> Result<ToolOutput> {
    let found = skills::search(query, SEARCH_LIMIT)?;
    let lines = found.iter().map(|skill| {
        let next = if skill.runnable { "skill_run" } else { "skill_read" };
        format!("{} (use {next}): {}", skill.name, skill.description)
    });
    Ok(ToolOutput::lines(lines, "No skill matches.").with_data(json!({ "skills": found })))
}

/// Reads a skill's instructions. Follow them.
#[tool(read_only)]
fn skill_read(
    name: &str,
    /// One of the skill's files, to read instead.
    path: Option<String>,
) -> Result<String> {
    let path = path.filter(|path| !path.is_empty());
    let skill = skills::read(name, path.as_deref())?;
    if path.is_some() || skill.files.is_empty() {
        return Ok(skill.text);
    }
    Ok(format!("{}\n\nFiles of this skill: {}", skill.text.trim_end(), skill.files.join(", ")))
}

/// Runs a skill's script.
#[tool]
fn skill_run(name: &str, arguments: Option<Vec<String>>) -> Result<ToolOutput> {
    skills::run(name, &arguments.unwrap_or_default())
}

/// Saves a bash script that worked as a skill, to use again. It is kept only if its check passes.
#[tool]
fn skill_save(
    /// Lowercase words with hyphens, such as count-lines.
    name: String,
    /// What it does and when to use it.
    description: String,
    /// How to use it, in Markdown.
    instructions: String,
    /// Bash. Its arguments are $1, $2... It can run other skills with: skill NAME ARGS
    script: String,
    /// Bash that tests it with `skill NAME ARGS` and exits 0 if the result is right.
    check: String,
) -> Result<String> {
    let skill = NewSkill { name, description, instructions, script, check };
    let output = skills::save(&skill)?;
    Ok(format!("Saved the skill {}. Its check passed.\n{output}", skill.name).trim_end().into())
}

export! {
    manifest: manifest!().request([Capability::Skills, Capability::Tool("bash")]),
    tools: [skill_search, skill_read, skill_run, skill_save],
}
