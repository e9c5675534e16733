//! Tells text from binary, and converts between a file's encoding and UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use alice_sdk::fs::File;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// How much of a file's start decides its format.
const SAMPLE: usize = 32 * 1024;
const BUFFER: usize = 1 << 18;

/// How a text file is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    pub encoding: &'static Encoding,
    /// The length of its byte-order mark.
    pub mark: usize,
}

impl Format {
    /// `None` for a binary file.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        if let Some((encoding, mark)) = Encoding::for_bom(bytes) {
            return Some(Self { encoding, mark });
        }
        let encoding = if bytes.contains(&0) {
            unmarked_utf16(bytes)?
        } else if is_mostly_utf8(bytes) {
            UTF_8
        } else {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(bytes, false);
            detector.guess(None, Utf8Detection::Deny)
        };
        Some(Self { encoding, mark: 0 })
    }

    /// `None` if the encoding lacks one of the characters.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        // encoding_rs only decodes UTF-16.
        if self.encoding == UTF_16LE {
            Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
        } else if self.encoding == UTF_16BE {
            Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect())
        } else {
            let (bytes, _, lossy) = self.encoding.encode(text);
            (!lossy).then(|| bytes.into_owned())
        }
    }
}

/// A few damaged bytes, or a sample that ends inside a character, do not make it another encoding.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let invalid = match str::from_utf8(bytes) {
        Err(error) if error.error_len().is_some() => {
            bytes.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count()
        }
        _ => return true,
    };
    let valid = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii());
    valid.count() >= 2 * invalid
}

/// Without a mark, UTF-16 is known by being mostly ASCII and free of control characters.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let is_text = |unit: fn([u8; 2]) -> u16| {
        let mut units = bytes.as_chunks().0.iter().map(|pair| unit(*pair));
        units.clone().filter(|unit| *unit < 0x80).count() * 4 > bytes.len()
            && units.all(|unit| unit >= 0x20 || matches!(unit, 9 | 10 | 13))
    };
    is_text(u16::from_le_bytes)
        .then_some(UTF_16LE)
        .or_else(|| is_text(u16::from_be_bytes).then_some(UTF_16BE))
}

pub fn with_line_ends(text: &str, crlf: bool) -> String {
    let text = text.replace("\r\n", "\n");
    if crlf { text.replace('\n', "\r\n") } else { text }
}

/// An open text file of any size.
pub struct TextFile {
    file: File,
    sample: Vec<u8>,
    /// The sample is all of it.
    is_small: bool,
    pub format: Format,
}

impl TextFile {
    /// `None` for a binary file.
    pub fn open(path: &str) -> io::Result<Option<Self>> {
        let mut file = File::open(path)?;
        let (sample, is_small) = file.read_at(0, SAMPLE)?;
        let Some(format) = Format::detect(&sample) else { return Ok(None) };
        file.seek(SeekFrom::Start(format.mark as u64))?;
        Ok(Some(Self { file, sample, is_small, format }))
    }

    pub fn mark(&self) -> &[u8] {
        &self.sample[..self.format.mark]
    }

    /// Whether most of its first lines end in CRLF.
    pub fn uses_crlf(&self) -> bool {
        let (text, _) = self.format.encoding.decode_without_bom_handling(&self.sample);
        text.matches("\r\n").count() * 2 > text.matches('\n').count()
    }

    /// Goes to the start of the last `wanted` lines without reading the rest. Returns how many there are.
    pub fn seek_to_last(&mut self, wanted: u64) -> io::Result<u64> {
        const STEP: u64 = 1 << 16;
        let newline = self.format.encode("\n").unwrap_or_else(|| b"\n".into());
        let (unit, start) = (newline.len() as u64, self.format.mark as u64);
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

    /// The rest of the file as UTF-8, which is damaged if the file is.
    pub fn into_reader(mut self) -> io::Result<Box<dyn BufRead>> {
        let bytes: Box<dyn BufRead> = if self.is_small {
            let mut rest = Cursor::new(self.sample);
            rest.set_position(self.file.stream_position()?);
            Box::new(rest)
        } else {
            Box::new(BufReader::with_capacity(BUFFER, self.file))
        };
        if self.format.encoding == UTF_8 {
            return Ok(bytes);
        }
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(Some(self.format.encoding)).bom_sniffing(false);
        Ok(Box::new(BufReader::new(decoder.build(bytes))))
    }
}
