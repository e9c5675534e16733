//! A component that has been compiled and asked what it is, away from the home and with no grants.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use alice_agent::config::{Config, Grant, SandboxConfig};
use alice_agent::{Home, vet};
use alice_sandbox::{Addon, Sandbox, SandboxOptions, Slots, temporary};
use anyhow::{Result, anyhow};
use tempfile::TempDir;
use wasmparser::{Parser, Payload};

use super::pin::Pin;
use super::source::{self, Component};
use crate::process::own_executable;

/// Above this, compiling takes long enough to be mentioned.
const SLOW_COMPILE_BYTES: usize = 4 << 20;

pub struct Candidate {
    pub component: Component,
    pub addon: Arc<Addon>,
    /// The one that can run it.
    pub sandbox: Sandbox,
    /// The names of the interfaces and functions that it exports.
    pub exports: Vec<String>,
    /// Holds its compiled code until it is installed, so that a refusal leaves nothing in the home.
    /// The file is the lock that keeps that folder from being cleared.
    compiled: Option<(TempDir, File)>,
}

/// A sandbox for one call at a time, which compiles components as the home's own does.
fn sandbox(config: &SandboxConfig, cache: &Path) -> Result<Sandbox> {
    Ok(Sandbox::new(SandboxOptions {
        cache_dir: cache.to_owned(),
        compiler: vec![own_executable()?.into(), "compile".into()],
        slots: Slots { connectors: 1, running: 1, waiting: 1, ..Slots::default() },
        max_memory: config.max_memory.0,
    })?)
}

/// Such a sandbox on the home's own cache, which it makes if need be.
pub fn home_sandbox(config: &Config) -> Result<Sandbox> {
    sandbox(&config.sandbox, &config.sandbox.cache_dir)
}

/// An installed addon's component, unless it is broken.
pub async fn load_pinned(home: &Home, sandbox: &Sandbox, name: &str, pin: &Pin) -> Option<Arc<Addon>> {
    sandbox.load(source::pinned(home, name, pin).ok()?.bytes, None).await.ok()
}

impl Candidate {
    pub async fn examine(component: Component, home: Option<&Home>) -> Result<Self> {
        let config = home.and_then(|home| Config::load(home).ok()).map(|config| config.sandbox);
        let unusable = |error: io::Error| anyhow!("there is no temporary folder: {error}");
        let scratch = temporary::builder().tempdir().map_err(unusable)?;
        let hold = temporary::hold(scratch.path()).map_err(unusable)?;
        if component.bytes.len() > SLOW_COMPILE_BYTES {
            tell!("Compiling {} MiB...", component.bytes.len() >> 20);
        }
        let sandbox = sandbox(&config.unwrap_or_default(), scratch.path())?;
        Ok(Self { compiled: Some((scratch, hold)), ..Self::load(component, &sandbox).await? })
    }

    /// Examines a component in this sandbox, whose cache may already have its compiled code.
    pub async fn load(component: Component, sandbox: &Sandbox) -> Result<Self> {
        let examined = async {
            let addon = sandbox.load(component.bytes.clone(), None).await?;
            vet::addon(&addon)?;
            anyhow::Ok((addon, exports(&component.bytes)?))
        };
        let (addon, exports) =
            examined.await.map_err(|error| anyhow!("{} is refused: {error}", component.label))?;
        Ok(Self { component, addon, sandbox: sandbox.clone(), exports, compiled: None })
    }

    /// Whether it knows nothing of Alice, so that its manifest is not its own.
    pub fn is_ordinary(&self) -> bool {
        self.addon.ordinary.is_some()
    }

    /// Its own name or, for an ordinary component, that of its file or repository.
    pub fn name(&self) -> String {
        if !self.is_ordinary() {
            return self.addon.manifest.name.clone();
        }
        let source = self.component.origin.as_ref().unwrap_or(&self.component.label);
        let stem = source.rsplit('/').next().and_then(|last| last.split(['.', ':', '@']).next());
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
        stem.unwrap_or_default().chars().take(40).map(plain).collect()
    }

    /// Copies its compiled code to the home's cache. If that fails, the daemon only has to compile it again.
    pub fn keep_compiled(&self, cache: &Path) {
        if let Some(Err(error)) = self.compiled.as_ref().map(|(scratch, _)| copy_new(scratch.path(), cache)) {
            tracing::warn!("the compiled code was not kept: {error}");
        }
    }
}

/// All that it asks for, for its tools and for its connector. It cannot ask for trust.
pub fn requests(addon: &Addon) -> Vec<Grant> {
    let of_connector =
        addon.manifest.connector.as_ref().and_then(|connector| connector.capabilities.as_ref());
    let mut requests = Vec::new();
    for grant in [&addon.manifest.capabilities].into_iter().chain(of_connector).flat_map(Grant::list) {
        let grant = grant.without_trust();
        if !requests.contains(&grant) {
            requests.push(grant);
        }
    }
    requests
}

fn exports(component: &[u8]) -> Result<Vec<String>> {
    let (mut names, mut depth) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    names.push(export?.name.name.to_owned());
                }
            }
            _ => {}
        }
    }
    Ok(names)
}

/// Copies the files that `to` lacks. Each appears whole, and only for this user.
fn copy_new(from: &Path, to: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(to)?;
    let _hold = temporary::hold(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_new(&entry.path(), &target)?;
        } else if !target.exists() {
            let mut draft = temporary::builder().tempfile_in(to)?;
            io::copy(&mut File::open(entry.path())?, draft.as_file_mut())?;
            draft.persist(target)?;
        }
    }
    Ok(())
}
