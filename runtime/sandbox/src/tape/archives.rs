//! Looks for secrets in the gzip and zip data of a recording, where they cannot be masked.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::bufread::{DeflateDecoder, GzDecoder};
use serde_json::Value;

use super::blob::decoded;
use crate::secrets::Scrubber;

/// How much is read and unpacked for one recording.
const MAX_SEARCHED_BYTES: u64 = 32 << 20;
/// What starting on a stream counts as, so that a file of nothing but headers ends the search too.
const STREAM_BYTES: u64 = 1 << 10;
/// How gzip and zip begin in base64, which is how an attachment is written.
const BASE64_STARTS: [&str; 2] = ["H4sI", "UEsDB"];

/// Whether an archive in a recording's JSON has a secret, or is too large to search.
pub fn archives_may_hold_secret(value: &Value, scrubber: &Scrubber) -> bool {
    !scrubber.is_empty() && Search { scrubber, bytes_left: MAX_SEARCHED_BYTES }.in_json(value)
}

struct Search<'a> {
    scrubber: &'a Scrubber,
    bytes_left: u64,
}

impl Search<'_> {
    fn in_json(&mut self, value: &Value) -> bool {
        match (decoded(value), value) {
            (Some(bytes), _) => self.in_bytes(&bytes),
            (None, Value::Array(items)) => items.iter().any(|item| self.in_json(item)),
            (None, Value::Object(fields)) => fields.values().any(|field| self.in_json(field)),
            (None, Value::String(text)) if BASE64_STARTS.iter().any(|start| text.starts_with(start)) => {
                BASE64_STANDARD.decode(text).is_ok_and(|bytes| self.in_bytes(&bytes))
            }
            _ => false,
        }
    }

    /// It goes by each stream's own header, since a recording may have only a part of a file.
    fn in_bytes(&mut self, bytes: &[u8]) -> bool {
        (0..bytes.len()).any(|at| match bytes[at..] {
            [0x1f, 0x8b, 8, ..] => self.in_stream(&bytes[at..], true),
            [b'P', b'K', 3, 4, ..] => zip_entry(&bytes[at..]).is_some_and(|data| self.in_stream(data, false)),
            _ => false,
        })
    }

    fn in_stream(&mut self, stream: &[u8], is_gzip: bool) -> bool {
        let (mut rest, mut unpacked) = (stream, Vec::new());
        // What comes before an error counts too.
        let _ = if is_gzip {
            GzDecoder::new(&mut rest).take(self.bytes_left).read_to_end(&mut unpacked)
        } else {
            DeflateDecoder::new(&mut rest).take(self.bytes_left).read_to_end(&mut unpacked)
        };
        let searched = (stream.len() - rest.len() + unpacked.len()) as u64;
        self.bytes_left = self.bytes_left.saturating_sub(searched + STREAM_BYTES);
        self.bytes_left == 0 || self.scrubber.finds(&unpacked)
    }
}

/// What follows a zip entry's local header, if it is deflated.
fn zip_entry(header: &[u8]) -> Option<&[u8]> {
    let field = |at: usize| Some(usize::from(u16::from_le_bytes(*header.get(at..)?.first_chunk()?)));
    let (method, name_length, extra_length) = (field(8)?, field(26)?, field(28)?);
    header.get(30 + name_length + extra_length..).filter(|_| method == 8)
}
