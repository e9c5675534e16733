//! The embedding model for search, which runs in a child process of its own.

use std::time::Duration;

use super::{
    catalog::{GRANITE, Release},
    child::Child,
    install::Installer,
    protocol::{Order, Report},
};
use crate::{EmbedError, ModelOptions, ModelStatus, embedding::Embedded};

const IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub struct Granite {
    installer: Installer,
    child: Child,
}

impl Granite {
    pub(crate) const RELEASE: &Release = &GRANITE;

    pub(crate) fn new(options: ModelOptions) -> Result<Self, EmbedError> {
        if let Some(name) = options.name.as_deref().filter(|name| *name != GRANITE.name) {
            let own = GRANITE.name;
            return Err(EmbedError::Failed(format!("`name` is \"{name}\", but the embedded model is {own}")));
        }
        // candle's own threads spin while they wait for each other, which on a busy machine takes half the time.
        // Matrices are still multiplied on every core.
        let child = Child::with_idle_timeout(&options, IDLE_TIMEOUT).with_env("CANDLE_NUM_THREADS", "1");
        Ok(Self { installer: Installer::new(&GRANITE, options)?, child })
    }

    pub(crate) fn status(&self) -> ModelStatus {
        self.installer.status()
    }

    pub(crate) async fn install(&self) -> Result<(), EmbedError> {
        Ok(self.installer.ensure(&|_| {}).await.map(drop)?)
    }

    pub(crate) async fn embed_some(&self, texts: &[&str]) -> Result<Embedded, EmbedError> {
        let failed = |cause: &str| EmbedError::Failed(cause.into());
        let model = self.installer.installed().ok_or_else(|| failed("it is not downloaded"))?;
        let order = Order::Embed { model, texts: texts.iter().map(|text| (*text).to_owned()).collect() };
        let mut vectors = None;
        let keep = |report| {
            if let Report::Embedded(embedded) = report {
                vectors = Some(embedded);
            }
            true
        };
        self.child.run(order, keep).await?;
        vectors.ok_or_else(|| failed("its process gave no vectors"))
    }

    pub(crate) fn stop(&self) {
        self.child.stop();
        self.installer.stop();
    }
}
