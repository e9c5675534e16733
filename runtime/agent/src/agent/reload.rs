//! Follows edits to the config. A bad edit leaves the last good config running.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::addons::Registry;
use crate::channels::Notifier;
use crate::config::{AddonConfig, Config, ConfigError};
use crate::env::{Env, LogEvent};
use crate::home::Home;
use crate::models::Models;
use crate::search::Search;
use crate::supervisor::Supervisor;
use crate::text::fenced;

/// A file's inode, length and change time.
type Stamp = Option<(u64, u64, i64, i64)>;
/// The stamps of the config's files, and those of its secrets.
type Fingerprint = ([Stamp; 4], Vec<Stamp>);

fn stamp(path: impl AsRef<Path>) -> Stamp {
    std::fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

fn stamp_config(home: &Home) -> [Stamp; 4] {
    [home.config_file(), home.connectors_file(), home.soul_file(), home.skills()].map(stamp)
}

/// The stamps of the stored secrets, and of the files elsewhere that `config` reads one from.
fn stamp_secrets(config: &Config) -> Vec<Stamp> {
    let stored = std::fs::read_dir(config.home.secrets()).into_iter().flatten().flatten();
    let keys = config.models().filter_map(|model| model.key_file.clone());
    let secrets =
        config.addons.iter().flat_map(|addon| &addon.secrets).filter_map(|secret| secret.file.clone());
    stored.map(|entry| entry.path()).chain(keys).chain(secrets).map(stamp).collect()
}

pub(super) struct Watcher {
    loaded: Fingerprint,
    /// An editor may be halfway through saving, so a change counts only when it is seen twice.
    last_seen: Fingerprint,
    problem: Option<ConfigError>,
}

impl Watcher {
    /// Loads the config, and watches for edits from just before that.
    pub fn load(home: &Home) -> Result<(Self, Config), ConfigError> {
        let before = stamp_config(home);
        let config = Config::load(home)?;
        let loaded = (before, stamp_secrets(&config));
        Ok((Self { last_seen: loaded.clone(), loaded, problem: None }, config))
    }
}

pub struct Reloader {
    pub(super) env: Arc<Env>,
    pub(super) models: Arc<Models>,
    pub(super) search: Arc<Search>,
    pub(super) notifier: Arc<Notifier>,
    pub(super) registry: Arc<Registry>,
    pub(super) supervisor: Arc<Supervisor>,
    pub(super) watcher: Mutex<Watcher>,
}

impl Reloader {
    /// Why the last edit was not applied.
    pub(super) fn problem(&self) -> Option<ConfigError> {
        self.watcher.lock().problem.clone()
    }

    fn fingerprint(&self) -> Fingerprint {
        (stamp_config(&self.env.home), stamp_secrets(&self.env.config()))
    }

    pub(super) fn reload_if_edited(&self) {
        let (now, mut watcher) = (self.fingerprint(), self.watcher.lock());
        if std::mem::replace(&mut watcher.last_seen, now.clone()) == now {
            self.load(&mut watcher, now);
        }
    }

    /// Takes up any edit at once, for a caller who knows that it is complete.
    pub fn reload(&self) -> Result<(), ConfigError> {
        let (now, mut watcher) = (self.fingerprint(), self.watcher.lock());
        self.load(&mut watcher, now);
        watcher.problem.clone().map_or(Ok(()), Err)
    }

    fn load(&self, watcher: &mut Watcher, now: Fingerprint) {
        if watcher.loaded == now {
            return;
        }
        watcher.loaded = now;
        let old = self.env.config();
        match Config::load(&self.env.home).and_then(|config| self.check(&old, &config).map(|()| config)) {
            Ok(config) => {
                watcher.problem = None;
                if (config.port, config.gateway.bind, config.gateway.max_connections, &config.sandbox)
                    != (old.port, old.gateway.bind, old.gateway.max_connections, &old.sandbox)
                {
                    tracing::warn!(
                        "the port, gateway.bind, gateway.max_connections and [sandbox] change at the next start"
                    );
                }
                // The scrubber must know a new key before a model can use it.
                self.env.set_config(config);
                self.models.reload(&self.env.config());
                self.search.reload();
                self.env.log(LogEvent::ConfigLoaded {});
                self.supervisor.reconcile();
            }
            Err(problem) if watcher.problem.as_ref() == Some(&problem) => {}
            Err(problem) => {
                let cause = self.env.scrub(&problem.to_string());
                tracing::error!("the edit was not applied: {cause}");
                let shown = fenced("", &cause);
                self.env.log(LogEvent::ConfigRejected { cause });
                self.notifier.warn(format!(
                    "Your edit to the config was not applied. Mend it before my next start.\n\n{shown}"
                ));
                watcher.problem = Some(problem);
            }
        }
    }

    /// Refuses a change of identity, and a slip in a setting that would take down an addon that works.
    fn check(&self, old: &Config, config: &Config) -> Result<(), ConfigError> {
        if config.identity.id != old.identity.id {
            let message = format!("identity.id cannot change: data/ belongs to \"{}\"", old.identity.id);
            return Err(ConfigError { file: self.env.home.config_file(), line: None, message });
        }
        for entry in self.registry.entries().iter() {
            let is_same = |addon: &&AddonConfig| {
                addon.enabled && addon.name == entry.name() && addon.source == entry.config.source
            };
            if let (Some(addon), Some(running)) = (config.addons.iter().find(is_same), entry.component()) {
                config.check_settings(addon, &running.addon)?;
            }
        }
        Ok(())
    }
}
