//! The skill library.

use alice_sdk::documents::NewSkill;
use alice_sdk::{Capability, Failure, Result, ToolOutput, export, json, manifest, skills, tool};

const SEARCH_LIMIT: u32 = 8;
/// A page and the list of files together stay within what the host shows of a result.
const MAX_PAGE_BYTES: usize = 36 * 1024;
const MAX_LIST_BYTES: usize = 10 * 1024;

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
    /// To read on in a long text.
    page: Option<u32>,
) -> Result<String> {
    let path = path.filter(|path| !path.is_empty());
    let skill = skills::read(name, path.as_deref())?;
    let (pages, number) = (pages(&skill.text), page.unwrap_or(1).max(1) as usize);
    let count = pages.len();
    let text = pages.get(number - 1).ok_or_else(|| Failure::invalid(format!("The last page is {count}.")))?;
    let mut notes = Vec::new();
    if number == 1 && path.is_none() && !skill.files.is_empty() {
        notes.push(format!("Files of this skill: {}", file_list(&skill.files)));
    }
    if number < count {
        notes.push(format!("[Page {number} of {count}. Read on with page={}.]", number + 1));
    }
    Ok(if notes.is_empty() {
        (*text).to_owned()
    } else {
        format!("{}\n\n{}", text.trim_end(), notes.join("\n"))
    })
}

/// At least one page. Each ends at the end of a line, unless that would leave it half empty.
fn pages(mut text: &str) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > MAX_PAGE_BYTES {
        let most = text.floor_char_boundary(MAX_PAGE_BYTES);
        let line_end = text[..most].rfind('\n').filter(|at| *at > most / 2);
        let (page, rest) = text.split_at(line_end.map_or(most, |at| at + 1));
        pages.push(page);
        text = rest;
    }
    pages.push(text);
    pages
}

fn file_list(files: &[String]) -> String {
    let mut list = String::new();
    for file in files {
        if list.len() + file.len() > MAX_LIST_BYTES {
            return list + "and more";
        }
        list.extend([file, ", "]);
    }
    list.trim_end_matches(", ").to_owned()
}

/// Runs a skill's script.
#[tool]
fn skill_run(
    name: &str,
    arguments: Option<Vec<String>>,
    /// Its path in the skill, such as scripts/fill.py, if the instructions name one.
    script: Option<String>,
) -> Result<ToolOutput> {
    let target = script
        .filter(|path| !path.is_empty())
        .map_or_else(|| name.to_owned(), |path| format!("{name}/{path}"));
    skills::run(&target, &arguments.unwrap_or_default())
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
