//! Finds the speech in a recording, and cuts it into windows at its pauses.
//!
//! Whisper hears 30 seconds at a time, loses a word that is cut in two, and invents words for silence.

use std::ops::Range;

use earshot::Detector;

use crate::SAMPLE_RATE;

/// The samples that the detector scores at a time, which last 16 ms. The lengths below count these.
const FRAME: usize = 256;
const MAX_WINDOW: usize = 29 * SAMPLE_RATE / FRAME;
/// What is kept before and after speech, since the detector misses soft beginnings and ends.
const MARGIN: usize = 40;
/// A shorter sound is a click, and no word.
const MIN_VOICE: usize = 6;
/// A cut goes in the middle of the quietest stretch of this length.
const PAUSE: usize = 20;
const MIN_SCORE: f32 = 0.5;
/// A quiet recording is made louder by at most this factor.
const MAX_GAIN: f32 = 30.0;

pub struct Speech {
    samples: Vec<f32>,
    /// Whether each frame is part of a word.
    voiced: Vec<bool>,
}

impl Speech {
    pub fn find(mut samples: Vec<f32>) -> Self {
        let peak = samples.iter().fold(0.0, |peak: f32, sample| peak.max(sample.abs()));
        let gain = (0.5 / peak).clamp(1.0, MAX_GAIN);
        samples.iter_mut().for_each(|sample| *sample *= gain);
        samples.resize(samples.len().next_multiple_of(FRAME), 0.0);
        let mut detector = Detector::default();
        let mut voiced: Vec<_> =
            samples.chunks(FRAME).map(|frame| detector.predict_f32(frame) >= MIN_SCORE).collect();
        voiced
            .chunk_by_mut(|a, b| a == b)
            .filter(|run| run.len() < MIN_VOICE)
            .for_each(|run| run.fill(false));
        Self { samples, voiced }
    }

    pub fn samples(&self, window: &Range<usize>) -> &[f32] {
        &self.samples[window.start * FRAME..window.end * FRAME]
    }

    /// In order, each with some speech and shorter than 30 seconds.
    pub fn windows(&self) -> Vec<Range<usize>> {
        let (mut windows, mut from) = (Vec::new(), 0);
        while let Some(rest) = self.trimmed(from..self.voiced.len()) {
            from = match rest.len() > MAX_WINDOW {
                true => self.pause_in(rest.start + MAX_WINDOW * 2 / 3..rest.start + MAX_WINDOW),
                false => rest.end,
            };
            windows.extend(self.trimmed(rest.start..from));
        }
        windows
    }

    /// A window cut in two at a pause near its middle, less a half that has no speech.
    pub fn halves(&self, window: &Range<usize>) -> Vec<Range<usize>> {
        let third = window.len() / 3;
        let cut = self.pause_in(window.start + third..window.end - third);
        [window.start..cut, cut..window.end].into_iter().filter_map(|half| self.trimmed(half)).collect()
    }

    /// `frames` without the silence at its ends, or `None` if it is all silence.
    fn trimmed(&self, frames: Range<usize>) -> Option<Range<usize>> {
        let first = frames.clone().find(|&at| self.voiced[at])?;
        let last = frames.clone().rfind(|&at| self.voiced[at])?;
        Some(first.saturating_sub(MARGIN).max(frames.start)..(last + 1 + MARGIN).min(frames.end))
    }

    fn pause_in(&self, frames: Range<usize>) -> usize {
        let energy = |frame: &[f32]| frame.iter().map(|sample| sample * sample).sum::<f32>();
        let energies: Vec<_> = self.samples(&frames).chunks(FRAME).map(energy).collect();
        let stretches = energies.windows(PAUSE).map(|stretch| stretch.iter().sum::<f32>()).enumerate();
        let quietest = stretches.min_by(|a, b| a.1.total_cmp(&b.1));
        frames.start + quietest.map_or(frames.len() / 2, |(at, _)| at + PAUSE / 2)
    }
}
