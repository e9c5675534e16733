//! A plugin's commands: Markdown files that become the owner's message to the model.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{folders, front_matter, paths};
use crate::config::{PluginCommand, PluginConfig};
use crate::error::Result;
use crate::text::head;

const MAX_DESCRIPTION_BYTES: usize = 200;
const SHELL_NOTE: &str =
    "\n[The shell lines marked with ! have not been run. Run those that you need with your tools.]";

/// An amount such as `$1.50` matches whole, so that it is not taken for an argument.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$ARGUMENTS(?:\[([0-9]+)\])?|\$([0-9]+(?:[.,][0-9]+)*)").expect("the pattern is our own")
});
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""([^"]*)"|'([^']*)'|“([^”]*)”|([^ \t\r\n]+)"#).expect("the pattern is our own")
});

pub struct CommandFile {
    pub description: String,
    pub hint: String,
    /// False for a skill that only the model may use.
    pub is_invocable: bool,
    /// The keys of its front matter that would change how Claude Code runs it, and that change nothing here.
    pub ignored: Vec<&'static str>,
    body: String,
}

impl CommandFile {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let text = folders::read(path.parent().unwrap_or(path), &name)?;
        let (front, body) = front_matter::split(&text).unwrap_or(("", &text));
        let fields = front_matter::line_fields(front);
        let field =
            |key: &str| fields.get(key).map(|value| front_matter::one_line(value)).unwrap_or_default();
        let mut description = field("description");
        if description.is_empty() {
            description = front_matter::one_line(
                body.trim_start_matches(['#', ' ', '\n']).lines().next().unwrap_or(""),
            );
        }
        Ok(Self {
            description: head(&description, MAX_DESCRIPTION_BYTES).to_owned(),
            hint: head(&field("argument-hint"), MAX_DESCRIPTION_BYTES).to_owned(),
            is_invocable: !field("user-invocable").eq_ignore_ascii_case("false"),
            ignored: ["allowed-tools", "model", "agent", "context", "hooks"]
                .into_iter()
                .filter(|key| fields.contains_key(*key))
                .collect(),
            body: body.trim().to_owned(),
        })
    }

    /// The variables in it that Claude Code would fill in, and that stay as they are here.
    pub fn unfilled_variables(&self) -> impl Iterator<Item = &'static str> {
        ["user_config", "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR", "CLAUDE_SESSION_ID"]
            .into_iter()
            .filter(|name| self.body.contains(&format!("${{{name}")))
    }

    /// Whether it has lines that Claude Code would run before asking the model.
    pub fn has_shell_lines(&self) -> bool {
        self.body.match_indices("!`").any(|(at, _)| at == 0 || self.body[..at].ends_with(char::is_whitespace))
            || self.body.contains("```!")
    }
}

/// What the model is told to do for `/name arguments`.
pub fn instructions(
    plugin: &PluginConfig,
    name: &str,
    command: &PluginCommand,
    arguments: &str,
) -> Result<String> {
    let file = CommandFile::open(&plugin.root.join(&command.file))?;
    let mut text = paths::in_plugin(&file.body, &plugin.mounted_at());
    let folder = plugin.mounted_folder(command.file.parent().unwrap_or(Path::new("")));
    if command.is_skill {
        text = paths::introduction(&folder) + &paths::resolve(&text, name, &folder);
    } else if text.contains("../") {
        text = format!("[These instructions are a file in {folder}.]\n\n{text}");
    }
    let text = fill(&text, arguments);
    Ok(text + if file.has_shell_lines() { SHELL_NOTE } else { "" })
}

/// Puts the arguments in their places. `$1` is the first, as in older plugins, unless the text counts from `$0`.
fn fill(text: &str, arguments: &str) -> String {
    let words: Vec<_> =
        WORD.captures_iter(arguments).filter_map(|word| word.iter().skip(1).flatten().next()).collect();
    let counts_from_zero = |found: Captures| found.get(1).is_some() || &found[0] == "$0";
    let first = usize::from(!PLACEHOLDER.captures_iter(text).any(counts_from_zero));
    let mut is_used = vec![false; words.len()];
    let filled = PLACEHOLDER.replace_all(text, |found: &Captures| {
        let Some(number) = found.get(1).or(found.get(2)) else {
            is_used.fill(true);
            return arguments.to_owned();
        };
        let index = number.as_str().parse::<usize>().ok().and_then(|number| number.checked_sub(first));
        let Some(index) = index.filter(|index| *index < words.len()) else { return found[0].to_owned() };
        is_used[index] = true;
        words[index].as_str().to_owned()
    });
    if is_used.contains(&false) { format!("{filled}\n\nARGUMENTS: {arguments}") } else { filled.into_owned() }
}
