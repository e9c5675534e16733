//! tar's command line.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cli::Values;
use lexopt::Arg::{Long, Short, Value};
use pattern::Wildcard;

use crate::codec::Codec;

const VCS_NAMES: &str = "CVS .cvsignore RCS SCCS .svn .git .gitignore .gitattributes .gitmodules .bzr .bzrignore \
                         .bzrtags .hg .hgignore .hgtags _darcs";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    Create,
    Append,
    Extract,
    #[default]
    List,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum IfExists {
    #[default]
    Replace,
    Fail,
    Skip,
}

pub struct Operand {
    /// What `-C` had chosen by then. It is empty for the working folder.
    pub folder: String,
    pub name: String,
}

#[derive(Default)]
pub struct Options {
    pub mode: Mode,
    pub archive: String,
    pub codec: Option<Codec>,
    pub operands: Vec<Operand>,
    pub folder: String,
    excluded: Vec<Wildcard>,
    transforms: Vec<sed::Transform>,
    pub verbosity: u8,
    pub strip: usize,
    pub wildcards: bool,
    pub if_exists: IfExists,
    pub to_stdout: bool,
    pub touch: bool,
    pub umask: u32,
    pub follow_links: bool,
    pub no_recursion: bool,
    pub numeric_owner: bool,
    pub owner: Option<(String, u64)>,
    pub group: Option<(String, u64)>,
    pub mtime: Option<u64>,
}

impl Options {
    pub fn parse(mut parser: lexopt::Parser) -> Result<Self> {
        parser = lexopt::Parser::from_args(with_dashes(parser.raw_args()?.map(cli::string)));
        let mut options = Self { archive: "-".into(), ..Self::default() };
        let (mut modes, mut by_suffix, mut has_list, mut separator) = (Vec::new(), false, false, '\n');
        let mut has_late_exclusion = false;
        while let Some(argument) = parser.next()? {
            let exclusions = options.excluded.len();
            match argument {
                Short('c') | Long("create") => modes.push(Mode::Create),
                Short('r') | Long("append") => modes.push(Mode::Append),
                Short('x') | Long("extract" | "get") => modes.push(Mode::Extract),
                Short('t') | Long("list") => modes.push(Mode::List),
                Short('f') | Long("file") => options.archive = parser.text()?,
                Short('z') | Long("gzip" | "gunzip") => options.codec = Some(Codec::Gzip),
                Short('j') | Long("bzip2") => options.codec = Some(Codec::Bzip2),
                Short('J') | Long("xz") => options.codec = Some(Codec::Xz),
                Short('a') | Long("auto-compress") => by_suffix = true,
                Short('v') | Long("verbose") => options.verbosity = options.verbosity.saturating_add(1),
                Short('C') | Long("directory") => {
                    options.folder = cli::string(Path::new(&options.folder).join(parser.text()?));
                    ensure!(
                        Path::new(&options.folder).is_dir(),
                        "{}: Cannot open: no such folder",
                        options.folder
                    );
                }
                Long("null") => separator = '\0',
                Short('T') | Long("files-from") => {
                    has_list = true;
                    let names = cli::read_text(&parser.text()?)?;
                    names.split(separator).filter(|name| !name.is_empty()).for_each(|name| options.add(name));
                }
                Long("exclude") => options.exclude([&*parser.text()?])?,
                Short('X') | Long("exclude-from") => {
                    options.exclude(cli::read_text(&parser.text()?)?.lines())?
                }
                Long("exclude-vcs") => options.exclude(VCS_NAMES.split(' '))?,
                Long("strip-components" | "strip") => options.strip = parser.number()?,
                Long("transform" | "xform") => options.transforms.push(sed::Transform::new(&parser.text()?)?),
                Long("wildcards") => options.wildcards = true,
                Short('k') | Long("keep-old-files") => options.if_exists = IfExists::Fail,
                Long("skip-old-files") => options.if_exists = IfExists::Skip,
                Long("overwrite") => options.if_exists = IfExists::Replace,
                Short('O') | Long("to-stdout") => options.to_stdout = true,
                Short('m') | Long("touch") => options.touch = true,
                Short('p') | Long("preserve-permissions" | "same-permissions") => options.umask = 0,
                Long("no-same-permissions") => options.umask = 0o022,
                Short('h') | Long("dereference") => options.follow_links = true,
                Long("no-recursion") => options.no_recursion = true,
                Long("numeric-owner") => options.numeric_owner = true,
                Long("owner") => options.owner = Some(account(&parser.text()?)?),
                Long("group") => options.group = Some(account(&parser.text()?)?),
                Long("mtime") => options.mtime = Some(seconds(&parser.text()?)?),
                // These ask for what is always done.
                Long("no-same-owner" | "no-xattrs" | "no-acls" | "no-selinux") => {}
                Long("sort") => ensure!(parser.text()? == "name", "only --sort=name is supported"),
                Long("format") => ensure!(parser.text()? == "gnu", "only --format=gnu is supported"),
                Value(name) if name.is_empty() => bail!("a name is empty"),
                Value(name) => options.add(&cli::string(name)),
                _ => return Err(argument.unexpected().into()),
            }
            has_late_exclusion |= options.excluded.len() > exclusions && !options.operands.is_empty();
        }
        modes.dedup();
        let [mode] = modes[..] else { bail!("You must specify one of the options -c, -r, -t and -x") };
        options.mode = mode;
        if matches!(mode, Mode::Create | Mode::Append) {
            ensure!(has_list || !options.operands.is_empty(), "Cowardly refusing to create an empty archive");
            ensure!(
                !has_late_exclusion,
                "--exclude affects only the names that follow it, so put it before them"
            );
        }
        if by_suffix && mode == Mode::Create {
            let has_suffix =
                |codec: &Codec| codec.suffixes().iter().any(|suffix| options.archive.ends_with(suffix));
            options.codec = Codec::ALL.into_iter().find(has_suffix);
            ensure!(
                options.codec.is_some() || options.archive.ends_with(".tar"),
                "-a knows only .gz, .bz2 and .xz"
            );
        }
        Ok(options)
    }

