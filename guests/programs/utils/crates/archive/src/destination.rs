//! The folder that an archive is unpacked into.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use alice_program::metadata;
use anyhow::{Context, Result, ensure};
use cli::files::{create_parents, ensure_inside, join, set_modified};

#[derive(Clone, Copy)]
pub struct Attributes {
    pub mode: Option<u32>,
    pub modified: Option<SystemTime>,
}

impl Attributes {
    fn apply(self, path: &str) -> io::Result<()> {
        self.modified.map_or(Ok(()), |time| set_modified(path, time))?;
        match self.mode.map(|mode| mode & 0o777) {
            Some(mode) if mode != metadata::mode(path)? => metadata::set_mode(path, mode),
            _ => Ok(()),
        }
    }
}

pub struct Destination {
    root: String,
    /// Their attributes are set last, since writing in a folder changes its time and needs its write permission.
    folders: Vec<(String, Attributes)>,
}

impl Destination {
    /// An empty `root` is the working folder.
    pub fn new(root: &str) -> Self {
        Self { root: root.to_owned(), folders: Vec::new() }
    }

    /// Where an entry goes. A name that leads anywhere else is refused.
    pub fn path(&self, name: &str) -> Result<String> {
        ensure_inside(&self.root, name)?;
        Ok(join(&self.root, name))
    }

    pub fn folder(&mut self, name: &str, attributes: Attributes) -> Result<()> {
        let path = self.path(name)?;
        fs::create_dir_all(&path).with_context(|| path.clone())?;
        // The entry `./` is the folder itself, which may be a mount, whose attributes cannot change.
        if Path::new(name).file_name().is_some() || std::path::absolute(&path)?.components().count() > 2 {
            self.folders.push((path, attributes));
        }
        Ok(())
    }

    pub fn file(&self, name: &str, size: u64, data: &mut dyn Read, attributes: Attributes) -> Result<()> {
        let path = self.path(name)?;
        let mut write = || -> Result<()> {
            create_parents(&path)?;
            if Path::new(&path).is_file() {
                fs::remove_file(&path)?;
            }
            let mut file = BufWriter::with_capacity(cli::BUFFER_BYTES, File::create(&path)?);
            ensure!(io::copy(data, &mut file)? == size, "Unexpected EOF in archive");
            file.flush()?;
            drop(file);
            Ok(attributes.apply(&path)?)
        };
        write().with_context(|| path.clone())
    }

    pub fn finish(self) -> Result<()> {
        self.folders
            .iter()
            .rev()
            .try_for_each(|(path, attributes)| attributes.apply(path).with_context(|| path.clone()))
    }
}
