//! Turns texts into vectors of their meaning, on this machine or at a provider.

use crate::{
    EmbedError, ModelOptions, ModelStatus, Provider, embedded::Granite, embedding::Embedded,
    hosted::Embeddings,
};

pub enum Embedder {
    Local(Box<Granite>),
    Hosted(Box<Embeddings>),
}

impl Embedder {
    /// `None` for the provider `none`. It touches no network and starts no download.
    pub fn new(options: ModelOptions) -> Result<Option<Self>, EmbedError> {
        Ok(match options.provider {
            Provider::None => None,
            Provider::Embedded => Some(Self::Local(Granite::new(options)?.into())),
            Provider::Openai => Some(Self::Hosted(Embeddings::new(&options)?.into())),
            Provider::Anthropic => return Err(EmbedError::Failed("Anthropic has no embedding model".into())),
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Local(_) => Granite::RELEASE.name,
            Self::Hosted(server) => &server.name,
        }
    }

    /// Vectors can be compared only if their models have the same id.
    pub fn id(&self) -> String {
        match self {
            Self::Local(_) => format!("{}@{}", self.name(), Granite::RELEASE.revision),
            Self::Hosted(server) => format!("{}@{}", self.name(), server.host()),
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local(_))
    }

    pub fn status(&self) -> ModelStatus {
        match self {
            Self::Local(model) => model.status(),
            Self::Hosted(_) => ModelStatus::Ready,
        }
    }

    /// Downloads the model, unless it is ready.
    pub async fn install(&self) -> Result<(), EmbedError> {
        match self {
            Self::Local(model) => model.install().await,
            Self::Hosted(_) => Ok(()),
        }
    }

    /// Embeds as many of the texts as one short step takes, and at least one. So a query never waits for long.
    pub async fn embed_some(&self, texts: &[&str]) -> Result<Embedded, EmbedError> {
        match self {
            Self::Local(model) => model.embed_some(texts).await,
            Self::Hosted(server) => server.embed_some(texts).await,
        }
    }

    /// For the kill switch. It ends the download and the child process.
    pub fn stop(&self) {
        if let Self::Local(model) = self {
            model.stop();
        }
    }
}
