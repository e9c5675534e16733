//! Decodes recordings, and finds the speech in them.
//!
//! This is a crate of its own so that its loops are optimised in every build. The daemon calls only
//! [`Format::of`]. The rest reads others' bytes, and is for the model's child process.

mod decode;
mod format;
mod resample;
mod speech;

pub use decode::{DecodeError, decode};
pub use format::Format;
pub use speech::Speech;

/// Samples a second, of all that is decoded.
pub const SAMPLE_RATE: usize = 16_000;
