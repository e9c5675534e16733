//! Speech to text with a Whisper checkpoint.

mod decoder;
mod mel;

use std::{fs, ops::Range, path::Path};

use alice_audio::{SAMPLE_RATE, Speech};
use candle_core::{DType, Device, Tensor};
use candle_nn::{VarBuilder, ops::softmax_last_dim};
use candle_transformers::models::whisper::{
    Config, EOT_TOKEN, NO_SPEECH_TOKENS, NO_TIMESTAMPS_TOKEN, SOT_TOKEN, TRANSCRIBE_TOKEN, TRANSLATE_TOKEN,
    model::{self, AudioEncoder},
};
use tokenizers::Tokenizer;

use self::{decoder::Decoder, mel::Mel};
use super::Result;
use crate::embedded::catalog::{CONFIG, TOKENIZER, WEIGHTS};

/// Stands for speech that gave no words to trust.
const UNCLEAR: &str = "[unclear]";
/// Nobody speaks this fast in any script, so more tokens mean that the model repeats itself.
const MAX_TOKENS_PER_SECOND: usize = 25;
/// The tokens that start every text.
const PROMPT_TOKENS: usize = 4;
/// A shorter window is not cut in two.
const MIN_SECONDS_TO_HALVE: usize = 8;
/// A window keeps the language of the one before, unless another is this likely.
const MIN_LANGUAGE_CHANGE: f32 = 0.8;
/// A window is noise if the model finds that more likely than this, unless it gave a whole sentence for sure.
const MAX_NO_SPEECH: f32 = 0.6;
const SENTENCE_TOKENS: usize = 12;
/// Confidence is the mean log probability of a token.
const SURE_CONFIDENCE: f32 = -0.4;
/// Below this, plus the chance of noise, the words are guesses.
const MIN_CONFIDENCE: f32 = -1.25;

/// What one window gave.
enum Heard {
    Words(String),
    Nothing,
    Unclear,
}

/// The ids of the tokens that steer the model.
struct Special {
    start: u32,
    end: u32,
    languages: Range<u32>,
    transcribe: u32,
    no_timestamps: u32,
    no_speech: u32,
}

pub struct Whisper {
    tokenizer: Tokenizer,
    special: Special,
    mel: Mel,
    encoder: AudioEncoder,
    decoder: Decoder,
    /// Added to the logits, so that only words and the end can be chosen.
    suppressed: Tensor,
    max_tokens: usize,
    /// The token of the language so far.
    language: Option<u32>,
}

impl Whisper {
    pub fn load(folder: &Path) -> Result<Self> {
        let config: Config = serde_json::from_slice(&fs::read(folder.join(CONFIG))?)?;
        let tokenizer = Tokenizer::from_file(folder.join(TOKENIZER))?;
        let id = |token: &str| tokenizer.token_to_id(token).ok_or(format!("it has no token {token}"));
        let special = Special {
            start: id(SOT_TOKEN)?,
            end: id(EOT_TOKEN)?,
            languages: id(SOT_TOKEN)? + 1..id(TRANSLATE_TOKEN)?,
            transcribe: id(TRANSCRIBE_TOKEN)?,
            no_timestamps: id(NO_TIMESTAMPS_TOKEN)?,
            no_speech: id(NO_SPEECH_TOKENS[0]).or(id(NO_SPEECH_TOKENS[1]))?,
        };
        let mut suppressed = vec![0.0; config.vocab_size];
        for token in config.suppress_tokens.iter().copied().chain(special.end + 1..config.vocab_size as u32) {
            suppressed[token as usize] = f32::NEG_INFINITY;
        }
        let tensors = candle_core::safetensors::load(folder.join(WEIGHTS), &Device::Cpu)?;
        let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        Ok(Self {
            mel: Mel::new(config.num_mel_bins)?,
            decoder: Decoder::load(&weights.pp("model.decoder"), &config)?,
            suppressed: Tensor::new(suppressed, &Device::Cpu)?,
            max_tokens: config.max_target_positions - PROMPT_TOKENS,
            encoder: model::Whisper::load(&weights, config)?.encoder,
            language: None,
            tokenizer,
            special,
        })
    }

