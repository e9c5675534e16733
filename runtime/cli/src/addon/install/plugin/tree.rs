//! The files of a plugin's folder: checking that none leads out of it, hashing them and copying them.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use alice_agent::text::{sha256, visible_line};
use anyhow::{Result, anyhow, bail};

const MAX_ENTRIES: usize = 20_000;
const MAX_BYTES: u64 = 256 << 20;

#[derive(PartialEq)]
enum Entry {
    Folder,
    File {
        sha256: String,
        is_executable: bool,
    },
    /// To this path within the folder.
    Link(PathBuf),
}

pub struct Tree {
    /// Absolute, and free of links.
    pub root: PathBuf,
    /// A folder comes before what it holds.
    entries: Vec<(PathBuf, Entry)>,
}

pub fn shown(path: &Path) -> String {
    visible_line(&path.to_string_lossy())
}

/// What Git and macOS leave in a folder.
pub fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("._") || [".git", ".DS_Store", "__MACOSX"].contains(&&*name)
}

/// In the order of their names.
pub fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| !is_litter(path));
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Tree {
    pub fn read(root: &Path) -> Result<Self> {
        let (mut entries, mut folders, mut bytes) = (Vec::new(), vec![root.to_owned()], 0);
        while let Some(folder) = folders.pop() {
            for path in
                children(&folder).map_err(|error| anyhow!("{} cannot be read: {error}", shown(&folder)))?
            {
                let relative = path.strip_prefix(root)?.to_owned();
                let unreadable = |error: io::Error| anyhow!("{} cannot be read: {error}", shown(&relative));
                let about = path.symlink_metadata().map_err(unreadable)?;
                bytes += if about.is_file() { about.len() } else { 0 };
                if entries.len() >= MAX_ENTRIES || bytes > MAX_BYTES {
                    bail!(
                        "a plugin may have {MAX_ENTRIES} files and {} MiB; delete what it does not need",
                        MAX_BYTES >> 20
                    );
                }
                let entry = if about.is_dir() {
                    folders.push(path);
                    Entry::Folder
                } else if about.is_file() {
                    Entry::File {
                        sha256: sha256(read(&path).map_err(unreadable)?),
                        is_executable: about.mode() & 0o100 != 0,
                    }
                } else if about.is_symlink() {
                    let target = path
                        .canonicalize()
                        .ok()
                        .and_then(|real| Some(real.strip_prefix(root).ok()?.to_owned()));
                    Entry::Link(target.ok_or_else(|| {
                        anyhow!(
                            "{} is a link that leads outside its folder, or nowhere; put a copy in its place, or delete it",
                            shown(&relative)
                        )
                    })?)
                } else {
                    bail!("{} is not an ordinary file; delete it", shown(&relative));
                };
                entries.push((relative, entry));
            }
        }
        Ok(Self { root: root.to_owned(), entries })
    }

    /// It covers the names, contents and links, and `extra`.
    pub fn digest(&self, extra: &str) -> String {
        let line = |(path, entry): &(PathBuf, Entry)| match entry {
            Entry::Folder => format!("{path:?}\n"),
            Entry::File { sha256, is_executable } => format!("{path:?} {sha256} {is_executable}\n"),
            Entry::Link(target) => format!("{path:?} {target:?}\n"),
        };
        sha256(self.entries.iter().map(line).collect::<String>() + extra)
    }

    /// The files that are new, changed or gone, compared with `old`.
    pub fn difference(&self, old: &Self) -> Vec<String> {
        let (new, old) = (self.files(), old.files());
        let gone =
            old.keys().filter(|path| !new.contains_key(*path)).map(|path| format!("- {}", shown(path)));
        let other = new.iter().filter(|(path, entry)| old.get(*path) != Some(*entry));
        let other = other
            .map(|(path, _)| format!("{} {}", if old.contains_key(path) { "~" } else { "+" }, shown(path)));
        gone.chain(other).collect()
    }

    fn files(&self) -> std::collections::BTreeMap<&Path, &Entry> {
        let files = self.entries.iter().filter(|(_, entry)| *entry != Entry::Folder);
        files.map(|(path, entry)| (path.as_path(), entry)).collect()
    }

    /// Copies the very bytes that were hashed into an empty folder, and syncs them.
    pub fn copy_to(&self, target: &Path) -> io::Result<()> {
        for (path, entry) in &self.entries {
            match entry {
                Entry::Folder => fs::create_dir(target.join(path))?,
                Entry::Link(to) => {
                    let up: PathBuf = std::iter::once(".").chain(path.iter().skip(1).map(|_| "..")).collect();
                    symlink(up.join(to), target.join(path))?;
                }
                Entry::File { sha256: expected, is_executable } => {
                    let bytes = read(&self.root.join(path))?;
                    if sha256(&bytes) != *expected {
                        return Err(io::Error::other(format!(
                            "{} has changed meanwhile; try again",
                            shown(path)
                        )));
                    }
                    let mode = if *is_executable { 0o777 } else { 0o666 };
                    let mut copy =
                        File::options().write(true).create_new(true).mode(mode).open(target.join(path))?;
                    copy.write_all(&bytes)?;
                    copy.sync_all()?;
                }
            }
        }
        Ok(())
    }
}
