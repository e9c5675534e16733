//! Tells a recording by its first bytes.

/// Photos share MP4's container.
const IMAGE_BRANDS: [&[u8]; 8] = [b"heic", b"heix", b"hevc", b"mif1", b"msf1", b"avif", b"avis", b"crx "];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Aac,
    Flac,
    Mp3,
    Mp4,
    Ogg,
    Wav,
    Webm,
}

impl Format {
    /// How many bytes [`Self::of`] looks at.
    pub const HEADER_BYTES: u64 = 12;

    pub fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            [b'O', b'g', b'g', b'S', 0, ..] => Self::Ogg,
            [0x1a, 0x45, 0xdf, 0xa3, ..] => Self::Webm,
            [b'f', b'L', b'a', b'C', 0 | 0x80, ..] => Self::Flac,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Self::Wav,
            [0, _, _, _, b'f', b't', b'y', b'p', brand @ ..]
                if !IMAGE_BRANDS.iter().any(|image| brand.starts_with(image)) =>
            {
                Self::Mp4
            }
            [b'I', b'D', b'3', 2..=4, ..] => Self::Mp3,
            // A frame's sync word, and then its layer.
            [0xff, second, ..] if second & 0xe6 == 0xe2 => Self::Mp3,
            [0xff, second, ..] if second & 0xf6 == 0xf0 => Self::Aac,
            _ => return None,
        })
    }

    /// The usual extension and media type.
    pub fn labels(self) -> (&'static str, &'static str) {
        match self {
            Self::Aac => ("aac", "audio/aac"),
            Self::Flac => ("flac", "audio/flac"),
            Self::Mp3 => ("mp3", "audio/mpeg"),
            Self::Mp4 => ("mp4", "audio/mp4"),
            Self::Ogg => ("ogg", "audio/ogg"),
            Self::Wav => ("wav", "audio/wav"),
            Self::Webm => ("webm", "audio/webm"),
        }
    }
}
