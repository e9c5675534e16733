//! zip.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Cursor, Write};
use std::path::{Path, PathBuf};

use alice_program::metadata;
use anyhow::{Context, Result, bail, ensure};
use cli::files::{base_name, join, list};
use lexopt::Arg::{Long, Short, Value};
use pattern::Wildcard;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, PreparedZipFile, System, ZipArchive, ZipWriter};

use crate::unzip;

const NOTHING_TO_DO: u8 = 12;
const COULD_NOT_READ: u8 = 18;

type Writer = ZipWriter<Cursor<Vec<u8>>>;

#[derive(Default)]
struct Options {
    archive: String,
    operands: Vec<String>,
    excluded: Vec<Wildcard>,
    included: Vec<Wildcard>,
    level: Option<u32>,
    recursive: bool,
    quiet: bool,
    junk_paths: bool,
    no_folders: bool,
    no_extra: bool,
    keep_links: bool,
    delete: bool,
    only_newer: bool,
    remove_sources: bool,
}

impl Options {
    fn parse(mut parser: lexopt::Parser) -> Result<Self> {
        let (mut options, mut reads_names) = (Self::default(), false);
        let wildcards = |parser: &mut lexopt::Parser| -> Result<Vec<Wildcard>> {
            let patterns = parser.values()?.map(cli::string);
            let wildcard = |pattern: String| match pattern.starts_with('@') {
                true => bail!("a list of patterns in a file is not supported"),
                false => Wildcard::new(stored_name(&pattern)),
            };
            patterns.map(wildcard).collect()
        };
        while let Some(argument) = parser.next()? {
            match argument {
                Short('r') | Long("recurse-paths") => options.recursive = true,
                Short('q') | Long("quiet") => options.quiet = true,
                Short('j') | Long("junk-paths") => options.junk_paths = true,
                Short('D') | Long("no-dir-entries") => options.no_folders = true,
                Short('X') | Long("no-extra") => options.no_extra = true,
                Short('y') | Long("symlinks") => options.keep_links = true,
                Short('d') | Long("delete") => options.delete = true,
                Short('u') | Long("update") => options.only_newer = true,
                Short('m') | Long("move") => options.remove_sources = true,
                Short('@') => reads_names = true,
                Short(digit @ '0'..='9') => options.level = digit.to_digit(10),
                Short('x') | Long("exclude") => options.excluded.extend(wildcards(&mut parser)?),
                Short('i') | Long("include") => options.included.extend(wildcards(&mut parser)?),
                Value(operand) => options.operands.push(cli::string(operand)),
                _ => return Err(argument.unexpected().into()),
            }
        }
        ensure!(!options.operands.is_empty(), "no archive was named");
        options.archive = options.operands.remove(0);
        if options.archive != "-" && !base_name(&options.archive).contains('.') {
            options.archive += ".zip";
        }
        if reads_names {
            options.operands.extend(cli::read_text("-")?.lines().map(str::to_owned));
        }
        ensure!(
            options.operands.iter().all(|operand| operand != "-"),
            "packing standard input is not supported"
        );
        Ok(options)
    }

    fn selects(&self, name: &str) -> bool {
        let matches = |wildcard: &Wildcard| wildcard.matches(name);
        !self.excluded.iter().any(matches) && (self.included.is_empty() || self.included.iter().any(matches))
    }

    fn report(&self, line: String) {
        match (self.quiet, &*self.archive) {
            (true, _) => {}
            (false, "-") => eprintln!("{line}"),
            (false, _) => println!("{line}"),
        }
    }
}

fn stored_name(mut path: &str) -> &str {
    while let Some(rest) = path.strip_prefix("./").or(path.strip_prefix('/')) {
        path = rest;
    }
    path
}

struct Source {
    path: String,
    name: String,
    found: fs::Metadata,
}

/// Finds the files to pack.
struct Finder<'a> {
    options: &'a Options,
    own_path: Option<PathBuf>,
    sources: Vec<Source>,
    indexes: HashMap<String, usize>,
    is_incomplete: bool,
}

impl Finder<'_> {
    fn add(&mut self, path: &str) -> Result<()> {
        let options = self.options;
        let found = match if options.keep_links { fs::symlink_metadata(path) } else { fs::metadata(path) } {
            Ok(found) => found,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                options.report(format!("\tzip warning: name not matched: {path}"));
                return Ok(());
            }
            Err(error) => {
                self.leave_out(path, error);
                return Ok(());
            }
        };
        let (is_folder, full) =
            (found.is_dir(), if found.is_dir() { join(path, "") } else { path.to_owned() });
        let name = if options.junk_paths { base_name(path) } else { stored_name(&full) };
        let is_archive =
            self.own_path.as_ref().is_some_and(|own| own.file_name() == Path::new(path).file_name())
                && fs::canonicalize(path).ok() == self.own_path;
        let is_skipped =
            name.is_empty() || is_archive || (is_folder && (options.junk_paths || options.no_folders));
        if !is_skipped && options.selects(stored_name(&full)) {
            let index = *self.indexes.entry(name.to_owned()).or_insert(self.sources.len());
            match self.sources.get(index) {
                Some(first) => ensure!(
                    stored_name(&first.path) == stored_name(path),
                    "cannot repeat names in zip file: {name}"
                ),
                None => self.sources.push(Source { path: path.to_owned(), name: name.to_owned(), found }),
            }
        }
        if is_folder && options.recursive {
            list(path)?.iter().try_for_each(|(child, _)| self.add(&join(path, child)))?;
            for hidden in metadata::hidden_names(path)?.iter().map(|hidden| join(path, hidden)) {
                // It may be a file or a folder.
                let name = stored_name(&hidden);
                if options.selects(name)
                    && !options.excluded.iter().any(|wildcard| wildcard.matches(&join(name, "")))
                {
                    self.leave_out(&hidden, crate::EXCLUDED);
                }
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, path: &str, reason: impl std::fmt::Display) {
        cli::warn(format!("{path}: {reason}"));
        self.is_incomplete = true;
    }
}

