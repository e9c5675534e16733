//! Where a response goes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

/// Standard output, or a file that is made when it is first written to, so that a failure leaves an old one alone.
pub struct Output {
    path: Option<PathBuf>,
    creates_folders: bool,
    file: Option<File>,
}

impl Output {
    /// `None` is standard output.
    pub fn new(path: Option<PathBuf>, creates_folders: bool) -> Self {
        Self { path, creates_folders, file: None }
    }

    /// Writing no bytes makes the file too.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(path) = &self.path else {
            let mut stdout = io::stdout().lock();
            return stdout.write_all(bytes).and_then(|()| stdout.flush());
        };
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                if let Some(folder) = path.parent().filter(|_| self.creates_folders) {
                    fs::create_dir_all(folder).map_err(named)?;
                }
                self.file.insert(File::create(path).map_err(named)?)
            }
        };
        file.write_all(bytes).map_err(named)
    }
}
