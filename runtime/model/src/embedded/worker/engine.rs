//! Greedy generation from a GGUF file, resuming from the longest prompt prefix already computed.

use std::{fs::File, io::BufReader, path::Path};

use candle_core::{
    Device, Tensor,
    quantized::{gguf_file::Content, tokenizer::TokenizerFromGguf},
};
use candle_transformers::models::quantized_llama::{MAX_SEQ_LEN, ModelWeights};
use serde::de::IgnoredAny;
use tokenizers::{
    Tokenizer,
    pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence},
};

use super::Result;
use crate::embedded::protocol::{Prompt, Report, Summary};

const LONGEST_PROMPT: usize = MAX_SEQ_LEN * 3 / 4;
/// Tokens read between two looks for a cancellation.
const BATCH: usize = 64;
/// Each remembered token costs the default model 0.4 MB.
const REMEMBERED_TOKENS: usize = 2048;
/// A run of this many tokens that appears for the third time is a loop.
const LOOP: usize = 24;

/// The model after reading `tokens`. A clone shares the weights.
#[derive(Clone)]
struct State {
    tokens: Vec<u32>,
    model: ModelWeights,
}

impl State {
    /// Returns the logits of the next token.
    fn read(&mut self, tokens: &[u32]) -> Result<Tensor> {
        let logits =
            self.model.forward(&Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?, self.tokens.len())?;
        self.tokens.extend(tokens);
        Ok(logits.squeeze(0)?)
    }
}

pub struct Engine {
    tokenizer: Tokenizer,
    blank: State,
    /// The most recently used comes first.
    remembered: Vec<State>,
}

impl Engine {
    pub fn load(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let content = Content::read(&mut file).map_err(|error| format!("it is not a GGUF file: {error}"))?;
        let says =
            |key, wanted| content.metadata.get(key).is_some_and(|v| v.to_string().is_ok_and(|v| v == wanted));
        let unsuited = "`file` takes the llama architecture with a BPE tokenizer and the ChatML format; serve \
                        any other model with Ollama or llama.cpp";
        if !says("general.architecture", "llama") || !says("tokenizer.ggml.model", "gpt2") {
            return Err(unsuited.into());
        }
        let mut tokenizer = Tokenizer::from_gguf(&content)?;
        tokenizer.token_to_id("<|im_end|>").ok_or(unsuited)?;
        // candle does not know this family's rule.
        if says("tokenizer.ggml.pre", "smollm") {
            let steps = vec![Digits::new(true).into(), ByteLevel::new(false, true, true).into()];
            tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
        }
        let model = ModelWeights::from_gguf(content, &mut file, &Device::Cpu)?;
        Ok(Self { tokenizer, blank: State { tokens: Vec::new(), model }, remembered: Vec::new() })
    }

    /// Stops early when `report` returns false.
    pub fn generate(
        &mut self,
        prompt: &Prompt,
        max_tokens: u64,
        report: impl Fn(Report) -> bool,
    ) -> Result<Summary> {
        let mut tokens = self.tokenizer.encode_fast(prompt.head.as_str(), false)?.get_ids().to_vec();
        let head = tokens.len().min(LONGEST_PROMPT / 2);
        tokens.extend(self.tokenizer.encode_fast(prompt.rest.as_str(), false)?.get_ids());
        tokens.drain(head..head + tokens.len().saturating_sub(LONGEST_PROMPT));
        let mut summary = Summary::default();
        summary.usage.input_tokens = tokens.len() as u64;

        let (&last, known) = tokens.split_last().ok_or("the prompt is empty")?;
        let Some(mut state) = self.read_prompt(known, head, &report)? else { return Ok(summary) };
        let (mut token, mut text) = (last, String::new());
        let mut decoder = self.tokenizer.decode_stream(false);
        let special = self.tokenizer.get_added_tokens_decoder();
        while summary.usage.output_tokens < max_tokens && state.tokens.len() < MAX_SEQ_LEN {
            token = state.read(&[token])?.argmax(0)?.to_scalar()?;
            if special.contains_key(&token) || is_looping(&state.tokens[tokens.len()..]) {
                return Ok(summary);
            }
            summary.usage.output_tokens += 1;
            let piece = decoder.step(token)?.unwrap_or_default();
            text.push_str(&piece);
            if !report(Report::Text(piece)) || (prompt.one_object && object_is_over(&text)) {
                return Ok(summary);
            }
        }
        Ok(Summary { truncated: true, ..summary })
    }

    /// Reads `tokens`, remembering the state after the first `head` and after all. `None` if cancelled.
    fn read_prompt(
        &mut self,
        tokens: &[u32],
        head: usize,
        report: impl Fn(Report) -> bool,
    ) -> Result<Option<State>> {
        let mut state = self.blank.clone();
        let head = head.min(tokens.len());
        for goal in [&tokens[..head], tokens] {
            let usable = self.remembered.iter().filter(|old| goal.starts_with(&old.tokens));
            state = usable.chain([&state]).max_by_key(|old| old.tokens.len()).unwrap_or(&state).clone();
            for batch in goal[state.tokens.len()..].chunks(BATCH) {
                state.read(batch)?;
                if !report(Report::Working) {
                    return Ok(None);
                }
            }
            // A state that this one continues is of no more use, unless it is the shared head.
            let continued = |old: &State| old.tokens.len() > head && goal.starts_with(&old.tokens);
            self.remembered.retain(|old| old.tokens != goal && !continued(old));
            self.remembered.insert(0, state.clone());
        }
        let mut total = 0;
        self.remembered.retain(|old| {
            let fits = total == 0 || total + old.tokens.len() <= REMEMBERED_TOKENS;
            total += if fits { old.tokens.len() } else { 0 };
            fits
        });
        Ok(Some(state))
    }
}

fn is_looping(output: &[u32]) -> bool {
    output.last_chunk::<LOOP>().is_some_and(|end| output.windows(LOOP).filter(|run| run == end).count() >= 3)
}

fn object_is_over(text: &str) -> bool {
    let first = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().next();
    first.is_some_and(|value| !value.is_err_and(|error| error.is_eof()))
}
