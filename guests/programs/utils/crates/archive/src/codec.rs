//! The compression formats.

use std::io::{self, BufRead, Read, Write};

use anyhow::{Result, bail};
use flate2::bufread::GzDecoder;
use lzma_rust2::{XzOptions, XzReader, XzWriter};

/// The presets above this need more memory than a program has.
const MAX_XZ_PRESET: u32 = 6;
const MAX_XZ_MEMORY_KIB: u32 = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    Gzip,
    Bzip2,
    Xz,
}

impl Codec {
    pub const ALL: [Self; 3] = [Self::Gzip, Self::Bzip2, Self::Xz];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
        }
    }

    /// The usual suffix, and the one that stands for `.tar` with it.
    pub fn suffixes(self) -> [&'static str; 2] {
        match self {
            Self::Gzip => [".gz", ".tgz"],
            Self::Bzip2 => [".bz2", ".tbz2"],
            Self::Xz => [".xz", ".txz"],
        }
    }

    pub fn detect(input: &mut cli::Input) -> Result<Option<Self>> {
        Ok(match input.fill_buf()? {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => bail!("zstd compression is not supported"),
            _ => None,
        })
    }

    pub fn decoder(self, input: cli::Input) -> cli::Input {
        match self {
            Self::Gzip => cli::buffered(GzipMembers(Some(GzDecoder::new(input)))),
            Self::Bzip2 => cli::buffered(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Xz => cli::buffered(XzReader::new_mem_limit(input, true, MAX_XZ_MEMORY_KIB)),
        }
    }

    /// Compresses what `write` writes. Only gzip has a header with a name and a time.
    pub fn encode(
        self,
        level: Option<u32>,
        header: flate2::GzBuilder,
        output: &mut dyn Write,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Gzip => {
                let mut encoder =
                    header.operating_system(3).write(output, flate2::Compression::new(level.unwrap_or(6)));
                write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Bzip2 => {
                let mut encoder =
                    bzip2::write::BzEncoder::new(output, bzip2::Compression::new(level.unwrap_or(9).max(1)));
                write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Xz => {
                let mut encoder =
                    XzWriter::new(output, XzOptions::with_preset(level.unwrap_or(6).min(MAX_XZ_PRESET)))?;
                write(&mut encoder)?;
                encoder.finish()?;
            }
        }
        Ok(())
    }
}

/// Like `MultiGzDecoder`, but it accepts the zeros with which some versions of tar pad the end.
struct GzipMembers(Option<GzDecoder<cli::Input>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let input = member.get_mut();
            while input.fill_buf()?.first() == Some(&0) {
                input.consume(1);
            }
            let has_more = !input.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
