//! `tar -c` and `tar -r`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use alice_program::metadata;
use anyhow::{Context, Result, anyhow, ensure};
use cli::files::{join, list};
use tar::{EntryType, Header};

use crate::codec::Codec;
use crate::tar_options::{Mode, Options};
use crate::tar_read::Lister;

const BLOCK_BYTES: u64 = 512;
const RECORD_BYTES: u64 = 20 * BLOCK_BYTES;
const NAME_BYTES: usize = 100;
const USER: (&str, u64) = ("alice", 1000);

pub fn run(options: &Options) -> Result<u8> {
    let (mut output, written): (Box<dyn Write>, u64) = match (options.mode, &*options.archive) {
        (Mode::Create, "-") => (Box::new(io::stdout()), 0),
        (Mode::Create, path) => (Box::new(File::create(path).with_context(|| path.to_owned())?), 0),
        (_, path) => {
            ensure!(
                path != "-" && options.codec.is_none(),
                "Cannot update compressed archives, or standard input"
            );
            let (file, end) = open_at_end(path).with_context(|| path.to_owned())?;
            (Box::new(file), end)
        }
    };
    let mut output = BufWriter::with_capacity(cli::BUFFER_BYTES, &mut output);
    let mut has_error = false;
    let mut write = |output: &mut dyn Write| {
        let own_path = fs::canonicalize(&options.archive).ok();
        let lister = Lister::new(options, options.archive == "-");
        let mut writer = Writer { options, output, written, own_path, lister, has_error: false };
        writer.all()?;
        has_error = writer.has_error;
        Ok(())
    };
    match options.codec {
        Some(codec) => codec.encode(None, flate2::GzBuilder::new(), &mut output, write)?,
        None => write(&mut output)?,
    }
    output.flush()?;
    ensure!(!has_error, "Exiting with failure status due to previous errors");
    Ok(0)
}

/// Opens an archive after its last entry.
fn open_at_end(path: &str) -> Result<(File, u64)> {
    let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    let mut input = cli::open(path)?;
    ensure!(Codec::detect(&mut input)?.is_none(), "Cannot update compressed archives");
    let mut end = 0;
    for entry in tar::Archive::new(input).entries()?.raw(true) {
        let entry = entry?;
        end = (entry.raw_file_position() + entry.size()).next_multiple_of(BLOCK_BYTES);
    }
    file.seek(SeekFrom::Start(end))?;
    Ok((file, end))
}

struct Writer<'a> {
    options: &'a Options,
    output: &'a mut dyn Write,
    written: u64,
    own_path: Option<PathBuf>,
    lister: Lister<'a>,
    has_error: bool,
}

/// An entry that is ready to be written.
struct Entry {
    header: Header,
    name: String,
    link: String,
    file: Option<File>,
    children: Vec<String>,
    hidden: Vec<String>,
}