    fn add(&mut self, name: &str) {
        self.operands.push(Operand { folder: self.folder.clone(), name: name.to_owned() });
    }

    fn exclude<'a>(&mut self, patterns: impl IntoIterator<Item = &'a str>) -> Result<()> {
        for pattern in patterns.into_iter().filter(|pattern| !pattern.is_empty()) {
            self.excluded.push(Wildcard::new(pattern)?);
        }
        Ok(())
    }

    pub fn transformed(&self, name: &str) -> Result<String> {
        self.transforms.iter().try_fold(name.to_owned(), |name, transform| transform.apply(name))
    }

    pub fn excludes(&self, name: &str) -> bool {
        self.excluded.iter().any(|wildcard| with_parents(name).any(|path| wildcard.matches_suffix(path)))
    }
}

/// A name without its final slash, and the folders that it lies in.
pub fn with_parents(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name.trim_end_matches('/')), |path| Some(path.rsplit_once('/')?.0))
}

/// Rewrites the old form, in which the first argument is a row of letters whose values follow in order.
fn with_dashes(arguments: impl Iterator<Item = String>) -> Vec<String> {
    let (mut arguments, mut rewritten) = (arguments.peekable(), Vec::new());
    for letter in arguments.next_if(|first| !first.starts_with('-')).unwrap_or_default().chars() {
        rewritten.push(format!("-{letter}"));
        rewritten.extend(arguments.next_if(|_| "fCTX".contains(letter)));
    }
    rewritten.extend(arguments);
    rewritten
}

fn account(text: &str) -> Result<(String, u64)> {
    Ok(match (text, text.split_once(':')) {
        ("root" | "0", _) => ("root".into(), 0),
        (_, Some((name, id))) => (name.into(), id.parse()?),
        _ => (String::new(), text.parse().context("give an owner or group as a number, or as NAME:NUMBER")?),
    })
}

fn seconds(text: &str) -> Result<u64> {
    if let Some(number) = text.strip_prefix('@') {
        return Ok(number.parse()?);
    }
    let local = || cli::time::zone().to_timestamp(text.parse()?);
    let time = text.parse::<jiff::Timestamp>().or_else(|_| local());
    Ok(time.context("give --mtime as @SECONDS or YYYY-MM-DD [HH:MM:SS]")?.as_second().try_into()?)
}
