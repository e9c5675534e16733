//! sed, with GNU's extensions.

mod editor;
mod parser;
mod script;
mod streams;

use anyhow::{Result, bail, ensure};
use cli::Values;
use lexopt::Arg::{Long, Short, Value};

use crate::script::{Action, Command, Substitution};

pub const SED: cli::Command = cli::Command {
    run,
    failure: 1,
    usage: "[-nErsuz] [-i[SUFFIX]] [-l N] [--follow-symlinks] [--sandbox] [-e SCRIPT] [-f FILE] [SCRIPT] [FILE...]",
};

#[derive(Default)]
struct Options {
    quiet: bool,
    extended: bool,
    separate: bool,
    unbuffered: bool,
    sandbox: bool,
    follow_links: bool,
    terminator: u8,
    line_width: usize,
    /// The suffix of the backup, which is empty for none.
    in_place: Option<String>,
}

fn run(_: &str, mut parser: lexopt::Parser) -> Result<u8> {
    let mut options = Options { terminator: b'\n', line_width: 70, ..Options::default() };
    let (mut scripts, mut paths) = (Vec::new(), Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('n') | Long("quiet" | "silent") => options.quiet = true,
            Short('E' | 'r') | Long("regexp-extended") => options.extended = true,
            Short('s') | Long("separate") => options.separate = true,
            Short('u') | Long("unbuffered") => options.unbuffered = true,
            Short('z') | Long("null-data" | "zero-terminated") => options.terminator = 0,
            Short('l') | Long("line-length") => options.line_width = parser.number()?,
            Short('i') | Long("in-place") => {
                (options.in_place, options.separate) = (Some(parser.attached().unwrap_or_default()), true);
            }
            Short('e') | Long("expression") => scripts.push(parser.text()?.into_bytes()),
            Short('f') | Long("file") => {
                let mut text = cli::read(&parser.text()?)?;
                text.pop_if(|last| *last == b'\n');
                scripts.push(text);
            }
            Long("sandbox") => options.sandbox = true,
            Long("follow-symlinks") => options.follow_links = true,
            // This has an effect only on Windows.
            Short('b') | Long("binary") => {}
            Value(path) => paths.push(cli::string(path)),
            _ => return Err(argument.unexpected().into()),
        }
    }
    if scripts.is_empty() {
        ensure!(!paths.is_empty(), "no script was given");
        scripts.push(paths.remove(0).into_bytes());
    }
    let source = scripts.join(&b'\n');
    options.quiet |= source == b"#n" || source.starts_with(b"#n\n");
    let script = parser::parse(&source, &options)?;
    if paths.is_empty() {
        ensure!(options.in_place.is_none(), "no input files");
        paths.push("-".into());
    }
    editor::Editor::new(&script, &options)?.run(paths)
}

/// A script of only `s` commands, as `tar --transform` takes.
pub struct Transform(Vec<Substitution>);

impl Transform {
    pub fn new(script: &str) -> Result<Self> {
        let substitution = |command| match command {
            Command { first: None, action: Action::Substitute(found), .. } if found.regex.is_some() => {
                Ok(*found)
            }
            _ => bail!("a transform may hold only s commands"),
        };
        let commands = parser::parse(script.as_bytes(), &Options { sandbox: true, ..Options::default() })?;
        commands.into_iter().map(substitution).collect::<Result<_>>().map(Self)
    }

    pub fn apply(&self, text: String) -> Result<String> {
        let mut text = text.into_bytes();
        for (substitution, regex) in self.0.iter().filter_map(|each| Some((each, each.regex.as_ref()?))) {
            text = substitution.apply(regex, &text)?.unwrap_or(text);
        }
        Ok(String::from_utf8(text)?)
    }
}
