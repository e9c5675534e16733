//! Has recordings decoded and transcribed in a child process.
//!
//! Each order gets a process of its own, so a bad file or a stop harms no other, and no memory stays in use.

use std::{path::PathBuf, time::Duration};

use super::{
    catalog::WHISPERS,
    child::Child,
    install::Installer,
    protocol::{Order, Report},
    room::size,
};
use crate::{ModelOptions, Progress, Recording, TranscribeError};

pub struct Whisper {
    installer: Installer,
    download_bytes: u64,
}

impl Whisper {
    pub fn new(options: &ModelOptions) -> Result<Self, TranscribeError> {
        let name = options.name.as_deref().unwrap_or(WHISPERS[0].name);
        let release = WHISPERS.iter().find(|release| release.name == name).ok_or_else(|| {
            let names = WHISPERS.each_ref().map(|release| release.name).join(", ");
            let problem = format!("is \"{name}\", but the embedded models are {names}");
            TranscribeError::Config { key: "name".into(), problem }
        })?;
        Ok(Self {
            installer: Installer::new(release, options.clone())?,
            download_bytes: release.download_bytes(),
        })
    }

    pub fn pending_download(&self) -> Option<String> {
        self.installer.installed().is_none().then(|| size(self.download_bytes))
    }

    pub async fn folder(
        &self,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<PathBuf, TranscribeError> {
        self.installer.ensure(progress).await.map_err(|error| TranscribeError::Download(error.cause()))
    }

    pub async fn transcribe(
        &self,
        options: &ModelOptions,
        recording: &Recording<'_>,
        language: Option<&str>,
    ) -> Result<String, TranscribeError> {
        let order = Order::Transcribe {
            model: self.folder(&|_| {}).await?,
            file: recording.path.into(),
            max_length: recording.max_length,
            language: language.map(Into::into),
        };
        let mut words = String::new();
        let keep = |report| {
            if let Report::Text(text) = report {
                words = text;
            }
            true
        };
        Child::new(options).run(order, keep).await?;
        Ok(words)
    }

    pub fn stop(&self) {
        self.installer.stop();
    }
}

pub async fn inspect(options: &ModelOptions, recording: &Recording<'_>) -> Result<Duration, TranscribeError> {
    let order = Order::Inspect { file: recording.path.into(), max_length: recording.max_length };
    let (mut has_begun, mut verdict) = (false, None);
    let keep = |report| {
        has_begun = true;
        if let Report::Inspected(found) = report {
            verdict = Some(found);
        }
        true
    };
    match Child::new(options).run(order, keep).await {
        Err(error) if !has_begun => Err(error.into()),
        // The decoder crashed, hung or ran out of memory.
        _ => verdict.unwrap_or_else(|| Err(TranscribeError::Unreadable("it is damaged".into()))),
    }
}
