//! Opens a text file of any size, in any encoding.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use alice_sdk::fs::File;
use alice_sdk::{Failure, Result};
use charset::{Charset, Encoding, TextReader, UTF_8};

/// The most that the host gives in one read.
const BLOCK_BYTES: usize = 64 * 1024;

/// Follows every message that calls a file binary.
pub const IF_UTF16: &str = "If it is UTF-16 text, set encoding to utf-16le or utf-16be.";

/// A tool's `encoding` argument.
pub fn given(encoding: Option<String>) -> Result<Option<&'static Encoding>> {
    charset::named(encoding.as_deref()).map_err(|error| Failure::invalid(error.to_string()))
}

/// A caveat about the encoding, as a line to follow a result.
pub fn note(caveat: Option<String>) -> String {
    caveat.map(|caveat| format!("\n[{caveat} If that is wrong, set encoding.]")).unwrap_or_default()
}

pub fn with_line_ends(text: &str, crlf: bool) -> String {
    let text = text.replace("\r\n", "\n");
    if crlf { text.replace('\n', "\r\n") } else { text }
}

pub enum Opened {
    Text(TextFile),
    /// It holds the file's first bytes.
    NotText(Vec<u8>),
}

impl Opened {
    pub fn of(path: &str, given: Option<&'static Encoding>) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let (sample, is_small) = file.read_at(0, BLOCK_BYTES)?;
        let stated = Charset::stated(&sample, given);
        if charset::is_binary(&sample, stated) || viewer::is_document(&sample) {
            return Ok(Self::NotText(sample));
        }
        file.seek(SeekFrom::Start(stated.map_or(0, |charset| charset.bom_len as u64)))?;
        Ok(Self::Text(TextFile { file, sample, is_small, stated }))
    }
}

/// Why a tool that writes text leaves a document alone.
pub fn would_damage(path: &str) -> Failure {
    Failure::invalid(format!(
        "{path} is a PDF or Office document, which plain text would damage. \
         Write or change it with a Python library in the shell, or save the text under another name."
    ))
}

/// An open text file of any size.
pub struct TextFile {
    file: File,
    sample: Vec<u8>,
    /// Whether the sample is the whole file.
    is_small: bool,
    /// What its byte-order mark or the caller says.
    pub stated: Option<Charset>,
}

impl TextFile {
    /// The charset in which to look for line ends. Every encoding that can be guessed has them as UTF-8 does.
    fn line_charset(&self) -> Charset {
        self.stated.unwrap_or(Charset::new(UTF_8))
    }

    /// Whether most of its first lines end in CRLF.
    pub fn uses_crlf(&self) -> bool {
        let (text, _) = self.line_charset().decode(&self.sample);
        text.matches("\r\n").count() * 2 > text.matches('\n').count()
    }

    /// Goes to the start of the last `wanted` lines without reading the rest. Returns how many there are.
    pub fn seek_to_last(&mut self, wanted: u64) -> io::Result<u64> {
        const STEP: u64 = 1 << 16;
        let newline = self.line_charset().encode("\n").unwrap_or_else(|| b"\n".into());
        let (unit, start) = (newline.len() as u64, self.line_charset().bom_len as u64);
        let size = self.file.metadata()?.size;
        // The last character ends the last line, whatever it is.
        let mut end = (size - size % unit).saturating_sub(unit);
        let mut lines = 1;
        while end > start {
            let from = end.saturating_sub(STEP).max(start);
            let mut block = vec![0; (end - from) as usize];
            self.file.seek(SeekFrom::Start(from))?;
            self.file.read_exact(&mut block)?;
            for at in memchr::memmem::rfind_iter(&block, &newline).filter(|at| at % newline.len() == 0) {
                if lines == wanted {
                    self.file.seek(SeekFrom::Start(from + at as u64 + unit))?;
                    return Ok(lines);
                }
                lines += 1;
            }
            end = from;
        }
        self.file.seek(SeekFrom::Start(start))?;
        Ok(lines)
    }

    /// The rest of the file as UTF-8.
    pub fn into_reader(mut self) -> io::Result<TextReader<Box<dyn BufRead>>> {
        let bytes: Box<dyn BufRead> = if self.is_small {
            let mut rest = Cursor::new(self.sample);
            rest.set_position(self.file.stream_position()?);
            Box::new(rest)
        } else {
            Box::new(BufReader::with_capacity(BLOCK_BYTES, self.file))
        };
        Ok(TextReader::new(bytes, self.stated))
    }

    /// Reads as far as it takes to know its charset. Also says whether that part had invalid bytes.
    pub fn into_charset(self) -> io::Result<(Charset, bool)> {
        let mut reader = self.into_reader()?;
        loop {
            let block = reader.fill_buf()?;
            let (length, is_ascii) = (block.len(), block.is_ascii());
            if length == 0 || !is_ascii {
                return Ok((reader.charset().unwrap_or(Charset::new(UTF_8)), reader.had_errors()));
            }
            reader.consume(length);
        }
    }
}
