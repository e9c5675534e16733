//! diff's command line.

use anyhow::{Result, bail, ensure};
use cli::Values;
use lexopt::Arg::{Long, Short, Value};
use pattern::{Regex, Wildcard};

const DEFAULT_CONTEXT: u32 = 3;
const GROUP_OPTIONS: [&str; 4] =
    ["old-group-format", "new-group-format", "unchanged-group-format", "changed-group-format"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Normal,
    Unified,
    Context,
    SideBySide,
    /// By the `group_formats` and `line_formats`.
    Lines,
}

/// Which white space is ignored. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    #[default]
    None,
    Trailing,
    Amount,
    All,
}

#[derive(Default)]
pub struct Options {
    pub paths: Vec<String>,
    /// The options as they were typed, which head each file's changes when folders are compared.
    pub typed: String,
    pub format: Format,
    pub context: usize,
    pub width: usize,
    pub labels: Vec<String>,
    /// For old, new and unchanged lines.
    pub line_formats: [Option<String>; 3],
    /// For groups of old, new, unchanged and changed lines.
    pub group_formats: [Option<String>; 4],
    pub color: bool,
    pub brief: bool,
    pub recursive: bool,
    pub new_file: bool,
    pub report_identical: bool,
    pub text: bool,
    pub minimal: bool,
    pub show_function: bool,
    pub suppress_common: bool,
    pub ignore_case: bool,
    pub ignore_space: Space,
    pub ignore_blank_lines: bool,
    pub strip_carriage_return: bool,
    pub ignored_lines: Vec<Regex>,
    pub excluded: Vec<Wildcard>,
}

impl Options {
    pub fn parse(mut parser: lexopt::Parser) -> Result<Self> {
        let mut typed: Vec<String> = parser.raw_args()?.as_slice().iter().map(cli::string).collect();
        let mut options = Self { width: 130, ..Self::default() };
        let (mut formats, mut context) = (Vec::new(), None);
        while let Some(argument) = parser.next()? {
            match argument {
                Short(letter @ ('u' | 'c' | 'U' | 'C')) => {
                    formats.push(if "uU".contains(letter) { Format::Unified } else { Format::Context });
                    let lines = if letter.is_uppercase() { parser.number()? } else { DEFAULT_CONTEXT };
                    context = context.max(Some(lines));
                }
                Long(name @ ("unified" | "context")) => {
                    formats.push(if name == "unified" { Format::Unified } else { Format::Context });
                    let lines = parser.attached().map_or(Ok(DEFAULT_CONTEXT), |lines| lines.parse())?;
                    context = context.max(Some(lines));
                }
                Long("normal") => formats.push(Format::Normal),
                Short('y') | Long("side-by-side") => formats.push(Format::SideBySide),
                Long(name @ ("old-line-format" | "new-line-format" | "unchanged-line-format")) => {
                    let index = ["old", "new"].iter().position(|kind| name.starts_with(kind)).unwrap_or(2);
                    formats.push(Format::Lines);
                    options.line_formats[index] = Some(parser.text()?);
                }
                Long(name) if GROUP_OPTIONS.contains(&name) => {
                    let index = GROUP_OPTIONS.iter().take_while(|option| **option != name).count();
                    formats.push(Format::Lines);
                    options.group_formats[index] = Some(parser.text()?);
                }
                Short('W') | Long("width") => options.width = parser.number::<u16>()?.into(),
                Long("suppress-common-lines") => options.suppress_common = true,
                Short('L') | Long("label") => options.labels.push(parser.text()?),
                Short('p') | Long("show-c-function") => options.show_function = true,
                Short('q') | Long("brief") => options.brief = true,
                Short('r') | Long("recursive") => options.recursive = true,
                Short('N') | Long("new-file") => options.new_file = true,
                Short('s') | Long("report-identical-files") => options.report_identical = true,
                Short('a') | Long("text") => options.text = true,
                Short('d') | Long("minimal") => options.minimal = true,
                Short('i') | Long("ignore-case") => options.ignore_case = true,
                Short('w') | Long("ignore-all-space") => options.ignore(Space::All),
                Short('b') | Long("ignore-space-change") => options.ignore(Space::Amount),
                Short('Z') | Long("ignore-trailing-space") => options.ignore(Space::Trailing),
                Short('B') | Long("ignore-blank-lines") => options.ignore_blank_lines = true,
                Long("strip-trailing-cr") => options.strip_carriage_return = true,
                Short('I') | Long("ignore-matching-lines") => {
                    options.ignored_lines.push(Regex::new(parser.text()?.as_bytes(), Default::default())?);
                }
                Short('x') | Long("exclude") => options.excluded.push(Wildcard::new(&parser.text()?)?),
                Short('X') | Long("exclude-from") => {
                    for line in cli::read_text(&parser.text()?)?.lines() {
                        options.excluded.push(Wildcard::new(line)?);
                    }
                }
                Long("color") => match parser.attached().as_deref() {
                    Some("always") => options.color = true,
                    None | Some("never" | "auto") => options.color = false,
                    Some(other) => bail!("invalid argument '{other}' for --color"),
                },
                Value(path) => options.paths.push(cli::string(path)),
                _ => return Err(argument.unexpected().into()),
            }
        }
        ensure!(options.paths.len() == 2, "expected two files or folders");
        ensure!(options.labels.len() <= 2, "too many file label options");
        formats.dedup();
        ensure!(formats.len() < 2, "conflicting output style options");
        options.format =
            formats.pop().unwrap_or(if options.show_function { Format::Context } else { Format::Normal });
        ensure!(
            !options.color || matches!(options.format, Format::Normal | Format::Unified),
            "--color=always is supported only in the normal and unified formats"
        );
        if matches!(options.format, Format::Unified | Format::Context) {
            options.context = context.unwrap_or(DEFAULT_CONTEXT).min(1 << 28) as usize;
        }
        for path in &options.paths {
            if let Some(index) = typed.iter().rposition(|argument| argument == path) {
                typed.remove(index);
            }
        }
        options.typed = typed.iter().map(|argument| format!(" {}", shell_quoted(argument))).collect();
        Ok(options)
    }

    fn ignore(&mut self, space: Space) {
        self.ignore_space = self.ignore_space.max(space);
    }
}

fn shell_quoted(text: &str) -> String {
    let is_plain =
        !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || "!\"$&'()*;<=>?[\\^`|".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