pub fn run(_: &str, parser: lexopt::Parser) -> Result<u8> {
    let options = Options::parse(parser)?;
    let own_path = fs::canonicalize(&options.archive).ok().filter(|_| options.archive != "-");
    let open = |_| unzip::open(&options.archive).with_context(|| options.archive.clone());
    let mut old = own_path.as_ref().map(open).transpose()?;
    let mut finder = Finder {
        options: &options,
        own_path,
        sources: Vec::new(),
        indexes: HashMap::new(),
        is_incomplete: false,
    };
    let mut deleted = Vec::new();
    for operand in &options.operands {
        if options.delete { deleted.push(Wildcard::new(operand)?) } else { finder.add(operand)? }
    }
    let Finder { sources, mut indexes, is_incomplete, .. } = finder;

    // The archive is built in memory, so that an error leaves the old one as it was.
    let (mut writer, mut has_changed) = (Writer::new(Cursor::default()), false);
    for index in 0..old.as_ref().map_or(0, ZipArchive::len) {
        let entry = old.as_mut().context("no archive")?.by_index_raw(index)?;
        let name = unzip::name(&entry)?;
        let stored = unzip::modified(&entry).map(cli::time::seconds);
        let is_newer = |source: &&Source| source.found.modified().ok().map(cli::time::seconds) > stored;
        let source = indexes.remove(&name).map(|index| &sources[index]);
        if let Some(source) = source.filter(|source| !options.only_newer || is_newer(source)) {
            options.report(format!("updating: {}", pack(source, &options, &mut writer)?));
        } else if deleted.iter().any(|wildcard| wildcard.matches(&name)) && options.selects(&name) {
            options.report(format!("deleting: {name}"));
        } else {
            writer.raw_copy_file_rename(entry, name)?;
            continue;
        }
        has_changed = true;
    }
    for source in sources.iter().filter(|source| indexes.contains_key(&source.name)) {
        options.report(format!("  adding: {}", pack(source, &options, &mut writer)?));
        has_changed = true;
    }
    if !has_changed {
        if !options.only_newer {
            cli::warn(format!("Nothing to do! ({})", options.archive));
        }
        return Ok(if is_incomplete { COULD_NOT_READ } else { NOTHING_TO_DO });
    }
    if let Some(old) = old {
        writer.set_raw_comment(old.comment().into())?;
    }
    let bytes = writer.finish()?.into_inner();
    match &*options.archive {
        "-" => io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())?,
        path => fs::write(path, bytes).with_context(|| path.to_owned())?,
    }
    for Source { path, found, .. } in sources.iter().rev().filter(|_| options.remove_sources) {
        // A folder that still holds something stays.
        if found.is_dir() {
            drop(fs::remove_dir(path))
        } else {
            fs::remove_file(path).with_context(|| path.clone())?
        }
    }
    Ok(if is_incomplete { COULD_NOT_READ } else { 0 })
}

/// Adds an entry, and describes it.
fn pack(Source { path, name, found }: &Source, options: &Options, writer: &mut Writer) -> Result<String> {
    let time = jiff::Timestamp::try_from(found.modified()?)?;
    let local = cli::time::zone().to_datetime(time);
    let [month, day, hour, minute, second] =
        [local.month(), local.day(), local.hour(), local.minute(), local.second()].map(|part| part as u8);
    let mut settings = SimpleFileOptions::default()
        .system(System::Unix)
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(
            DateTime::from_date_and_time(local.year() as u16, month, day, hour, minute, second)
                .unwrap_or_default(),
        )
        .unix_permissions(if found.is_symlink() { 0o777 } else { metadata::mode(path)? })
        .into_full_options();
    if !options.no_extra {
        settings =
            settings.with_extended_timestamp(Some(time.as_second().try_into().unwrap_or(0)), None, None)?;
    }
    if found.is_dir() {
        writer.add_directory(name.as_str(), settings)?;
    } else if found.is_symlink() {
        writer.add_symlink(name, cli::string(fs::read_link(path)?), settings)?;
    } else {
        let data = cli::read(path)?;
        if options.level != Some(0) && !name.ends_with(".zip") {
            let deflate = settings.clone().compression_method(CompressionMethod::Deflated);
            let prepared = PreparedZipFile::from_data(
                name,
                deflate.compression_level(options.level.map(i64::from)),
                &data,
            )?;
            let (size, packed) = (prepared.uncompressed_size(), prepared.compressed_size());
            if packed < size {
                writer.add_prepared_file(prepared)?;
                return Ok(format!("{name} (deflated {}%)", (200 * (size - packed) / size).div_ceil(2)));
            }
        }
        writer.start_file(name, settings)?;
        writer.write_all(&data)?;
    }
    Ok(format!("{name} (stored 0%)"))
}
