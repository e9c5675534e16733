//! unzip.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use cli::Values;
use cli::files::base_name;
use lexopt::Arg::{Short, Value};
use pattern::Wildcard;
use zip::{CompressionMethod, ExtraField, System, ZipArchive};

use crate::destination::{Attributes, Destination};

const WARNING: u8 = 1;
const ERROR: u8 = 2;
const NO_MATCH: u8 = 11;

type Archive = ZipArchive<BufReader<File>>;
type Entry<'a> = zip::read::ZipFile<'a, BufReader<File>>;

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Extract,
    List,
    Names,
    Test,
    /// `-p`.
    Pipe,
    /// `-c`, which names each file before its text.
    Print,
}

#[derive(Default)]
struct Options {
    mode: Mode,
    archive: String,
    folder: String,
    wanted: Vec<String>,
    excluded: Vec<String>,
    overwrite: Option<bool>,
    junk_paths: bool,
    ignore_case: bool,
    quietness: u8,
}

impl Options {
    fn parse(mut parser: lexopt::Parser) -> Result<Self> {
        let (mut options, mut is_zipinfo) = (Self::default(), false);
        while let Some(argument) = parser.next()? {
            match argument {
                Short('l') => options.mode = Mode::List,
                Short('t') => options.mode = Mode::Test,
                Short('p') => options.mode = Mode::Pipe,
                Short('c') => options.mode = Mode::Print,
                Short('Z') => is_zipinfo = true,
                Short('1') if is_zipinfo => options.mode = Mode::Names,
                Short('o') => options.overwrite = options.overwrite.or(Some(true)),
                Short('n') => options.overwrite = Some(false),
                Short('q') => options.quietness = options.quietness.saturating_add(1),
                Short('j') => options.junk_paths = true,
                Short('C') => options.ignore_case = true,
                Short('d') => options.folder = parser.text()?,
                Short('x') => options.excluded.extend(parser.values()?.map(cli::string)),
                Value(operand) => options.wanted.push(cli::string(operand)),
                _ => return Err(argument.unexpected().into()),
            }
        }
        ensure!(!is_zipinfo || options.mode == Mode::Names, "-Z is supported only as -Z1");
        ensure!(!options.wanted.is_empty(), "no archive was named");
        options.archive = options.wanted.remove(0);
        let with_suffix = format!("{}.zip", options.archive);
        if !Path::new(&options.archive).is_file() && Path::new(&with_suffix).is_file() {
            options.archive = with_suffix;
        }
        if matches!(options.mode, Mode::Pipe | Mode::Names) {
            options.quietness = 2;
        }
        Ok(options)
    }

    fn folded(&self, text: &str) -> String {
        if self.ignore_case { text.to_lowercase() } else { text.to_owned() }
    }
}

pub fn open(path: &str) -> Result<Archive> {
    Ok(ZipArchive::new(BufReader::with_capacity(cli::BUFFER_BYTES, File::open(path)?))?)
}

/// Info-ZIP writes UTF-8 names without saying so, and Windows tools write backslashes.
pub fn name(entry: &Entry) -> Result<String> {
    let name = match str::from_utf8(entry.name_raw()) {
        Ok(name) => name.to_owned(),
        Err(_) => entry.name()?.into_owned(),
    };
    Ok(if entry.system() == System::Dos { name.replace('\\', "/") } else { name })
}

pub fn modified(entry: &Entry) -> Option<SystemTime> {
    for field in entry.extra_data_fields() {
        if let ExtraField::ExtendedTimestamp(times) = field
            && let Some(seconds) = times.mod_time()
        {
            return cli::time::from_seconds(seconds.into()).ok();
        }
    }
    let time = entry.last_modified()?;
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|part| part as i8);
    let local = jiff::civil::DateTime::new(time.year() as i16, month, day, hour, minute, second, 0).ok()?;
    cli::time::zone().to_timestamp(local).ok()?.try_into().ok()
}

pub fn run(_: &str, parser: lexopt::Parser) -> Result<u8> {
    let options = Options::parse(parser)?;
    let mut archive = open(&options.archive).with_context(|| format!("cannot open {}", options.archive))?;
    let wildcards = |patterns: &[String]| -> Result<Vec<Wildcard>> {
        patterns.iter().map(|pattern| Wildcard::new(&options.folded(pattern))).collect()
    };
    let (wanted, excluded) = (wildcards(&options.wanted)?, wildcards(&options.excluded)?);
    let (mut selected, mut is_matched) = (Vec::new(), vec![false; wanted.len()]);
    for index in 0..archive.len() {
        let name = name(&archive.by_index_raw(index)?)?;
        let folded = options.folded(&name);
        let matching = wanted.iter().position(|wildcard| wildcard.matches(&folded));
        matching.inspect(|at| is_matched[*at] = true);
        if (wanted.is_empty() || matching.is_some())
            && !excluded.iter().any(|wildcard| wildcard.matches(&folded))
        {
            selected.push((index, name));
        }
    }
    let mut output = cli::stdout();
    if options.quietness == 0 {
        writeln!(output, "Archive:  {}", options.archive)?;
        if !archive.comment().is_empty() {
            writeln!(output, "{}", String::from_utf8_lossy(archive.comment()).trim_end_matches('\n'))?;
        }
    }
    let mut unzip =
        Unzip { options: &options, destination: Destination::new(&options.folder), output, status: 0 };
    match options.mode {
        Mode::List => unzip.list(&mut archive, &selected)?,
        Mode::Names => selected.iter().try_for_each(|(_, name)| writeln!(unzip.output, "{name}"))?,
        _ => unzip.unpack(&mut archive, &selected)?,
    }
    let Unzip { destination, mut output, mut status, .. } = unzip;
    output.flush()?;
    destination.finish()?;
    for (pattern, _) in options.wanted.iter().zip(is_matched).filter(|(_, is_matched)| !is_matched) {
        cli::warn(format!("caution: filename not matched:  {pattern}"));
        if options.mode != Mode::List || selected.is_empty() {
            status = NO_MATCH;
        }
    }
    Ok(status)
}

