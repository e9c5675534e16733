//! Converts samples to [`SAMPLE_RATE`] as they come, so that memory does not depend on a file's rate.

use std::ops::RangeInclusive;

use rubato::{
    Async, FixedAsync, Resampler as _, SincInterpolationParameters, SincInterpolationType, WindowFunction,
    audioadapter_buffers::direct::InterleavedSlice,
};

use crate::{DecodeError, SAMPLE_RATE};

const RATES: RangeInclusive<u32> = 4000..=384_000;
const CHUNK: usize = 2048;

#[derive(Default)]
pub struct Resampler {
    /// The rate that comes in, and its filter.
    filter: Option<(u32, Async<f32>)>,
    pending: Vec<f32>,
    output: Vec<f32>,
}

impl Resampler {
    pub fn len(&self) -> usize {
        self.output.len()
    }

    pub fn push(&mut self, rate: u32, samples: &[f32]) -> Result<(), DecodeError> {
        if self.filter.as_ref().is_none_or(|(old, _)| *old != rate) {
            self.flush()?;
            self.filter = Some((rate, filter(rate)?));
        }
        // A file of floats can hold any value.
        let bounded = |sample: &f32| if sample.is_nan() { 0.0 } else { sample.clamp(-1.0, 1.0) };
        self.pending.extend(samples.iter().map(bounded));
        self.convert()
    }

    pub fn finish(mut self) -> Result<Vec<f32>, DecodeError> {
        self.flush()?;
        Ok(self.output)
    }

    /// Pushes the last samples through the filter with silence.
    fn flush(&mut self) -> Result<(), DecodeError> {
        self.pending.resize(2 * CHUNK, 0.0);
        self.convert()?;
        self.pending.clear();
        Ok(())
    }

    fn convert(&mut self) -> Result<(), DecodeError> {
        let Some((_, filter)) = &mut self.filter else { return Ok(()) };
        for chunk in self.pending.chunks_exact(CHUNK) {
            let input = InterleavedSlice::new(chunk, 1, CHUNK).map_err(DecodeError::unreadable)?;
            let converted = filter.process(&input, None).map_err(DecodeError::unreadable)?.take_data();
            self.output.extend(converted.into_iter().map(|sample| sample.clamp(-1.0, 1.0)));
        }
        self.pending.drain(..self.pending.len() / CHUNK * CHUNK);
        Ok(())
    }
}

fn filter(rate: u32) -> Result<Async<f32>, DecodeError> {
    if !RATES.contains(&rate) {
        return Err(DecodeError::unreadable(format!("it has {rate} samples a second")));
    }
    let parameters = SincInterpolationParameters::new(256, WindowFunction::Hann2)
        .interpolation(SincInterpolationType::Linear);
    let ratio = SAMPLE_RATE as f64 / f64::from(rate);
    Async::new_sinc(ratio, 1.0, &parameters, CHUNK, 1, FixedAsync::Input).map_err(DecodeError::unreadable)
}
