//! Tells the model where a skill's files are, in terms that fit instructions written for other agents.

/// What other agents replace with the skill's folder, or leave to the model to replace.
const PLACEHOLDERS: [&str; 6] = [
    "${CLAUDE_SKILL_DIR}",
    "$CLAUDE_SKILL_DIR",
    "${HERMES_SKILL_DIR}",
    "<path-to-skill>",
    "<skill-dir>",
    "<skill_dir>",
];
/// OpenClaw's placeholder. After a `$` it is a variable in some example.
const BASE_DIR: &str = "{baseDir}";
/// The folders in which other agents keep `skills/NAME`.
const OTHER_HOMES: [&str; 7] = [
    "${CLAUDE_PLUGIN_ROOT}",
    "${CODEX_HOME:-$HOME/.codex}",
    "${CODEX_HOME}",
    "$CODEX_HOME",
    "~/.agents",
    "~/.claude",
    "~/.codex",
];

/// The instructions, with `folder` in place of each way to write the folder of the skill `name`.
pub(super) fn resolve(instructions: &str, name: &str, folder: &str) -> String {
    let variable = format!("${BASE_DIR}");
    let parts: Vec<_> = instructions.split(&variable).map(|part| part.replace(BASE_DIR, folder)).collect();
    let elsewhere = OTHER_HOMES.map(|home| format!("{home}/skills/{name}"));
    let spellings = PLACEHOLDERS.into_iter().chain(elsewhere.iter().map(String::as_str));
    spellings.fold(parts.join(&variable), |text, spelling| text.replace(spelling, folder))
}

/// The text, with `root` in place of the variable for its plugin's folder.
pub(super) fn in_plugin(text: &str, root: &str) -> String {
    text.replace("${CLAUDE_PLUGIN_ROOT}", root).replace("$CLAUDE_PLUGIN_ROOT", root)
}

/// Goes before the instructions of a skill that has other files.
pub(super) fn introduction(folder: &str) -> String {
    format!(
        "[This skill's files are in {folder}, which is read-only. Its instructions give their paths from there, \
         so in the shell write scripts/NAME as {folder}/scripts/NAME.]\n\n"
    )
}
