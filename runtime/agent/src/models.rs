//! The model and its fallback, and whether the model is answering.

use std::ffi::OsString;
use std::sync::Arc;

use alice_model::{Model, ModelError, ModelOptions, TranscribeError, Transcriber};
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};

use crate::advice::Advice;
use crate::config::{Config, ModelConfig, VoiceConfig};
use crate::home::Home;

/// Why a config gives no model.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("{0}")]
    MissingKey(Advice),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Voice(#[from] TranscribeError),
}

impl ConnectError {
    pub fn for_reader(&self, reader: &Home) -> String {
        if let Self::MissingKey(advice) = self { advice.for_reader(reader) } else { self.to_string() }
    }
}

/// The model of one table of the config.
#[derive(Clone)]
pub struct Configured {
    pub config: ModelConfig,
    pub model: Result<Arc<dyn Model>, ConnectError>,
}

/// What `[voice]` gives.
#[derive(Clone)]
pub struct ConfiguredVoice {
    config: VoiceConfig,
    pub transcriber: Result<Arc<Transcriber>, ConnectError>,
}

impl ConfiguredVoice {
    fn new(config: &VoiceConfig, worker: &[OsString]) -> Self {
        let options = ModelOptions { worker: worker.to_vec(), ..config.model.options.clone() };
        let transcriber = match &config.model.missing_key {
            Some(missing) => Err(ConnectError::MissingKey(missing.clone())),
            None => Transcriber::new(options, config.language.clone()).map(Arc::new).map_err(Into::into),
        };
        Self { config: config.clone(), transcriber }
    }

    /// Why recordings cannot be transcribed, unless that is switched off.
    pub fn problem(&self) -> Option<&ConnectError> {
        self.transcriber
            .as_ref()
            .err()
            .filter(|error| !matches!(error, ConnectError::Voice(TranscribeError::Off)))
    }
}

/// The models of one config. A turn keeps the set that it started with.
pub struct ModelSet {
    pub main: Configured,
    pub fallback: Option<Configured>,
    pub voice: ConfiguredVoice,
    /// How and when the main model was last down or refused the key. An answer clears it.
    pub outage: Mutex<Option<(ModelError, Timestamp)>>,
}

pub struct Models {
    /// The command that starts the embedded model's process.
    worker: Vec<OsString>,
    current: RwLock<Arc<ModelSet>>,
}

impl Models {
    pub fn new(config: &Config, worker: Vec<OsString>) -> Arc<Self> {
        Arc::new(Self { current: RwLock::new(connect(config, None, &worker)), worker })
    }

    pub fn current(&self) -> Arc<ModelSet> {
        self.current.read().clone()
    }

    /// Keeps each model whose table has not changed.
    pub fn reload(&self, config: &Config) {
        let next = connect(config, Some(&self.current()), &self.worker);
        *self.current.write() = next;
    }

    /// Whether the provider has refused the key, and neither an edit nor an answer has come since.
    pub fn is_key_refused(&self) -> bool {
        self.current().outage.lock().as_ref().is_some_and(|(error, _)| error.is_auth())
    }

    pub fn stop(&self) {
        let set = self.current();
        set.fallback.iter().chain([&set.main]).flat_map(|each| &each.model).for_each(|model| model.stop());
        set.voice.transcriber.iter().for_each(|transcriber| transcriber.stop());
    }
}

fn connect(config: &Config, earlier: Option<&ModelSet>, worker: &[OsString]) -> Arc<ModelSet> {
    let one = |config: &ModelConfig, earlier: Option<&Configured>| {
        let model = match (earlier.filter(|earlier| earlier.config == *config), &config.missing_key) {
            (Some(earlier), _) => earlier.model.clone(),
            (None, Some(missing)) => Err(ConnectError::MissingKey(missing.clone())),
            (None, None) => {
                alice_model::connect(ModelOptions { worker: worker.to_vec(), ..config.options.clone() })
                    .map_err(ConnectError::from)
            }
        };
        Configured { config: config.clone(), model }
    };
    let voice = earlier.map(|set| &set.voice).filter(|voice| voice.config == config.voice).cloned();
    Arc::new(ModelSet {
        voice: voice.unwrap_or_else(|| ConfiguredVoice::new(&config.voice, worker)),
        main: one(&config.model, earlier.map(|set| &set.main)),
        fallback: config.fallback.as_ref().map(|own| one(own, earlier.and_then(|set| set.fallback.as_ref()))),
        outage: Mutex::default(),
    })
}
