//! Makes an added program a command in her shell, through the shell's grant `programs`.

use alice_agent::config::{AddonSource, Config};
use anyhow::{Result, bail};
use toml_edit::DocumentMut;

use super::pin::Pin;
use crate::embedded::PROGRAMS;

/// The words that bash handles itself, so that no program of that name would ever run.
const SHELL_WORDS: &str = "alias bash bg bind break builtin caller case cd command compgen complete continue \
    coproc declare dirs do done echo elif else enable esac eval exec exit export false fc fg fi for function \
    getopts hash help history if in jobs kill let local mapfile popd printf pushd pwd read readarray readonly \
    return select set sh shift shopt sleep source test then time times trap true type typeset ulimit umask \
    unalias unset until wait while";

pub fn is_shell_word(name: &str) -> bool {
    SHELL_WORDS.split(' ').any(|word| word == name)
}

pub fn check_name(name: &str) -> Result<()> {
    if is_shell_word(name) {
        bail!("her shell has a `{name}` of its own; give this program another name with --name");
    }
    Ok(())
}

/// What the operator is told about the new command.
pub fn describe(config: &Config, name: &str) -> String {
    let is_bundled = PROGRAMS.iter().any(|program| program.commands.split(' ').any(|own| own == name));
    match shells(config).next() {
        None => format!("There is no shell to run it. An addon with grants.programs = [\"{name}\"] can."),
        Some(_) if is_bundled => format!("In her shell it takes the place of the bundled `{name}`."),
        Some(_) => format!("It is the command `{name}` in her shell."),
    }
}

fn shells(config: &Config) -> impl Iterator<Item = &str> {
    let shells = config.addons.iter().filter(|addon| addon.source == AddonSource::Bundled("shell".into()));
    shells.map(|addon| addon.name.as_str())
}

pub fn grant(document: &mut DocumentMut, config: &Config, name: &str) -> Result<()> {
    shells(config).try_for_each(|shell| {
        edit_grant(document, shell, |granted| {
            if !granted.iter().any(|known| known == name || known == "*") {
                granted.push(name.to_owned());
            }
        })
    })
}

/// Takes the name out of every grant, so that a later addon of that name does not come by them.
pub fn revoke(document: &mut DocumentMut, config: &Config, name: &str) -> Result<()> {
    let mut addons = config.addons.iter();
    addons.try_for_each(|addon| {
        edit_grant(document, &addon.name, |granted| granted.retain(|known| known != name))
    })
}

fn edit_grant(document: &mut DocumentMut, addon: &str, edit: impl FnOnce(&mut Vec<String>)) -> Result<()> {
    let Some(old) = Pin::in_document(document, addon)? else { return Ok(()) };
    let mut pin = old.clone();
    edit(&mut pin.grants.programs);
    if pin == old { Ok(()) } else { pin.write(document, addon) }
}
