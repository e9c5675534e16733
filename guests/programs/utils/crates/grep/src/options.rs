//! grep's command line.

use anyhow::{Result, bail, ensure};
use cli::Values;
use lexopt::Arg::{Long, Short, Value};
use pattern::{Extent, Syntax, Wildcard};

/// What is printed for a file. Of several options, the one that prints least wins.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Report {
    #[default]
    Lines,
    Count,
    NameIfMatch,
    NameIfNoMatch,
    Nothing,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Binary {
    #[default]
    Mention,
    Text,
    Skip,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Folders {
    #[default]
    Refuse,
    Skip,
    Recurse,
}

#[derive(Default)]
pub struct Options {
    pub patterns: Vec<Vec<u8>>,
    pub regex: pattern::Options,
    pub paths: Vec<String>,
    /// Whether gzip files are searched by their contents, as `zgrep` does.
    pub decompresses: bool,
    pub invert: bool,
    pub max_count: Option<u64>,
    pub terminator: u8,
    pub binary: Binary,
    pub folders: Folders,
    pub follow_links: bool,
    /// Each wildcard, and whether it includes or excludes.
    file_filters: Vec<(Wildcard, bool)>,
    pub excluded_folders: Vec<Wildcard>,
    pub report: Report,
    pub only_matching: bool,
    pub with_name: Option<bool>,
    pub line_number: bool,
    pub byte_offset: bool,
    pub null_after_name: bool,
    pub color: bool,
    pub line_buffered: bool,
    pub no_messages: bool,
    pub label: Option<String>,
    pub before: usize,
    pub after: usize,
    /// What stands between groups of lines, if context was asked for.
    pub group_separator: Option<String>,
}

impl Options {
    pub fn parse(name: &str, mut parser: lexopt::Parser) -> Result<Self> {
        let mut options = Self { terminator: b'\n', group_separator: Some("--".into()), ..Self::default() };
        options.decompresses = name.starts_with('z');
        let mut syntaxes = match name.trim_start_matches('z') {
            "egrep" => vec![Syntax::Extended],
            "fgrep" => vec![Syntax::Fixed],
            _ => Vec::new(),
        };
        let (mut before, mut after, mut around) = (None, None, None);
        let (mut has_patterns, mut count, mut quiet, mut word, mut whole) =
            (false, false, false, false, false);
        let mut in_digits = false;
        while let Some(argument) = parser.next()? {
            let after_digit = std::mem::replace(&mut in_digits, matches!(argument, Short('0'..='9')));
            match argument {
                Short('E') | Long("extended-regexp") => syntaxes.push(Syntax::Extended),
                Short('F') | Long("fixed-strings") => syntaxes.push(Syntax::Fixed),
                Short('G') | Long("basic-regexp") => syntaxes.push(Syntax::Basic),
                Short('P') | Long("perl-regexp") => syntaxes.push(Syntax::Perl),
                Short('e') | Long("regexp") => {
                    has_patterns = true;
                    options.add_patterns(parser.text()?.as_bytes());
                }
                Short('f') | Long("file") => {
                    has_patterns = true;
                    let text = cli::read(&parser.text()?)?;
                    if !text.is_empty() {
                        options.add_patterns(text.strip_suffix(b"\n").unwrap_or(&text));
                    }
                }
                Short('i' | 'y') | Long("ignore-case") => options.regex.ignore_case = true,
                Long("no-ignore-case") => options.regex.ignore_case = false,
                Short('w') | Long("word-regexp") => word = true,
                Short('x') | Long("line-regexp") => whole = true,
                Short('v') | Long("invert-match") => options.invert = true,
                Short('z') | Long("null-data") => options.terminator = 0,
                Short('m') | Long("max-count") => options.max_count = parser.number::<i64>()?.try_into().ok(),
                Short('c') | Long("count") => count = true,
                Short('l') | Long("files-with-matches") => options.report = Report::NameIfMatch,
                Short('L') | Long("files-without-match") => options.report = Report::NameIfNoMatch,
                Short('q') | Long("quiet" | "silent") => quiet = true,
                Short('o') | Long("only-matching") => options.only_matching = true,
                Short('s') | Long("no-messages") => options.no_messages = true,
                Short('b') | Long("byte-offset") => options.byte_offset = true,
                Short('n') | Long("line-number") => options.line_number = true,
                Short('H') | Long("with-filename") => options.with_name = Some(true),
                Short('h') | Long("no-filename") => options.with_name = Some(false),
                Short('Z') | Long("null") => options.null_after_name = true,
                Long("label") => options.label = Some(parser.text()?),
                Long("line-buffered") => options.line_buffered = true,
                Long("color" | "colour") => match parser.attached().as_deref() {
                    Some("always" | "yes" | "force") => options.color = true,
                    None | Some("auto" | "tty" | "if-tty" | "never" | "no" | "none") => options.color = false,
                    Some(other) => bail!("invalid argument '{other}' for --color"),
                },
                Short('A') | Long("after-context") => after = Some(parser.number()?),
                Short('B') | Long("before-context") => before = Some(parser.number()?),
                Short('C') | Long("context") => around = Some(parser.number()?),
                Short(digit @ '0'..='9') => {
                    let tens: usize = around.filter(|_| after_digit).unwrap_or(0);
                    around = Some(tens.saturating_mul(10).saturating_add(digit as usize - '0' as usize));
                }
                Long("group-separator") => options.group_separator = Some(parser.text()?),
                Long("no-group-separator") => options.group_separator = None,
                Short('a') | Long("text") => options.binary = Binary::Text,
                Short('I') => options.binary = Binary::Skip,
                Long("binary-files") => match &*parser.text()? {
                    "binary" => options.binary = Binary::Mention,
                    "text" => options.binary = Binary::Text,
                    "without-match" => options.binary = Binary::Skip,
                    _ => bail!("unknown binary-files type"),
                },
                // This has an effect only on Windows.
                Short('U') | Long("binary") => {}
                Short('r') | Long("recursive") => options.folders = Folders::Recurse,
                Short('R') | Long("dereference-recursive") => {
                    (options.folders, options.follow_links) = (Folders::Recurse, true);
                }
                Short('d') | Long("directories") => match &*parser.text()? {
                    "read" => options.folders = Folders::Refuse,
                    "skip" => options.folders = Folders::Skip,
                    "recurse" => options.folders = Folders::Recurse,
                    other => bail!("invalid argument '{other}' for --directories"),
                },
                Long("include") => options.file_filters.push((Wildcard::new(&parser.text()?)?, true)),
                Long("exclude") => options.file_filters.push((Wildcard::new(&parser.text()?)?, false)),
                Long("exclude-from") => {
                    for line in cli::read_text(&parser.text()?)?.lines() {
                        options.file_filters.push((Wildcard::new(line)?, false));
                    }
                }
                Long("exclude-dir") => {
                    options.excluded_folders.push(Wildcard::new(parser.text()?.trim_end_matches('/'))?);
                }
                Value(path) => options.paths.push(cli::string(path)),
                _ => return Err(argument.unexpected().into()),
            }
        }
        if !has_patterns {
            ensure!(!options.paths.is_empty(), "no pattern was given");
            let text = options.paths.remove(0);
            options.add_patterns(text.as_bytes());
        }
        let selects_files = options.folders != Folders::Refuse || !options.file_filters.is_empty();
        ensure!(
            !options.decompresses || !(selects_files || options.null_after_name),
            "-d, -r, -R, -Z, --include and --exclude are not supported"
        );
        syntaxes.dedup();
        ensure!(syntaxes.len() < 2, "conflicting matchers specified");
        options.regex.syntax = syntaxes.pop().unwrap_or_default();
        let is_perl = options.regex.syntax == Syntax::Perl;
        ensure!(!is_perl || options.patterns.len() < 2, "the -P option only supports a single pattern");
        if whole || word {
            options.regex.extent = if whole { Extent::Whole } else { Extent::Word };
        }
        if quiet {
            options.report = Report::Nothing;
        } else if count && options.report == Report::Lines {
            options.report = Report::Count;
        }
        if before.or(after).or(around).is_none() {
            options.group_separator = None;
        }
        if options.report == Report::Lines {
            (options.before, options.after) = (before.or(around).unwrap_or(0), after.or(around).unwrap_or(0));
        }
        Ok(options)
    }

    fn add_patterns(&mut self, text: &[u8]) {
        self.patterns.extend(text.split(|&byte| byte == b'\n').map(<[u8]>::to_vec));
    }

    /// The last filter that matches decides. If none does, a file is searched unless the first filter includes.
    pub fn includes(&self, name: &str) -> bool {
        match self.file_filters.iter().rev().find(|(wildcard, _)| wildcard.matches_suffix(name)) {
            Some((_, includes)) => *includes,
            None => self.file_filters.first().is_none_or(|(_, includes)| !includes),
        }
    }
}
