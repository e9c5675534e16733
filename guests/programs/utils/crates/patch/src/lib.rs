//! patch.

mod apply;
mod parser;
mod patcher;

use anyhow::{Context, Result, ensure};
use cli::Values;
use lexopt::Arg::{Long, Short, Value};

pub const PATCH: cli::Command = cli::Command {
    run,
    failure: 2,
    usage: "[-RNEbflst] [-p N] [-F N] [-d FOLDER] [-i PATCH] [-o FILE] [-r FILE] [-z SUFFIX] [--dry-run] [--binary] \
            [--no-backup-if-mismatch] [FILE [PATCH]]",
};

/// What to do with a patch that seems to be applied already.
#[derive(Clone, Copy, Default, PartialEq)]
enum IfReversed {
    /// GNU patch asks, and without a terminal takes the answer to be no.
    #[default]
    Ask,
    Skip,
    Reverse,
    Ignore,
}

#[derive(Default)]
struct Options {
    target: Option<String>,
    strip: Option<usize>,
    max_fuzz: usize,
    reverse: bool,
    if_reversed: IfReversed,
    dry_run: bool,
    silent: bool,
    binary: bool,
    loose_space: bool,
    remove_empty: bool,
    backup: bool,
    backup_if_mismatch: bool,
    suffix: String,
    output: Option<String>,
    reject: Option<String>,
}

fn run(_: &str, mut parser: lexopt::Parser) -> Result<u8> {
    let mut options =
        Options { max_fuzz: 2, backup_if_mismatch: true, suffix: ".orig".into(), ..Options::default() };
    let (mut input, mut operands, mut forward) = (None, Vec::new(), false);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('p') | Long("strip") => options.strip = Some(parser.number()?),
            Short('F') | Long("fuzz") => options.max_fuzz = parser.number()?,
            Short('R') | Long("reverse") => options.reverse = true,
            Short('N') | Long("forward") => forward = true,
            Short('t') | Long("batch") => options.if_reversed = IfReversed::Reverse,
            Short('f') | Long("force") => options.if_reversed = IfReversed::Ignore,
            Short('s') | Long("silent" | "quiet") => options.silent = true,
            Short('l') | Long("ignore-whitespace") => options.loose_space = true,
            Short('E') | Long("remove-empty-files") => options.remove_empty = true,
            Short('b') | Long("backup") => options.backup = true,
            Short('z') | Long("suffix") => options.suffix = parser.text()?,
            Long("backup-if-mismatch") => options.backup_if_mismatch = true,
            Long("no-backup-if-mismatch") => options.backup_if_mismatch = false,
            Long("dry-run") => options.dry_run = true,
            Long("binary") => options.binary = true,
            Short('i') | Long("input") => input = Some(parser.text()?),
            Short('o') | Long("output") => options.output = Some(parser.text()?),
            Short('r') | Long("reject-file") => options.reject = Some(parser.text()?),
            Short('d') | Long("directory") => {
                let folder = parser.text()?;
                std::env::set_current_dir(&folder)
                    .with_context(|| format!("Can't change to directory {folder}"))?;
            }
            // These name the format, which the patch itself shows.
            Short('u' | 'c' | 'n') | Long("unified" | "context" | "normal") => {}
            Value(operand) => operands.push(cli::string(operand)),
            _ => return Err(argument.unexpected().into()),
        }
    }
    if forward && options.if_reversed != IfReversed::Ignore {
        options.if_reversed = IfReversed::Skip;
    }
    ensure!(operands.len() <= 2, "too many operands");
    options.target = operands.first().cloned();
    let text = cli::read(operands.get(1).or(input.as_ref()).map_or("-", String::as_str))?;
    let patches = parser::parse(&text, options.binary)?;
    ensure!(text.is_empty() || !patches.is_empty(), "Only garbage was found in the patch input.");
    patcher::Patcher::new(&options).run(patches)
}
