//! Sentence embeddings from a ModernBERT checkpoint: its last layer at a text's first token.

use std::{
    collections::HashMap,
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
};

use candle_core::{DType, Device, IndexOp, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::modernbert::{Config, ModernBert};
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use super::Result;
use crate::{
    embedded::catalog::{CONFIG, TOKENIZER, WEIGHTS},
    embedding::Embedded,
};

/// More than a passage of a text can have.
const MAX_TOKENS: usize = 1024;
/// A step takes no more tokens, padding included, unless one text has them.
const MAX_STEP_TOKENS: usize = 256;
const VOCABULARY: &str = "embeddings.tok_embeddings.weight";

/// An entry in the header of a safetensors file. The file's metadata has neither field.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

/// The vocabulary's embeddings are two thirds of the weights, so they stay on disk, and each step reads its own rows.
pub struct Granite {
    tokenizer: Tokenizer,
    config: Config,
    layers: HashMap<String, Tensor>,
    weights: File,
    vocabulary_at: u64,
}

/// Reads a tensor of 16-bit brain floats, which all of this model's are.
fn read(file: &File, at: u64, shape: &[usize]) -> Result<Tensor> {
    let mut bytes = vec![0; shape.iter().product::<usize>() * DType::BF16.size_in_bytes()];
    file.read_exact_at(&mut bytes, at)?;
    Ok(Tensor::from_raw_buffer(&bytes, DType::BF16, shape, &Device::Cpu)?.to_dtype(DType::F32)?)
}

impl Granite {
    pub fn load(folder: &Path) -> Result<Self> {
        let mut tokenizer = Tokenizer::from_file(folder.join(TOKENIZER))?;
        let truncation = TruncationParams { max_length: MAX_TOKENS, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation))?;

        let (weights, mut length) = (File::open(folder.join(WEIGHTS))?, [0; 8]);
        weights.read_exact_at(&mut length, 0)?;
        let mut header = vec![0; u32::try_from(u64::from_le_bytes(length))? as usize];
        weights.read_exact_at(&mut header, 8)?;
        let mut stored: HashMap<String, Stored> = serde_json::from_slice(&header)?;
        stored.retain(|_, tensor| !tensor.shape.is_empty());
        let offset = |tensor: &Stored| 8 + header.len() as u64 + tensor.data_offsets.0;
        let vocabulary_at = offset(&stored.remove(VOCABULARY).ok_or("it has no vocabulary")?);
        let mut layers = HashMap::new();
        for (name, tensor) in stored {
            layers.insert(format!("model.{name}"), read(&weights, offset(&tensor), &tensor.shape)?);
        }
        let config = serde_json::from_slice(&fs::read(folder.join(CONFIG))?)?;
        Ok(Self { tokenizer, config, layers, weights, vocabulary_at })
    }

    /// Embeds the shortest texts, since those of like length need little padding.
    pub fn embed_some(&self, texts: &[String]) -> Result<Embedded> {
        let mut encoded = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            encoded.push((index, self.tokenizer.encode_fast(text.as_str(), true)?.get_ids().to_vec()));
        }
        encoded.sort_by_key(|(_, ids)| ids.len());
        let fitting =
            (1..).zip(&encoded).take_while(|(count, (_, ids))| count * ids.len() <= MAX_STEP_TOKENS).count();
        encoded.truncate(fitting.max(1));
        let length = encoded.last().ok_or("there is no text")?.1.len();

        let (width, mut rows, mut mask) = (self.config.hidden_size, Vec::new(), Vec::new());
        for id in encoded.iter().flat_map(|(_, ids)| (0..length).map(|place| ids.get(place))) {
            let before =
                *id.unwrap_or(&self.config.pad_token_id) as usize * width * DType::BF16.size_in_bytes();
            rows.push(read(&self.weights, self.vocabulary_at + before as u64, &[width])?);
            mask.push(u32::from(id.is_some()));
        }
        // This step's model shares the layers, and has the step's tokens in order as its vocabulary.
        let config =
            Config { vocab_size: rows.len(), max_position_embeddings: length, ..self.config.clone() };
        let mut tensors = self.layers.clone();
        tensors.insert(format!("model.{VOCABULARY}"), Tensor::stack(&rows, 0)?);
        let model = ModernBert::load(VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu), &config)?;
        let shape = (encoded.len(), length);
        let ids = Tensor::arange(0, rows.len() as u32, &Device::Cpu)?.reshape(shape)?;
        let states = model.forward(&ids, &Tensor::from_vec(mask, shape, &Device::Cpu)?)?;
        Ok(encoded.iter().map(|(index, _)| *index).zip(states.i((.., 0))?.to_vec2()?).collect())
    }
}
