//! `tar -t` and `tar -x`.

use std::io::{self, BufRead, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use pattern::Wildcard;
use tar::{EntryType, Header};

use crate::codec::Codec;
use crate::destination::{Attributes, Destination};
use crate::tar_options::{IfExists, Mode, Options, with_parents};

type Entry<'a> = tar::Entry<'a, cli::Input>;

pub fn run(options: &Options) -> Result<u8> {
    let mut input = cli::open(&options.archive)?;
    ensure!(!input.fill_buf()?.is_empty(), "This does not look like a tar archive: it is empty");
    let codec = Codec::detect(&mut input)?;
    if let Some(wanted) = options.codec {
        ensure!(codec == Some(wanted), "{}: not in {} format", options.archive, wanted.name());
    }
    let mut archive = tar::Archive::new(match codec {
        Some(codec) => codec.decoder(input),
        None => input,
    });
    // As in GNU tar, `-C` applies to the names that follow it.
    let folder = options.operands.first().map_or(&options.folder, |operand| &operand.folder);
    ensure!(
        options.operands.is_empty() || *folder == options.folder,
        "-C must stand before the names of members"
    );
    let mut wanted = Vec::new();
    for operand in &options.operands {
        let name = operand.name.trim_end_matches('/');
        wanted.push((name, options.wildcards.then(|| Wildcard::new(name)).transpose()?, false));
    }
    let (mut destination, mut lister) = (Destination::new(folder), Lister::new(options, options.to_stdout));
    let mut has_error = false;
    for entry in archive.entries()? {
        let mut entry = entry.context("This does not look like a tar archive, or it is damaged")?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let mut is_wanted = wanted.is_empty();
        for (text, wildcard, is_found) in &mut wanted {
            if with_parents(&name)
                .any(|path| wildcard.as_ref().map_or(path == *text, |wildcard| wildcard.matches(path)))
            {
                (is_wanted, *is_found) = (true, true);
            }
        }
        if !is_wanted || options.excludes(&name) || entry.header().entry_type().is_pax_global_extensions() {
            continue;
        }
        let renamed = options.transformed(&name)?;
        let target =
            if options.mode == Mode::List { Some(&*name) } else { stripped(&renamed, options.strip) };
        let Some(target) = target else { continue };
        let link = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        let time = modified(&mut entry)?;
        lister.show(entry.header(), &name, &link, entry.size(), time)?;
        if options.mode == Mode::Extract
            && let Err(error) = extract(&mut entry, target, time, &mut destination, options)
        {
            cli::warn(error);
            has_error = true;
        }
    }
    // The checksum of a compressed archive follows its end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).with_context(|| options.archive.clone())?;
    destination.finish()?;
    lister.flush()?;
    for (name, ..) in wanted.iter().filter(|(.., is_found)| !is_found) {
        let hint =
            if name.contains('*') && !options.wildcards { " (a pattern needs --wildcards)" } else { "" };
        cli::warn(format!("{name}: Not found in archive{hint}"));
        has_error = true;
    }
    ensure!(!has_error, "Exiting with failure status due to previous errors");
    Ok(0)
}

/// A name without its leading slash and its first `count` parts, if anything is left.
fn stripped(name: &str, count: usize) -> Option<&str> {
    let rest = (0..count).try_fold(name, |rest, _| Some(rest.trim_start_matches('/').split_once('/')?.1))?;
    Some(rest.trim_start_matches('/')).filter(|rest| !rest.is_empty())
}

fn modified(entry: &mut Entry) -> Result<u64> {
    let mut seconds = entry.header().mtime()?;
    for extension in entry.pax_extensions()?.into_iter().flatten().flatten() {
        ensure!(
            !extension.key_bytes().starts_with(b"GNU.sparse"),
            "sparse files in the pax format are not supported"
        );
        if extension.key_bytes() == b"mtime" {
            seconds = extension.value()?.parse::<f64>()? as u64;
        }
    }
    Ok(seconds)
}

fn extract(
    entry: &mut Entry,
    name: &str,
    time: u64,
    destination: &mut Destination,
    options: &Options,
) -> Result<()> {
    let attributes = Attributes {
        mode: Some(entry.header().mode()? & !options.umask),
        modified: cli::time::from_seconds(time).ok().filter(|_| !options.touch),
    };
    let kind = entry.header().entry_type();
    let is_file = matches!(kind, EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse);
    if options.to_stdout {
        let mut output = cli::stdout();
        ensure!(io::copy(entry, &mut output)? == entry.size(), "Unexpected EOF in archive");
        return Ok(output.flush()?);
    }
    ensure!(str::from_utf8(&entry.path_bytes()).is_ok(), "{name}: the name is not UTF-8");
    let is_kept = options.if_exists != IfExists::Replace && Path::new(&destination.path(name)?).exists();
    if kind.is_dir() || (is_file && name.ends_with('/')) {
        if is_kept { Ok(()) } else { destination.folder(name, attributes) }
    } else if is_kept {
        ensure!(options.if_exists == IfExists::Skip, "{name}: Cannot open: File exists");
        Ok(())
    } else if is_file {
        destination.file(name, entry.size(), entry, attributes)
    } else {
        bail!("{name}: not extracted, because links and special files cannot be made in the sandbox")
    }
}

/// Prints the entries, for `-t` and `-v`.
pub struct Lister<'a> {
    options: &'a Options,
    output: BufWriter<Box<dyn Write>>,
    /// The width of the owner and the size together, which only grows.
    width: usize,
}