impl Writer<'_> {
    fn all(&mut self) -> Result<()> {
        for operand in &self.options.operands {
            let name = operand.name.trim_end_matches('/');
            let name = if name.is_empty() { &operand.name } else { name };
            if stored_name(name) != name {
                cli::warn(format!("Removing the leading '/' or '..' of {name} from member names"));
            }
            self.add(&operand.folder, name)?;
        }
        self.pad((self.written + 2 * BLOCK_BYTES).next_multiple_of(RECORD_BYTES))?;
        self.lister.flush()
    }

    fn fail(&mut self, error: anyhow::Error) {
        cli::warn(error);
        self.has_error = true;
    }

    fn add(&mut self, folder: &str, name: &str) -> Result<()> {
        let path = Path::new(folder).join(name);
        if self.options.excludes(name) {
            return Ok(());
        }
        if self.own_path.as_ref().is_some_and(|own| own.file_name() == path.file_name())
            && fs::canonicalize(&path).ok() == self.own_path
        {
            cli::warn(format!("{name}: file is the archive; not dumped"));
            return Ok(());
        }
        let entry = match self.entry(&path, name) {
            Ok(entry) => entry,
            Err(error) => {
                self.fail(error.context(name.to_owned()));
                return Ok(());
            }
        };
        let shown = if entry.name.ends_with('/') { join(name, "") } else { name.to_owned() };
        self.lister.show(&entry.header, &shown, &entry.link, entry.header.size()?, entry.header.mtime()?)?;
        self.write(entry.header, [&entry.name, &entry.link], entry.file).with_context(|| name.to_owned())?;
        for hidden in entry.hidden.iter().map(|hidden| join(name, hidden)) {
            if !self.options.excludes(&hidden) {
                self.fail(anyhow!("{hidden}: {}", crate::EXCLUDED));
            }
        }
        entry.children.iter().try_for_each(|child| self.add(folder, &join(name, child)))
    }

    fn entry(&self, path: &Path, name: &str) -> Result<Entry> {
        let options = self.options;
        let found = if options.follow_links { fs::metadata(path) } else { fs::symlink_metadata(path) }?;
        let mut header = Header::new_gnu();
        let [(user, uid), (group, gid)] = [&options.owner, &options.group]
            .map(|account| account.as_ref().map_or(USER, |(name, id)| (name.as_str(), *id)));
        header.set_uid(uid);
        header.set_gid(gid);
        if !options.numeric_owner {
            header.set_username(user)?;
            header.set_groupname(group)?;
        }
        header.set_mode(if found.is_symlink() { 0o777 } else { metadata::mode(path)? });
        header.set_mtime(options.mtime.unwrap_or(cli::time::seconds(found.modified()?)));
        header.set_size(if found.is_file() { found.len() } else { 0 });
        let (name, link) = (options.transformed(stored_name(name))?, String::new());
        let mut entry = Entry { header, name, link, file: None, children: Vec::new(), hidden: Vec::new() };
        if found.is_symlink() {
            entry.header.set_entry_type(EntryType::Symlink);
            entry.link = options.transformed(&cli::string(fs::read_link(path)?))?;
        } else if found.is_dir() {
            entry.header.set_entry_type(EntryType::Directory);
            entry.name = join(if entry.name.is_empty() { "." } else { &entry.name }, "");
            if !options.no_recursion {
                entry.children = list(&cli::string(path))?.into_iter().map(|(name, _)| name).collect();
                entry.hidden = metadata::hidden_names(path)?;
            }
        } else {
            ensure!(found.is_file(), "only files, folders and links can be stored");
            entry.header.set_entry_type(EntryType::Regular);
            entry.file = Some(File::open(path)?);
        }
        Ok(entry)
    }

    /// The library's builder would drop a leading `./`, so the names are written here, in GNU's way.
    fn write(&mut self, mut header: Header, [name, link]: [&str; 2], file: Option<File>) -> Result<()> {
        for (text, kind) in [(link, EntryType::GNULongLink), (name, EntryType::GNULongName)] {
            let old = header.as_old_mut();
            let field = if kind == EntryType::GNULongName { &mut old.name } else { &mut old.linkname };
            field.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
            if text.len() > NAME_BYTES {
                let mut long = Header::new_gnu();
                long.as_old_mut().name[..13].copy_from_slice(b"././@LongLink");
                long.set_entry_type(kind);
                long.set_mode(0o644);
                long.set_uid(0);
                long.set_gid(0);
                long.set_size(text.len() as u64 + 1);
                self.write_blocks(long, &mut format!("{text}\0").as_bytes())?;
            }
        }
        match file {
            Some(file) => self.write_blocks(header, &mut cli::buffered(file)),
            None => self.write_blocks(header, &mut io::empty()),
        }
    }

    fn write_blocks(&mut self, mut header: Header, data: &mut dyn Read) -> Result<()> {
        let size = header.size()?;
        header.set_cksum();
        // GNU ends the checksum with a space, and an archive made with fixed times and owners should equal GNU's.
        let checksum = &mut header.as_old_mut().cksum;
        checksum.rotate_left(1);
        checksum[7] = b' ';
        self.output.write_all(header.as_bytes())?;
        ensure!(io::copy(&mut data.take(size), self.output)? == size, "the file shrank while it was read");
        self.written += BLOCK_BYTES + size;
        self.pad(self.written.next_multiple_of(BLOCK_BYTES))
    }

    fn pad(&mut self, end: u64) -> Result<()> {
        self.written += io::copy(&mut io::repeat(0).take(end - self.written), self.output)?;
        Ok(())
    }
}

/// What follows the last `..` of a name, without a leading slash.
fn stored_name(name: &str) -> &str {
    let mut suffixes = name.rmatch_indices('/').map(|(at, _)| &name[at + 1..]).chain([name]);
    let rest = suffixes.find(|rest| *rest == ".." || rest.starts_with("../")).map_or(name, |rest| &rest[2..]);
    Some(rest.trim_start_matches('/')).filter(|rest| !rest.is_empty()).unwrap_or(".")
}
