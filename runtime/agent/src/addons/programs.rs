//! The programs that a chat has: those in the binary, and the addons that are WASI commands.

use std::sync::Arc;

use alice_sandbox::recording::BundledPrograms;
use alice_sandbox::{Addon, Failure, Invocation, Program, ProgramNames, Sandbox, ToolServices};
use alice_store::Conversation;
use async_trait::async_trait;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{Entry, Registry, Tool};
use crate::config::AddonSource;
use crate::env::Env;
use crate::error::{AgentError, Result};

/// A program inside the binary.
#[derive(Clone, Copy)]
pub struct BundledProgram {
    /// The names that it answers to, with a space between each two.
    pub commands: &'static str,
    /// Compressed with zstd.
    pub bytes: &'static [u8],
    /// The SHA-256 of the bytes, in hex.
    pub digest: &'static str,
}

pub struct Programs {
    env: Arc<Env>,
    registry: Arc<Registry>,
    bundled: BundledSet,
}

impl Programs {
    pub(crate) fn new(
        env: &Arc<Env>,
        registry: &Arc<Registry>,
        sandbox: &Sandbox,
        bundled: &[BundledProgram],
    ) -> Arc<Self> {
        let bundled = BundledSet::new(sandbox, bundled);
        Arc::new(Self { env: env.clone(), registry: registry.clone(), bundled })
    }

    /// Waits for the addons that may be programs to load, and compiles no bundled one.
    pub async fn names(&self, conversation: &Conversation) -> ProgramNames {
        let bundled = self.bundled.names();
        let mut added = Vec::new();
        for entry in self.registry.entries().iter() {
            added.extend(self.as_program(entry, conversation).await.map(|program| program.name));
        }
        ProgramNames { bundled, added }
    }

    async fn as_program(&self, entry: &Arc<Entry>, conversation: &Conversation) -> Option<Tool> {
        let is_file = matches!(entry.config.source, AddonSource::File { .. });
        if !is_file || !self.env.config().allows_addon(conversation, entry.name()) {
            return None;
        }
        let component = self.registry.loaded(entry).await?;
        component.addon.exports.program.then(|| Tool::of_program(entry, component))
    }

    pub(crate) async fn added(&self, conversation: &Conversation, name: &str) -> Result<Tool> {
        self.env.switch.check(Some(name))?;
        self.as_program(&self.registry.require(name)?, conversation)
            .await
            .ok_or_else(|| no_such_program(name))
    }

    pub(crate) async fn bundled(&self, name: &str) -> Result<Arc<Addon>> {
        self.bundled.load(name).await
    }
}

/// The programs inside the binary.
pub struct BundledSet {
    sandbox: Sandbox,
    /// Each is loaded when it is first run, so that an idle daemon pays nothing for it.
    programs: Vec<(BundledProgram, OnceCell<Arc<Addon>>)>,
}

impl BundledSet {
    pub fn new(sandbox: &Sandbox, programs: &[BundledProgram]) -> Self {
        let programs = programs.iter().map(|program| (*program, OnceCell::new())).collect();
        Self { sandbox: sandbox.clone(), programs }
    }

    async fn load(&self, name: &str) -> Result<Arc<Addon>> {
        let found =
            self.programs.iter().find(|(program, _)| program.commands.split(' ').any(|own| own == name));
        let (program, loaded) = found.ok_or_else(|| no_such_program(name))?;
        let loaded =
            loaded.get_or_try_init(|| self.sandbox.load_compressed(program.bytes, program.digest)).await;
        loaded.cloned().map_err(|cause| AgentError::Unavailable(format!("`{name}` did not load: {cause}")))
    }
}

#[async_trait]
impl BundledPrograms for BundledSet {
    fn names(&self) -> Vec<&'static str> {
        self.programs.iter().flat_map(|(program, _)| program.commands.split(' ')).collect()
    }

    async fn program(
        &self,
        name: &str,
        call: Invocation,
        services: Arc<dyn ToolServices>,
    ) -> Result<Program, Failure> {
        Ok(self.load(name).await?.program(call, services, CancellationToken::new()))
    }
}

fn no_such_program(name: &str) -> AgentError {
    AgentError::NotFound(format!("there is no program `{name}`"))
}
