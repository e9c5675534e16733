//! Turns a file's sound into mono samples at [`SAMPLE_RATE`].

use std::{fs, io, path::Path, sync::Arc, time::Duration};

use opus_rs::OpusDecoder;
use symphonia::core::{
    audio::SampleBuffer,
    codecs::{self, CODEC_TYPE_OPUS, CodecParameters},
    errors::Error,
    formats::{FormatReader, Packet, Track},
    io::MediaSourceStream,
    probe::Hint,
};

use crate::{Format, SAMPLE_RATE, resample::Resampler};

/// Opus decodes to any of several rates, and this is its own.
const OPUS_RATE: u32 = 48_000;
/// An Opus packet lasts at most 120 ms.
const MAX_OPUS_SAMPLES: usize = 5760;
/// A recording is damaged if more than one packet in this many cannot be decoded.
const PACKETS_PER_FAULT: usize = 20;
const CUT_SHORT: &str = "it is cut short";
/// A recording is cut short if it has less than this much of the length that it states.
const MIN_SHARE_OF_LENGTH: f64 = 0.9;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it has no sound track")]
    NoSound,
    #[error("it is too long")]
    TooLong,
    #[error("{0}")]
    Unreadable(String),
}

impl From<Error> for DecodeError {
    fn from(error: Error) -> Self {
        match error {
            Error::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::unreadable(CUT_SHORT)
            }
            Error::Unsupported(_) => Self::unreadable("its sound is in an encoding that I do not read"),
            other => Self::unreadable(other),
        }
    }
}

impl DecodeError {
    pub(crate) fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(cause.to_string())
    }
}

/// The samples are between -1 and 1.
pub fn decode(path: &Path, max_length: Duration) -> Result<Vec<f32>, DecodeError> {
    let mut file = fs::read(path).map_err(DecodeError::unreadable)?;
    let format = Format::of(&file);
    if format == Some(Format::Mp4) {
        mend_descriptor(&mut file);
    }
    if format == Some(Format::Ogg) && ends_inside_page(&file) {
        return Err(DecodeError::unreadable(CUT_SHORT));
    }
    let file = Arc::<[u8]>::from(file);
    check_timestamps(Packets::open(file.clone())?, max_length, format == Some(Format::Ogg))?;
    let mut packets = Packets::open(file)?;
    let mut decoder = Decoder::new(&packets.track.codec_params)?;
    let (mut resampler, mut track) = (Resampler::default(), packets.track.id);
    let (mut count, mut faults) = (0, 0);
    while let Some(packet) = packets.next()? {
        if std::mem::replace(&mut track, packets.track.id) != packets.track.id {
            decoder = Decoder::new(&packets.track.codec_params)?;
        }
        count += 1;
        match decoder.decode(&packet) {
            Some((rate, samples)) => resampler.push(rate, &samples)?,
            None => faults += 1,
        }
        // Timestamps can lie.
        if resampler.len() / SAMPLE_RATE > max_length.as_secs() as usize {
            return Err(DecodeError::TooLong);
        }
    }
    if faults * PACKETS_PER_FAULT > count {
        return Err(DecodeError::unreadable("it is damaged"));
    }
    let samples = resampler.finish()?;
    // Only these formats state their sound's own length. A recorder that streams puts a huge one in its place.
    let stated = stated_seconds(&packets.track.codec_params)
        .filter(|_| matches!(format, Some(Format::Flac | Format::Mp4 | Format::Wav)))
        .filter(|seconds| *seconds <= max_length.as_secs_f64());
    if stated
        .is_some_and(|seconds| (samples.len() as f64) < seconds * SAMPLE_RATE as f64 * MIN_SHARE_OF_LENGTH)
    {
        return Err(DecodeError::unreadable(CUT_SHORT));
    }
    Ok(samples)
}

fn stated_seconds(parameters: &CodecParameters) -> Option<f64> {
    let time = parameters.time_base?.calc_time(parameters.n_frames?);
    Some(time.seconds as f64 + time.frac)
}

/// Whether the last page of an Ogg file is shorter than its header says. The reader would take that for the end.
fn ends_inside_page(file: &[u8]) -> bool {
    let has_whole_page = |start: usize| {
        // Byte 26 counts the segments, and their sizes follow it.
        let (count, rest) = file.get(start + 26..)?.split_first()?;
        let (sizes, segments) = rest.split_at_checked((*count).into())?;
        Some(segments.len() >= sizes.iter().map(|size| usize::from(*size)).sum())
    };
    file.windows(4).rposition(|bytes| bytes == b"OggS").and_then(has_whole_page) != Some(true)
}

