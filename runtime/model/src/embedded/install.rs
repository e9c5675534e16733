//! Downloads and prepares a release once, in a task that outlives the turn that asked.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::{
    catalog::{HUB, Purpose, Release},
    child::Child,
    download::{self, DownloadError},
    protocol::Order,
    room::{self, size},
    unusable,
};
use crate::{ModelError, ModelOptions, ModelStatus, Progress, Provider, http};

const POLL: Duration = Duration::from_millis(250);

type Outcome = watch::Receiver<Option<Result<(), ModelError>>>;

pub struct Installer {
    plan: Arc<Plan>,
    attempt: Mutex<Option<(Outcome, AbortOnDropHandle<()>)>>,
}

struct Plan {
    release: &'static Release,
    options: ModelOptions,
    hub: Url,
    /// `HF_HUB_OFFLINE` forbids the hub, and no mirror is named.
    is_offline: bool,
    /// Holds the downloads until they are prepared.
    folder: PathBuf,
    /// The GGUF file or the folder that exists once the model is ready.
    target: PathBuf,
}

impl Installer {
    pub fn new(release: &'static Release, options: ModelOptions) -> Result<Self, ModelError> {
        // For a hosted model, `base_url` is the provider's address.
        let mirror = options.base_url.clone().filter(|_| options.provider == Provider::Embedded);
        let mirror = mirror.or_else(|| variable("HF_ENDPOINT"));
        let is_true = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        let is_offline = mirror.is_none() && variable("HF_HUB_OFFLINE").is_some_and(is_true);
        let hub = http::parse_base_url(mirror.as_deref().unwrap_or(HUB))?;
        let stem = format!("{}-{}", release.name, &release.revision[..8]);
        let extension = release.purpose.extension();
        let target = options.models_dir.join(format!("{stem}.{extension}"));
        let folder = options.models_dir.join(stem);
        Ok(Self {
            plan: Arc::new(Plan { release, options, hub, is_offline, folder, target }),
            attempt: Mutex::default(),
        })
    }

    pub fn status(&self) -> ModelStatus {
        if self.plan.target.exists() {
            return ModelStatus::Ready;
        }
        let (done, total) = (self.plan.bytes_present(), self.plan.release.download_bytes());
        match self.attempt.lock().as_ref().map(|(outcome, _)| outcome.borrow().clone()) {
            Some(None) if done < total => ModelStatus::Downloading { done, total },
            Some(None) => ModelStatus::Preparing,
            Some(Some(Err(error))) if self.plan.is_starter() => {
                ModelStatus::Failed { cause: error.to_string() }
            }
            Some(Some(Err(error))) => ModelStatus::Failed { cause: error.cause() },
            Some(Some(Ok(()))) | None => ModelStatus::NotDownloaded { bytes: total },
        }
    }

    /// The model's path, if it is ready.
    pub fn installed(&self) -> Option<PathBuf> {
        self.plan.target.exists().then(|| self.plan.target.clone())
    }

    pub fn stop(&self) {
        self.attempt.lock().take();
    }

    /// The model's path, once it is there.
    pub async fn ensure(&self, progress: &(dyn Fn(Progress) + Send + Sync)) -> Result<PathBuf, ModelError> {
        if let Some(path) = self.installed() {
            return Ok(path);
        }
        let (release, title) = (self.plan.release, self.plan.title());
        let instead = self.plan.for_starter(
            " To use your own key instead, set `provider`, `name` and `api_key` under [model] in alice.toml.",
        );
        progress(Progress::Status(format!(
            "The {title}, {}, is a one-time download of {} into {}.{instead}",
            release.name,
            size(release.download_bytes()),
            self.plan.options.models_dir.display(),
        )));
        let mut outcome = self.join_or_start();
        let mut said = None;
        loop {
            if let Ok(ended) = tokio::time::timeout(POLL, outcome.wait_for(Option::is_some)).await {
                let result = ended.ok().and_then(|result| result.clone()).unwrap_or(Err(ModelError::Stopped));
                return result.map(|()| self.plan.target.clone());
            }
            let line = match self.status() {
                ModelStatus::Downloading { done, total } => {
                    format!("Downloading the {title}: {}% of {}", done * 20 / total * 5, size(total))
                }
                ModelStatus::Preparing => {
                    format!("Checking and preparing the {title}, which can take a minute or two")
                }
                _ => continue,
            };
            if said.replace(line.clone()).as_ref() != Some(&line) {
                progress(Progress::Status(line));
            }
        }
    }

