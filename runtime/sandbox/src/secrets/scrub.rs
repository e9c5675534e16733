//! Replaces secrets with a marker, in whole texts and in streams.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aho_corasick::AhoCorasick;
use serde_json::Value;

use super::spellings;

const MARKER: &str = "[redacted]";

/// Knows a set of secrets and their common encodings. Cheap to clone.
#[derive(Clone, Default)]
pub struct Scrubber(Option<Arc<Known>>);

struct Known {
    values: BTreeSet<String>,
    /// In lower case.
    spellings: BTreeSet<Vec<u8>>,
    longest: usize,
    /// Ignores ASCII case, as header names and percent-escapes do.
    finder: AhoCorasick,
    has_masked: Arc<AtomicBool>,
}

impl Scrubber {
    /// What stands in a secret's place.
    pub const MARKER: &str = MARKER;

    /// Knows these secrets.
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        Self::default().replaced_by(values)
    }

    /// Knows these secrets in place of its own, and shares [`Self::has_masked`] with it.
    pub fn replaced_by(&self, values: impl IntoIterator<Item = String>) -> Self {
        let has_masked = self.0.as_ref().map(|known| known.has_masked.clone()).unwrap_or_default();
        // Servers trim header values before they repeat them.
        let values: BTreeSet<String> = values
            .into_iter()
            .map(|value| value.trim().to_owned())
            .filter(|value| !value.is_empty())
            .collect();
        let spellings = values.iter().flat_map(|value| spellings::all(value));
        let spellings: BTreeSet<_> =
            spellings.map(|spelling| spelling.as_bytes().to_ascii_lowercase()).collect();
        let Some(longest) = spellings.iter().map(Vec::len).max() else { return Self(None) };
        let finder = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(&spellings)
            .expect("only gigabytes of patterns overflow the automaton");
        Self(Some(Arc::new(Known { values, spellings, longest, finder, has_masked })))
    }

    /// A scrubber that also knows `values`.
    pub(crate) fn including(self, values: &[String]) -> Self {
        let known = self.0.as_ref().map(|known| &known.values);
        if values.iter().all(|value| known.is_some_and(|known| known.contains(value.trim()))) {
            return self;
        }
        Self::new(known.into_iter().flatten().chain(values).cloned())
    }

    /// Whether it knows no secret.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether it has ever put its marker in a secret's place. Until then, any marker in a text was typed.
    pub fn has_masked(&self) -> bool {
        self.0.as_ref().is_some_and(|known| known.has_masked.load(Ordering::Relaxed))
    }

    /// Whether `bytes` hold a secret.
    pub fn finds(&self, bytes: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|known| known.finder.is_match(bytes))
    }

    /// Replaces each secret with [`Self::MARKER`].
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.scrub_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// As [`Self::scrub`], for bytes.
    pub fn scrub_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if !self.finds(bytes) {
            return Cow::Borrowed(bytes);
        }
        Cow::Owned(ScrubStream { pending: bytes.to_vec(), ..self.stream() }.finish())
    }

    /// Scrubs strings, keys and numbers. A number that held a secret becomes a string.
    pub fn scrub_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(clean) = self.scrub(text) {
                    *text = clean;
                }
            }
            Value::Number(number) => {
                if let Cow::Owned(clean) = self.scrub(&number.to_string()) {
                    *value = Value::String(clean);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_json(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.scrub_json(field));
                if fields.keys().any(|key| self.finds(key.as_bytes())) {
                    let old = std::mem::take(fields).into_iter();
                    *fields = old.map(|(key, field)| (self.scrub(&key).into_owned(), field)).collect();
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// A stream that holds back only what could be the start of a secret.
    ///
    /// Whoever both feeds it and watches it can tell from the delay whether they
    /// guessed a secret's next byte. Use [`Self::line_stream`] for them.
    pub fn stream(&self) -> ScrubStream {
        ScrubStream { known: self.0.clone(), pending: Vec::new(), covered: 0, by_line: false }
    }

    /// A stream that holds back the end of any unfinished line, whatever it says.
    pub fn line_stream(&self) -> ScrubStream {
        ScrubStream { by_line: true, ..self.stream() }
    }
}

impl fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrubber").finish_non_exhaustive()
    }
}

/// Gives the same output however its input is split into chunks.
pub struct ScrubStream {
    known: Option<Arc<Known>>,
    pending: Vec<u8>,
    /// How much of `pending` the last marker stands for. It is kept because
    /// another secret may begin inside it.
    covered: usize,
    by_line: bool,
}

impl ScrubStream {
    /// Takes the next chunk, and returns what can no longer be the start of a secret.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let Some(known) = &self.known else { return chunk.to_vec() };
        self.pending.extend_from_slice(chunk);
        let mut cut = known.unfinished_from(&self.pending);
        if self.by_line {
            // Rounded up, so that it does not give away a secret's length.
            let window = self.pending.len().saturating_sub((known.longest + 3).next_multiple_of(256));
            let newline = self.pending[window..].iter().rposition(|&byte| byte == b'\n');
            let mut line = window + newline.map_or(0, |at| at + 1);
            if newline.is_none() && window > 0 {
                // Keeps a UTF-8 character whole.
                line += self.pending[window..].iter().take(3).take_while(|&byte| byte & 0xC0 == 0x80).count();
            }
            cut = cut.min(line);
        }
        self.release(cut)
    }

    /// As [`Self::push`], for text.
    pub fn push_str(&mut self, chunk: &str) -> String {
        String::from_utf8_lossy(&self.push(chunk.as_bytes())).into_owned()
    }

    /// Ends the stream and returns what was held back.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.pending.len())
    }

    /// Scrubs and returns `pending[..cut]`. Secrets that overlap share one marker.
    fn release(&mut self, cut: usize) -> Vec<u8> {
        let Some(known) = self.known.as_ref().filter(|_| cut > 0) else { return Vec::new() };
        let mut found: Vec<_> =
            known.finder.find_overlapping_iter(&self.pending).filter(|hit| hit.start() < cut).collect();
        found.sort_unstable_by_key(|hit| hit.start());

        let mut clean = Vec::with_capacity(cut);
        let mut done = self.covered;
        for hit in found {
            if hit.start() >= done {
                clean.extend_from_slice(&self.pending[done..hit.start()]);
                clean.extend_from_slice(MARKER.as_bytes());
                known.has_masked.store(true, Ordering::Relaxed);
            }
            done = done.max(hit.end());
        }
        clean.extend_from_slice(&self.pending[done.min(cut)..cut]);
        self.covered = done.saturating_sub(cut);
        self.pending.drain(..cut);
        clean
    }
}

impl Known {
    /// Where the longest ending of `bytes` that more input could turn into a secret begins.
    fn unfinished_from(&self, bytes: &[u8]) -> usize {
        let start = bytes.len().saturating_sub(self.longest);
        let ending = bytes[start..].to_ascii_lowercase();
        // In sorted order, the spellings that begin with a text come right after it.
        let begins_a_secret = |tail: &[u8]| {
            let mut after = self.spellings.range::<[u8], _>((Bound::Excluded(tail), Bound::Unbounded));
            after.next().is_some_and(|spelling| spelling.starts_with(tail))
        };
        start + (0..ending.len()).find(|&at| begins_a_secret(&ending[at..])).unwrap_or(ending.len())
    }
}