/// Some recorders write another value than 2 in the SL descriptor that ends the `esds` box. Players ignore it, but
/// Symphonia refuses the file.
fn mend_descriptor(file: &mut [u8]) -> Option<()> {
    let start = file.windows(8).position(|bytes| bytes == b"esds\0\0\0\0")?.checked_sub(4)?;
    let size = u32::from_be_bytes(*file[start..].first_chunk()?) as usize;
    if let [.., 6, 1, value] | [.., 6, 0x80, 0x80, 0x80, 1, value] = file[start..].get_mut(..size)? {
        *value = 2;
    }
    Some(())
}

/// Refuses a long recording without decoding it. The header would not do, since a recorder that streams cannot
/// know the length. Ogg's reader skips damaged pages, which only a gap in the timestamps shows.
fn check_timestamps(mut packets: Packets, max_length: Duration, is_ogg: bool) -> Result<(), DecodeError> {
    let (mut first, mut last) = (None, None);
    while let Some(packet) = packets.next()? {
        let Some(base) = packets.track.codec_params.time_base else { break };
        let seconds_since = |earlier| base.calc_time(packet.ts.saturating_sub(earlier)).seconds;
        if seconds_since(*first.get_or_insert(packet.ts)) > max_length.as_secs() {
            return Err(DecodeError::TooLong);
        }
        if last.replace(packet.ts).is_some_and(|last| is_ogg && seconds_since(last) > 0) {
            return Err(DecodeError::unreadable("a part of it is missing"));
        }
    }
    Ok(())
}

/// The packets of a file's first sound track.
struct Packets {
    reader: Box<dyn FormatReader>,
    track: Track,
}

impl Packets {
    fn open(file: Arc<[u8]>) -> Result<Self, DecodeError> {
        let source = MediaSourceStream::new(Box::new(io::Cursor::new(file)), Default::default());
        let probe = symphonia::default::get_probe();
        let reader = probe.format(&Hint::new(), source, &Default::default(), &Default::default())?.format;
        Ok(Self { track: sound_track(&*reader)?, reader })
    }

    fn next(&mut self) -> Result<Option<Packet>, DecodeError> {
        loop {
            match self.reader.next_packet() {
                Ok(packet) if packet.track_id() == self.track.id => return Ok(Some(packet)),
                Ok(_) => {}
                // An Ogg file can be several streams, one after another.
                Err(Error::ResetRequired) => self.track = sound_track(&*self.reader)?,
                Err(Error::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Ok(None);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

fn sound_track(reader: &dyn FormatReader) -> Result<Track, DecodeError> {
    let has_sound = |track: &&Track| track.codec_params.sample_rate.is_some();
    reader.tracks().iter().find(has_sound).cloned().ok_or(DecodeError::NoSound)
}

enum Decoder {
    /// Symphonia has no decoder for Opus.
    Opus(Box<OpusDecoder>),
    Other(Box<dyn codecs::Decoder>),
}

impl Decoder {
    fn new(parameters: &CodecParameters) -> Result<Self, DecodeError> {
        Ok(if parameters.codec == CODEC_TYPE_OPUS {
            if parameters.channels.is_some_and(|channels| channels.count() > 2) {
                return Err(DecodeError::unreadable("it is Opus with more than two channels"));
            }
            Self::Opus(Box::new(OpusDecoder::new(OPUS_RATE as i32, 1).map_err(DecodeError::unreadable)?))
        } else {
            Self::Other(symphonia::default::get_codecs().make(parameters, &Default::default())?)
        })
    }

    /// The packet's rate and its mono samples, or `None` if it is damaged.
    fn decode(&mut self, packet: &Packet) -> Option<(u32, Vec<f32>)> {
        match self {
            Self::Opus(_) if packet.data.is_empty() => Some((OPUS_RATE, Vec::new())),
            Self::Opus(decoder) => {
                let mut samples = vec![0.0; MAX_OPUS_SAMPLES];
                let count = decoder.decode(&packet.data, MAX_OPUS_SAMPLES, &mut samples).ok()?;
                samples.truncate(count);
                Some((OPUS_RATE, samples))
            }
            Self::Other(decoder) => {
                let decoded = decoder.decode(packet).ok()?;
                let (spec, channels) = (*decoded.spec(), decoded.spec().channels.count().max(1));
                let mut buffer = SampleBuffer::<f32>::new(decoded.capacity() as u64, spec);
                buffer.copy_interleaved_ref(decoded);
                let mean = |frame: &[f32]| frame.iter().sum::<f32>() / channels as f32;
                Some((spec.rate, buffer.samples().chunks(channels).map(mean).collect()))
            }
        }
    }
}