    fn join_or_start(&self) -> Outcome {
        let mut attempt = self.attempt.lock();
        if let Some((outcome, task)) = &*attempt
            && outcome.borrow().is_none()
            && !task.is_finished()
        {
            return outcome.clone();
        }
        let (report, outcome) = watch::channel(None);
        let plan = self.plan.clone();
        let task = tokio::spawn(async move { drop(report.send_replace(Some(plan.install().await))) });
        *attempt = Some((outcome.clone(), AbortOnDropHandle::new(task)));
        outcome
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Plan {
    fn title(&self) -> &'static str {
        self.release.purpose.title()
    }

    fn is_starter(&self) -> bool {
        self.release.purpose == Purpose::Language
    }

    /// Advice that fits only the starter model.
    fn for_starter(&self, advice: &'static str) -> &'static str {
        if self.is_starter() { advice } else { "" }
    }

    fn download_failed(&self, error: DownloadError) -> ModelError {
        let advice = self.for_starter(match error {
            DownloadError::Interrupted(_) => ". The next message resumes it",
            DownloadError::Refused(_) => ". Set `base_url` to a mirror, or `file` to a local GGUF",
            DownloadError::Corrupt(_) => ". The next message downloads it again",
            DownloadError::Disk(_) => "",
        });
        unusable(format!("{error}{advice}"))
    }

    /// Read from the disk, so that it also follows a download by another process.
    fn bytes_present(&self) -> u64 {
        self.release.files.iter().map(|file| download::bytes_present(&self.folder, file)).sum()
    }

    async fn install(&self) -> Result<(), ModelError> {
        let Self { release, options, hub, is_offline, folder, target } = self;
        if *is_offline {
            return Err(unusable("it is not downloaded, because HF_HUB_OFFLINE is set"));
        }
        let disk = |error| unusable(format!("{} is not writable ({error})", options.models_dir.display()));
        let _lock = self.lock().await.map_err(disk)?;
        if target.exists() {
            return Ok(());
        }
        fs::create_dir_all(folder).map_err(disk)?;
        // The quantised file is at most about half the download, and the running model a little more than all of it.
        let total = release.download_bytes();
        let remedy = "Make room".to_owned()
            + self.for_starter(", or set `name` to a smaller model such as smollm2-360m");
        room::check(folder, total - self.bytes_present() + total * 6 / 10, total * 5 / 4, &remedy)?;

        tracing::info!(
            "downloading the {} ({}){}",
            self.title(),
            size(total),
            self.for_starter(", which the first answer waits for")
        );
        let client =
            http::client(hub, options.timeout).build().map_err(|error| unusable(http::root_cause(&error)))?;
        let hub = hub.as_str().trim_end_matches('/');
        for file in release.files {
            let url = format!("{hub}/{}/resolve/{}/{}", release.repository, release.revision, file.name);
            download::fetch(&client, &url, folder, file, options.retries)
                .await
                .map_err(|error| self.download_failed(error))?;
        }
        if !self.is_starter() {
            return fs::rename(folder, target).map_err(disk);
        }
        let order = Order::Quantise { folder: folder.clone(), target: target.clone() };
        Child::new(options).run(order, |_| true).await?;
        tokio::fs::remove_dir_all(folder).await.map_err(disk)
    }

    /// Several homes may share the folder.
    async fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.options.models_dir)?;
        let file = File::create(self.target.with_extension("lock"))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}
