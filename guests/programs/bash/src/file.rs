//! The streams that never wait for another command: files, here-documents and the shell's own three.

use std::fs::{self, OpenOptions};
use std::io::{self, BufRead, BufReader, Cursor, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use alice_program::metadata;
use bashkit::{OpenMode, Stream, async_trait};

pub const DEFAULT_UMASK: u32 = 0o022;
const BUFFER_BYTES: usize = 64 * 1024;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn closed() -> io::Error {
    io::Error::other("Bad file descriptor")
}

/// The part of `ready` that `Stream::read` takes.
pub fn wanted(ready: &[u8], max: usize, delimiter: Option<u8>) -> &[u8] {
    let ready = &ready[..ready.len().min(max)];
    let end = delimiter.and_then(|delimiter| ready.iter().position(|byte| *byte == delimiter));
    end.map_or(ready, |end| &ready[..=end])
}

fn take(input: &mut dyn BufRead, max: usize, delimiter: Option<u8>) -> io::Result<Vec<u8>> {
    let bytes = wanted(input.fill_buf()?, max, delimiter).to_vec();
    input.consume(bytes.len());
    Ok(bytes)
}

pub struct File {
    file: Mutex<BufReader<fs::File>>,
    writes: bool,
}

impl File {
    pub fn open(path: &Path, mode: OpenMode, umask: u32) -> io::Result<Self> {
        let writes = mode != OpenMode::Read;
        let reads = matches!(mode, OpenMode::Read | OpenMode::ReadWrite);
        let needs_mode = writes && umask != DEFAULT_UMASK && !path.exists();
        let mut options = OpenOptions::new();
        options.read(reads).write(writes).create(writes);
        let file = options.truncate(mode == OpenMode::Write).append(mode == OpenMode::Append).open(path)?;
        if needs_mode {
            metadata::set_mode(path, 0o666 & !umask)?;
        }
        let file = BufReader::with_capacity(if reads { BUFFER_BYTES } else { 1 }, file);
        Ok(Self { file: Mutex::new(file), writes })
    }
}

#[async_trait]
impl Stream for File {
    async fn read(&self, max: usize, delimiter: Option<u8>) -> io::Result<Vec<u8>> {
        take(&mut *lock(&self.file), max, delimiter)
    }

    async fn write(&self, bytes: Vec<u8>) -> io::Result<()> {
        if !self.writes {
            return Err(closed());
        }
        let mut file = lock(&self.file);
        if !file.buffer().is_empty() {
            // The write belongs where the last read ended, which is before what was read ahead.
            let position = file.stream_position()?;
            file.seek(SeekFrom::Start(position))?;
        }
        file.get_mut().write_all(&bytes)
    }

    fn file_size(&self) -> Option<u64> {
        lock(&self.file).get_ref().metadata().ok().filter(fs::Metadata::is_file).map(|file| file.len())
    }
}

pub struct HereDocument(Mutex<Cursor<Vec<u8>>>);

impl HereDocument {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(Mutex::new(Cursor::new(bytes)))
    }
}

#[async_trait]
impl Stream for HereDocument {
    async fn read(&self, max: usize, delimiter: Option<u8>) -> io::Result<Vec<u8>> {
        take(&mut *lock(&self.0), max, delimiter)
    }
}

pub struct Null;

#[async_trait]
impl Stream for Null {
    async fn read(&self, _: usize, _: Option<u8>) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    async fn write(&self, _: Vec<u8>) -> io::Result<()> {
        Ok(())
    }
}

pub struct Stdin;

#[async_trait]
impl Stream for Stdin {
    async fn read(&self, max: usize, delimiter: Option<u8>) -> io::Result<Vec<u8>> {
        take(&mut io::stdin().lock(), max, delimiter)
    }
}

pub enum Output {
    Stdout,
    Stderr,
}

#[async_trait]
impl Stream for Output {
    async fn write(&self, bytes: Vec<u8>) -> io::Result<()> {
        match self {
            Self::Stdout => io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()),
            Self::Stderr => io::stderr().write_all(&bytes),
        }
    }
}
