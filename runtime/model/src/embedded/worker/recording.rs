//! Carries out the orders about a recording.

use std::{path::Path, time::Duration};

use alice_audio::{DecodeError, SAMPLE_RATE, Speech, decode};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::{Result, whisper::Whisper};
use crate::TranscribeError;

/// A header can claim any size, and the decoders allocate what it claims.
const MAX_DECODING_BYTES: u64 = 512 << 20;

/// Limits the memory of this process for good, so it must be the process's only order.
pub fn inspect(file: &Path, max_length: Duration) -> std::result::Result<Duration, TranscribeError> {
    // This fails only if the limit is lower already.
    setrlimit(
        Resource::Data,
        Rlimit { current: Some(MAX_DECODING_BYTES), maximum: Some(MAX_DECODING_BYTES) },
    )
    .ok();
    let samples = decode(file, max_length).map_err(|error| match error {
        DecodeError::NoSound => TranscribeError::NoSound,
        DecodeError::TooLong => TranscribeError::TooLong { minutes: max_length.as_secs() / 60 },
        DecodeError::Unreadable(cause) => TranscribeError::Unreadable(cause),
    })?;
    let length = Duration::from_secs_f64(samples.len() as f64 / SAMPLE_RATE as f64);
    if Speech::find(samples).windows().is_empty() { Err(TranscribeError::NoSpeech) } else { Ok(length) }
}

pub fn transcribe(
    model: &Path,
    file: &Path,
    max_length: Duration,
    language: Option<&str>,
    working: &dyn Fn(),
) -> Result<String> {
    let speech = Speech::find(decode(file, max_length)?);
    working();
    Whisper::load(model)?.transcribe(&speech, language, working)
}