    /// Empty if nothing is said. Without a `language`, such as `de`, it is detected. `working` is called often.
    pub fn transcribe(
        &mut self,
        speech: &Speech,
        language: Option<&str>,
        working: &dyn Fn(),
    ) -> Result<String> {
        let token = |code| {
            let token = self.tokenizer.token_to_id(&format!("<|{code}|>"));
            token.ok_or(format!("it knows no language \"{code}\""))
        };
        let fixed = language.map(token).transpose()?;
        let (mut windows, mut parts) = (speech.windows(), Vec::new());
        windows.reverse();
        while let Some(window) = windows.pop() {
            let samples = speech.samples(&window);
            match self.listen(samples, fixed, working)? {
                Heard::Words(words) => parts.push(words),
                Heard::Nothing => {}
                Heard::Unclear if samples.len() >= MIN_SECONDS_TO_HALVE * SAMPLE_RATE => {
                    windows.extend(speech.halves(&window).into_iter().rev());
                }
                Heard::Unclear if parts.last().is_some_and(|last| last == UNCLEAR) => {}
                Heard::Unclear => parts.push(UNCLEAR.into()),
            }
        }
        Ok(if parts == [UNCLEAR] { String::new() } else { parts.join(" ") })
    }

    /// Takes the likeliest token at each step.
    fn listen(&mut self, samples: &[f32], language: Option<u32>, working: &dyn Fn()) -> Result<Heard> {
        working();
        let sound = self.encoder.forward(&self.mel.of(samples)?, true)?.squeeze(0)?;
        let (decoder, special) = (&self.decoder, &self.special);
        let mut cache = decoder.start(&sound)?;
        let first = decoder.step(&mut cache, special.start)?;
        let no_speech = softmax_last_dim(&first)?.get(special.no_speech as usize)?.to_scalar::<f32>()?;
        let (index, chance) =
            likeliest(&first.narrow(0, special.languages.start as usize, special.languages.len())?)?;
        let language = language.or(self.language.filter(|_| chance < MIN_LANGUAGE_CHANGE));
        let language = language.unwrap_or(special.languages.start + index);
        decoder.step(&mut cache, language)?;
        decoder.step(&mut cache, special.transcribe)?;

        let max_tokens = self.max_tokens.min((samples.len() / SAMPLE_RATE + 1) * MAX_TOKENS_PER_SECOND);
        let (mut tokens, mut last, mut log_chance) = (Vec::new(), special.no_timestamps, 0.0);
        while last != special.end && tokens.len() < max_tokens {
            working();
            let (token, chance) = likeliest(&(decoder.step(&mut cache, last)? + &self.suppressed)?)?;
            tokens.push(token);
            (last, log_chance) = (token, log_chance + chance.ln());
        }
        let text = self.tokenizer.decode(&tokens, true)?;
        let confidence = log_chance / tokens.len() as f32;
        tracing::debug!(
            samples = samples.len(),
            no_speech,
            language,
            chance,
            confidence,
            "Whisper heard a window"
        );
        let is_sure = last == special.end && tokens.len() >= SENTENCE_TOKENS && confidence > SURE_CONFIDENCE;
        Ok(if no_speech > MAX_NO_SPEECH && !is_sure || !text.contains(char::is_alphanumeric) {
            Heard::Nothing
        } else if last != special.end || confidence < MIN_CONFIDENCE + no_speech {
            Heard::Unclear
        } else {
            self.language = Some(language);
            Heard::Words(text.trim().into())
        })
    }
}

/// The index of the greatest logit, and its probability.
fn likeliest(logits: &Tensor) -> Result<(u32, f32)> {
    let index = logits.argmax(0)?.to_scalar::<u32>()?;
    Ok((index, softmax_last_dim(logits)?.get(index as usize)?.to_scalar()?))
}
