//! The log-mel spectrogram that Whisper reads, as two matrix products.
//!
//! candle-transformers has one too, but its loops would run unoptimised.

use std::f64::consts::TAU;

use candle_core::{DType, Device, Result, Tensor};
use candle_transformers::models::whisper::{HOP_LENGTH, N_FFT, N_FRAMES, SAMPLE_RATE};

const BINS: usize = N_FFT / 2 + 1;

pub struct Mel {
    /// The cosines and the sines of the Fourier transform, times a Hann window. Each is (`N_FFT`, `BINS`).
    waves: [Tensor; 2],
    /// (`BINS`, bands)
    filters: Tensor,
}

impl Mel {
    pub fn new(bands: usize) -> Result<Self> {
        let times = (Tensor::arange(0.0, N_FFT as f64, &Device::Cpu)?.unsqueeze(1)? * (TAU / N_FFT as f64))?;
        let angles = times.broadcast_mul(&Tensor::arange(0.0, BINS as f64, &Device::Cpu)?.unsqueeze(0)?)?;
        let hann = times.cos()?.affine(-0.5, 0.5)?;
        let windowed = |wave: Tensor| wave.broadcast_mul(&hann)?.to_dtype(DType::F32);
        Ok(Self { waves: [windowed(angles.cos()?)?, windowed(angles.sin()?)?], filters: filters(bands)? })
    }

    /// (1, bands, `N_FRAMES`), for at most 30 seconds of samples.
    pub fn of(&self, samples: &[f32]) -> Result<Tensor> {
        // A frame is centred on its time, and spans parts of three hops.
        let after = (N_FRAMES + 2) * HOP_LENGTH - N_FFT / 2 - samples.len();
        let hops = Tensor::new(samples, &Device::Cpu)?.pad_with_zeros(0, N_FFT / 2, after)?;
        let hops = hops.reshape(((), HOP_LENGTH))?;
        let from = |hop| hops.narrow(0, hop, N_FRAMES);
        let frames = Tensor::cat(&[from(0)?, from(1)?, from(2)?], 1)?.narrow(1, 0, N_FFT)?.contiguous()?;
        let power = (frames.matmul(&self.waves[0])?.sqr()? + frames.matmul(&self.waves[1])?.sqr()?)?;
        let log = (power.matmul(&self.filters)?.maximum(1e-10)?.log()? / 10f64.ln())?;
        let floor = log.max_all()?.to_scalar::<f32>()? - 8.0;
        log.maximum(floor)?.affine(0.25, 1.0)?.t()?.contiguous()?.unsqueeze(0)
    }
}

/// Triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz and logarithmic above.
fn filters(bands: usize) -> Result<Tensor> {
    let step = 6.4f32.ln() / 27.0;
    let top = 15.0 + (SAMPLE_RATE as f32 / 2000.0).ln() / step;
    let edge = |index: usize| match top * index as f32 / (bands + 1) as f32 {
        mel @ ..15.0 => mel * 200.0 / 3.0,
        mel => 1000.0 * ((mel - 15.0) * step).exp(),
    };
    let weight = |bin: usize, band: usize| {
        let (hertz, [low, middle, high]) =
            ((bin * SAMPLE_RATE) as f32 / N_FFT as f32, [band, band + 1, band + 2].map(edge));
        let height = ((hertz - low) / (middle - low)).min((high - hertz) / (high - middle));
        height.max(0.0) * 2.0 / (high - low)
    };
    let weights = (0..BINS * bands).map(|at| weight(at / bands, at % bands)).collect();
    Tensor::from_vec(weights, (BINS, bands), &Device::Cpu)
}