impl<'a> Lister<'a> {
    pub fn new(options: &'a Options, to_stderr: bool) -> Self {
        let output: Box<dyn Write> = if to_stderr { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
        Self { options, output: BufWriter::new(output), width: 19 }
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.output.flush()?)
    }

    pub fn show(&mut self, header: &Header, name: &str, link: &str, size: u64, time: u64) -> Result<()> {
        let name = escaped(name);
        match self.options.verbosity.saturating_add((self.options.mode == Mode::List).into()) {
            0 => return Ok(()),
            1 => return Ok(writeln!(self.output, "{name}")?),
            _ => {}
        }
        let (kind, link) = match header.entry_type() {
            EntryType::Directory => ('d', String::new()),
            EntryType::Symlink => ('l', format!(" -> {}", escaped(link))),
            EntryType::Link => ('h', format!(" link to {}", escaped(link))),
            EntryType::Fifo => ('p', String::new()),
            EntryType::Char => ('c', String::new()),
            EntryType::Block => ('b', String::new()),
            _ => ('-', String::new()),
        };
        let account = |name: Option<&[u8]>, id: io::Result<u64>| match name {
            Some(name @ [_, ..]) if !self.options.numeric_owner => String::from_utf8_lossy(name).into_owned(),
            _ => id.unwrap_or(0).to_string(),
        };
        let owner = format!(
            "{}/{}",
            account(header.username_bytes(), header.uid()),
            account(header.groupname_bytes(), header.gid())
        );
        self.width = self.width.max(owner.len() + 1 + size.to_string().len());
        let (mode, width) = (permissions(header.mode()?), self.width - owner.len());
        let time = cli::time::local("%F %R", cli::time::from_seconds(time)?)?;
        Ok(writeln!(self.output, "{kind}{mode} {owner}{size:width$} {time} {name}{link}")?)
    }
}

fn permissions(mode: u32) -> String {
    let letter = |(index, letter): (usize, char)| {
        let is_special = letter == 'x' && mode & (0o4000 >> (index / 3)) != 0;
        match (mode & (0o400 >> index) != 0, is_special, index) {
            (true, true, 8) => 't',
            (false, true, 8) => 'T',
            (true, true, _) => 's',
            (false, true, _) => 'S',
            (true, ..) => letter,
            (false, ..) => '-',
        }
    };
    "rwxrwxrwx".chars().enumerate().map(letter).collect()
}

fn escaped(name: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '\n' | '\t' | '\r' => character.escape_default().to_string(),
        '\0'..' ' | '\x7f' => format!(r"\{:03o}", u32::from(character)),
        _ => character.to_string(),
    };
    name.chars().map(escape).collect()
}