struct Unzip<'a> {
    options: &'a Options,
    destination: Destination,
    output: cli::Output,
    status: u8,
}

impl Unzip<'_> {
    fn list(&mut self, archive: &mut Archive, selected: &[(usize, String)]) -> Result<()> {
        let (has_frame, mut total) = (self.options.quietness < 2, 0u64);
        if has_frame {
            writeln!(self.output, "  Length      Date    Time    Name\n---------  ---------- -----   ----")?;
        }
        for (index, name) in selected {
            let entry = archive.by_index_raw(*index)?;
            let time = cli::time::local("%F %R", modified(&entry).unwrap_or(SystemTime::UNIX_EPOCH))?;
            writeln!(self.output, "{:9}  {time}   {name}", entry.size())?;
            total = total.saturating_add(entry.size());
        }
        if has_frame {
            let (count, plural) = (selected.len(), if selected.len() == 1 { "" } else { "s" });
            writeln!(self.output, "---------{:21}-------\n{total:9}{:21}{count} file{plural}", "", "")?;
        }
        Ok(())
    }

    fn unpack(&mut self, archive: &mut Archive, selected: &[(usize, String)]) -> Result<()> {
        let Options { mode, folder, archive: path, .. } = self.options;
        if *mode == Mode::Extract && !folder.is_empty() && !Path::new(folder).is_dir() {
            fs::create_dir(folder).with_context(|| format!("cannot create extraction directory {folder}"))?;
        }
        for (index, name) in selected {
            let entry = archive.by_index(*index).with_context(|| name.clone());
            if let Err(error) = entry.and_then(|mut entry| self.entry(&mut entry, name)) {
                self.warn(ERROR, error);
            }
        }
        if *mode == Mode::Test && self.status == 0 && self.options.quietness < 2 {
            let (count, plural) = (selected.len(), if selected.len() == 1 { "" } else { "s" });
            if self.options.wanted.is_empty() && self.options.excluded.is_empty() {
                writeln!(self.output, "No errors detected in compressed data of {path}.")?;
            } else {
                writeln!(self.output, "No errors detected in {path} for the {count} file{plural} tested.")?;
            }
        }
        Ok(())
    }

    fn warn(&mut self, status: u8, message: impl std::fmt::Display) {
        cli::warn(message);
        self.status = self.status.max(status);
    }

    fn report(&mut self, line: &str) -> io::Result<()> {
        if self.options.quietness == 0 { writeln!(self.output, "{line}") } else { Ok(()) }
    }

    fn entry(&mut self, entry: &mut Entry, name: &str) -> Result<()> {
        let verb =
            if entry.compression() == CompressionMethod::Stored { " extracting" } else { "  inflating" };
        match self.options.mode {
            Mode::Extract => self.extract(entry, name, verb)?,
            Mode::Test => {
                io::copy(entry, &mut io::sink()).with_context(|| name.to_owned())?;
                self.report(&format!("    testing: {}   OK", padded(name)))?;
            }
            _ => {
                self.report(&format!("{verb}: {}  ", padded(name)))?;
                io::copy(entry, &mut self.output).with_context(|| name.to_owned())?;
                self.report("")?;
            }
        }
        Ok(())
    }

    fn extract(&mut self, entry: &mut Entry, name: &str, verb: &str) -> Result<()> {
        let (is_folder, junk_paths) = (name.ends_with('/'), self.options.junk_paths);
        if name.starts_with('/') {
            self.warn(WARNING, format!("warning:  stripped absolute path spec from {name}"));
        }
        let name = if junk_paths { base_name(name) } else { name.trim_start_matches('/') };
        let path = self.destination.path(name)?;
        let mode = entry.unix_mode().filter(|mode| entry.system() == System::Unix && mode & 0o777 != 0);
        let attributes = Attributes { mode, modified: modified(entry) };
        let exists = Path::new(&path).exists();
        if is_folder {
            if !exists && !junk_paths && !name.is_empty() {
                self.destination.folder(name, attributes)?;
                self.report(&format!("   creating: {path}"))?;
            }
        } else if !exists || self.options.overwrite == Some(true) {
            ensure!(
                !entry.is_symlink(),
                "{name}: not extracted, because links cannot be made in the sandbox"
            );
            self.destination.file(name, entry.size(), entry, attributes)?;
            self.report(&format!("{verb}: {}  ", padded(&path)))?;
        } else if self.options.overwrite.is_none() {
            self.warn(WARNING, format!("{path} exists, and is kept. Use -o to replace it"));
        }
        Ok(())
    }
}

fn padded(name: &str) -> String {
    name.to_owned() + &" ".repeat(22usize.saturating_sub(name.len()))
}
