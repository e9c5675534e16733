//! Whisper's text decoder, a token at a time.
//!
//! The one in candle-transformers keeps no keys and values, so it reads all the text again for each token.

use candle_core::{Module, Result, Tensor};
use candle_nn::{LayerNorm, Linear, VarBuilder, layer_norm, linear, linear_no_bias, ops::softmax_last_dim};
use candle_transformers::models::whisper::Config;

const EPSILON: f64 = 1e-5;

/// Keys and values, each (heads, positions, a head's size).
type Memory = (Tensor, Tensor);

pub struct Decoder {
    tokens: Tensor,
    positions: Tensor,
    layers: Vec<Layer>,
    norm: LayerNorm,
}

/// What each layer keeps of one window's sound, and of its text so far.
pub struct Cache {
    sound: Vec<Memory>,
    text: Vec<Option<Memory>>,
    position: usize,
}

impl Decoder {
    pub fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        let (size, heads) = (config.d_model, config.decoder_attention_heads);
        let layer = |index| {
            let weights = weights.pp("layers").pp(index);
            Ok(Layer {
                to_text: Attention::load(&weights, "self_attn", size, heads)?,
                to_sound: Attention::load(&weights, "encoder_attn", size, heads)?,
                norm: layer_norm(size, EPSILON, weights.pp("final_layer_norm"))?,
                widen: linear(size, 4 * size, weights.pp("fc1"))?,
                narrow: linear(4 * size, size, weights.pp("fc2"))?,
            })
        };
        Ok(Self {
            tokens: weights.get((config.vocab_size, size), "embed_tokens.weight")?,
            positions: weights.get((config.max_target_positions, size), "embed_positions.weight")?,
            layers: (0..config.decoder_layers).map(layer).collect::<Result<_>>()?,
            norm: layer_norm(size, EPSILON, weights.pp("layer_norm"))?,
        })
    }

    /// `sound` is the encoder's output, (positions, size).
    pub fn start(&self, sound: &Tensor) -> Result<Cache> {
        let sound = self.layers.iter().map(|layer| layer.to_sound.memory(sound)).collect::<Result<_>>()?;
        Ok(Cache { sound, text: vec![None; self.layers.len()], position: 0 })
    }

    /// Reads one more token, and returns the logits of the next.
    pub fn step(&self, cache: &mut Cache, token: u32) -> Result<Tensor> {
        let mut x =
            (self.tokens.narrow(0, token as usize, 1)? + self.positions.narrow(0, cache.position, 1)?)?;
        cache.position += 1;
        for ((layer, sound), text) in self.layers.iter().zip(&cache.sound).zip(&mut cache.text) {
            x = layer.forward(&x, sound, text)?;
        }
        self.norm.forward(&x)?.matmul(&self.tokens.t()?)?.squeeze(0)
    }
}

struct Layer {
    to_text: Attention,
    to_sound: Attention,
    norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
}

impl Layer {
    fn forward(&self, x: &Tensor, sound: &Memory, text: &mut Option<Memory>) -> Result<Tensor> {
        let normed = self.to_text.norm.forward(x)?;
        let (key, value) = self.to_text.memory(&normed)?;
        let all = match text.take() {
            Some((keys, values)) => (Tensor::cat(&[keys, key], 1)?, Tensor::cat(&[values, value], 1)?),
            None => (key, value),
        };
        let x = (x + self.to_text.attend(&normed, text.insert(all))?)?;
        let x = (&x + self.to_sound.attend(&self.to_sound.norm.forward(&x)?, sound)?)?;
        &x + x.apply(&self.norm)?.apply(&self.widen)?.gelu_erf()?.apply(&self.narrow)?
    }
}

struct Attention {
    norm: LayerNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    out: Linear,
    heads: usize,
}

impl Attention {
    fn load(layer: &VarBuilder, name: &str, size: usize, heads: usize) -> Result<Self> {
        let weights = layer.pp(name);
        Ok(Self {
            norm: layer_norm(size, EPSILON, layer.pp(format!("{name}_layer_norm")))?,
            query: linear(size, size, weights.pp("q_proj"))?,
            key: linear_no_bias(size, size, weights.pp("k_proj"))?,
            value: linear(size, size, weights.pp("v_proj"))?,
            out: linear(size, size, weights.pp("out_proj"))?,
            heads,
        })
    }

    fn by_head(&self, x: &Tensor) -> Result<Tensor> {
        x.reshape((x.dim(0)?, self.heads, ()))?.transpose(0, 1)?.contiguous()
    }

    fn memory(&self, x: &Tensor) -> Result<Memory> {
        Ok((self.by_head(&x.apply(&self.key)?)?, self.by_head(&x.apply(&self.value)?)?))
    }

    /// `x` is one position.
    fn attend(&self, x: &Tensor, (keys, values): &Memory) -> Result<Tensor> {
        let query = x.apply(&self.query)?.reshape((self.heads, 1, ()))?;
        let scores = (query.matmul(&keys.t()?)? / (query.dim(2)? as f64).sqrt())?;
        softmax_last_dim(&scores)?.matmul(values)?.reshape((1, ()))?.apply(&self.out)
    }
}
