//! The commands of the installed plugins. Each is a message to the model, and only the owner has them.

use super::table::Command;
use crate::addons::skills::{MAX_LISTED, prompts};
use crate::chats::TypedUrls;
use crate::config::{Config, PluginCommand, PluginConfig};
use crate::env::Env;
use crate::text::visible_line;
use crate::turns::pass::{Ending, Halt, Pass};

/// Follows what was typed, in the message that the model gets.
const INTRODUCTION: &str = "\n\n[That is a command. Its instructions, from the plugin ";

struct Listed<'a> {
    plugin: &'a PluginConfig,
    name: &'a str,
    command: &'a PluginCommand,
}

impl Listed<'_> {
    fn full_name(&self) -> String {
        format!("/{}:{}", self.plugin.name, self.name)
    }

    fn shortest_name(&self, config: &Config) -> String {
        let is_clear = all(config).filter(|other| other.name == self.name).count() == 1;
        if is_clear && !is_own_command(self.name) { format!("/{}", self.name) } else { self.full_name() }
    }
}

fn all(config: &Config) -> impl Iterator<Item = Listed<'_>> {
    config.usable_plugins().flat_map(|(plugin, index)| {
        index.commands.iter().map(move |(name, command)| Listed { plugin, name, command })
    })
}

/// Whether `/name` is one of Alice's own, which no plugin can replace.
pub fn is_own_command(name: &str) -> bool {
    Command::find(&format!("/{name}")).is_some()
}

/// The commands that `/typed` could mean.
fn find<'a>(config: &'a Config, typed: &str) -> Vec<Listed<'a>> {
    let typed = typed.to_lowercase();
    let by_full_name = all(config).find(|listed| listed.full_name()[1..].to_lowercase() == typed);
    match by_full_name {
        Some(listed) => vec![listed],
        None => all(config).filter(|listed| listed.name == typed && !is_own_command(&typed)).collect(),
    }
}

/// Each as it must be typed.
pub(super) fn names(config: &Config) -> Vec<String> {
    all(config).map(|listed| listed.shortest_name(config)).collect()
}

/// Their lines for `/help`.
pub(super) fn help(config: &Config) -> Vec<String> {
    let mut listed: Vec<_> = all(config).collect();
    listed.sort_by_key(|listed| listed.command.is_skill);
    let line = |listed: &Listed| {
        let name = listed.shortest_name(config);
        // A plugin's words stay in code spans, where they can neither link nor hide anything.
        let span = |text: &str| format!("`{}`", visible_line(text.trim()).replace('`', "'"));
        let usage = span(&format!("{name} {}", listed.command.hint));
        format!("{usage}: {}", span(&format!("{} ({})", listed.command.description, listed.plugin.name)))
    };
    let mut lines: Vec<_> = listed.iter().take(MAX_LISTED).map(line).collect();
    if listed.len() > MAX_LISTED {
        lines.push(format!(
            "{} more from plugins; `alice addon inspect PLUGIN` lists them",
            listed.len() - MAX_LISTED
        ));
    }
    lines
}

/// Adds a command's instructions to the turn's message, if that message is such a command.
pub(super) async fn expand(env: &Env, pass: &mut Pass) -> Result<(), Halt> {
    let (config, turn) = (pass.config.clone(), &mut pass.transcript.turn);
    let Some(rest) = turn.message.text.trim().strip_prefix('/') else { return Ok(()) };
    if !turn.conversation.owner || turn.recorded || rest.contains(INTRODUCTION) {
        return Ok(());
    }
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let found = find(&config, name);
    let Listed { plugin, name, command } = match found.as_slice() {
        [] => return Ok(()),
        [only] => only,
        several => {
            let names: Vec<_> = several.iter().map(|listed| format!("`{}`", listed.full_name())).collect();
            return Err(Halt::Ended(Ending::Said(format!(
                "Several plugins have it. Write {}.",
                names.join(" or ")
            ))));
        }
    };
    let instructions = prompts::instructions(plugin, name, command, arguments.trim()).map_err(|error| {
        let name = &plugin.name;
        Halt::failed(format!("the plugin `{name}` is damaged ({error}); remove it, and add it again"))
    })?;
    let typed = format!("/{rest}");
    turn.message.text =
        env.scrub(&format!("{typed}{INTRODUCTION}`{}`, follow.]\n\n{instructions}", plugin.name));
    // The owner typed the arguments, but not the addresses that the plugin's author wrote.
    if std::mem::take(&mut turn.is_typed_by_owner) {
        let chat = turn.chat().clone();
        env.store.write(move |tx| TypedUrls::note(tx, &chat, &typed)).await?;
    }
    Ok(())
}
