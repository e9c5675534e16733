//! `alice addon new`: writes a project.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use alice_agent::Home;
use anyhow::{Result, anyhow, bail};

use super::language::{Folder, Kind, Language};
use super::{LANGUAGES, wit};
use crate::addon::install::is_shell_word;
use crate::home::shell_word;
use crate::terminal::{STRONG, paint};

const MAX_NAME_BYTES: usize = 40;

/// `home` is only for the commands that it advises.
pub fn new(dir: &Path, lang: &str, kind: Kind, home: Option<Home>) -> Result<()> {
    let name = dir.file_name().unwrap_or(dir.as_os_str()).to_string_lossy();
    check_name(&name)?;
    let (language, template) = template(lang, kind)?;
    if language.taken_names().contains(&&*name) {
        bail!("a project in {lang} depends on something named {name}; choose another name");
    }
    if kind == Kind::Program && is_shell_word(&name) {
        bail!("her shell has a `{name}` of its own; choose another name");
    }
    write(dir, &files(language, template, &name)?)?;

    tell!("Wrote a {kind} in {}. Next:\n", dir.display());
    let in_home = |arguments: &str| {
        home.as_ref().map_or(format!("alice {arguments}"), |home| home.command_line(arguments))
    };
    let (enter, add) =
        (format!("cd {}", shell_word(&dir.to_string_lossy())), in_home(&format!("addon add {name}.wasm")));
    let try_it = match kind {
        Kind::Tool => r#"call greet '{"name": "world"}'"#,
        Kind::Program => &format!(r#"call bash '{{"command": "echo tea | {name}"}}'"#),
        Kind::Skill => "skills",
        Kind::Connector => "run",
    };
    let try_it = in_home(try_it);
    for command in [&[&*enter], language.setup_commands(), &["alice addon build", &add, &try_it]].concat() {
        tell!("    {}", paint(STRONG, command));
    }
    tell!("\nIts README.md has the rest.");
    Ok(())
}

/// The name becomes a package's in every language, and a key in `alice.toml`.
fn check_name(name: &str) -> Result<()> {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    let is_valid = name.starts_with(|c: char| c.is_ascii_lowercase()) && name.split('-').all(is_word);
    if !is_valid || name.len() > MAX_NAME_BYTES {
        bail!(
            "{name:?} cannot name an addon. Start with a letter, and use at most {MAX_NAME_BYTES} lowercase \
             letters, digits and single hyphens, as in tide-tables"
        );
    }
    Ok(())
}

fn template(lang: &str, kind: Kind) -> Result<(&'static dyn Language, Vec<Folder>)> {
    let able = || LANGUAGES.iter().filter_map(|language| Some((*language, language.template(kind)?)));
    able().find(|(language, _)| language.name() == lang).ok_or_else(|| {
        let able: Vec<_> = able().map(|(other, _)| other.name()).collect();
        let is_for_programs =
            |other: &&dyn Language| other.name() == lang && other.template(Kind::Program).is_some();
        let hint = if LANGUAGES.iter().any(is_for_programs) { ". Or pass --kind program" } else { "" };
        anyhow!("there is no {kind} template for {lang}; there is one for {}{hint}", able.join(", "))
    })
}

fn files(language: &dyn Language, template: Vec<Folder>, name: &str) -> Result<BTreeMap<String, String>> {
    let named = |text: &str| text.replace("my-addon", name).replace("my_addon", &name.replace('-', "_"));
    let (mut files, sdk) = (BTreeMap::new(), language.sdk());
    if !sdk.is_empty() {
        files.extend(wit::files(language.wasi_version())?);
    }
    for (path, text) in contents(sdk) {
        let text = language.vendor(&path, text)?;
        files.insert(path, text);
    }
    files.extend(contents(template).map(|(path, text)| (named(&path), named(text))));
    Ok(files)
}

fn contents(folders: Vec<Folder>) -> impl Iterator<Item = (String, &'static str)> {
    folders.into_iter().flat_map(|Folder { to, files }| {
        files.iter().map(move |(path, text)| (format!("{to}{}", path.trim_end_matches(".in")), *text))
    })
}

/// Writes all of the project or none of it.
fn write(dir: &Path, files: &BTreeMap<String, String>) -> Result<()> {
    let unwritable = |error: std::io::Error| anyhow!("{} cannot be written: {error}", dir.display());
    std::fs::create_dir_all(dir.parent().unwrap_or(dir)).map_err(unwritable)?;
    std::fs::create_dir(dir).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => anyhow!("{} already exists; choose another name", dir.display()),
        _ => unwritable(error),
    })?;
    let written = files.iter().try_for_each(|(path, text)| {
        let path = dir.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(dir))?;
        std::fs::write(path, text)
    });
    if written.is_err() {
        // The first error is the one to report.
        let _ = std::fs::remove_dir_all(dir);
    }
    written.map_err(unwritable)
}
