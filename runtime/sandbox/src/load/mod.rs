//! From bytes to an [`Addon`]: check, compile, link, and ask it what it is.

mod cache;
mod compile;
mod describe;
mod exports;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use self::cache::Cache;
use self::compile::Compiler;
pub use self::compile::compile_child;
use self::exports::Entries;
pub(crate) use self::exports::Entry;
pub use self::exports::Exports;
use crate::engine::Layout;
use crate::error::shorten;
use crate::state::State;
use crate::{Limits, LoadError, Manifest, Sandbox, SandboxOptions, ToolSpec, imports};

/// Check a file's size against this before reading it.
pub const MAX_COMPONENT_BYTES: usize = 128 << 20;

pub struct Addon {
    /// The component's SHA-256, in hex.
    pub digest: String,
    pub manifest: Manifest,
    pub tools: Vec<ToolSpec>,
    pub instructions: Option<String>,
    pub exports: Exports,
    /// The interfaces that it imports, with their versions.
    pub imports: Vec<String>,
    pub(crate) entries: Entries,
}

impl fmt::Debug for Addon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.manifest.name, self.manifest.version, self.digest)
    }
}

pub(crate) struct Loader {
    linker: Linker<State>,
    cache: Cache,
    compiler: Compiler,
    /// What an addon may have while it describes itself.
    memory: u64,
}

impl Loader {
    pub(crate) fn new(engine: &Engine, layout: Layout, options: SandboxOptions) -> Result<Self, LoadError> {
        Ok(Self {
            linker: imports::linker(engine).map_err(|cause| LoadError::Engine(format!("{cause:#}")))?,
            cache: Cache::open(&options.cache_dir, engine)?,
            compiler: Compiler::new(options.compiler, layout),
            memory: options.max_memory.max(Limits::default().memory),
        })
    }

    async fn component(&self, bytes: &[u8], digest: &str) -> Result<Component, LoadError> {
        if let Some(component) = self.cache.component(digest).await? {
            return Ok(component);
        }
        let _lock = self.cache.lock(digest).await?;
        if let Some(component) = self.cache.component(digest).await? {
            return Ok(component);
        }
        let draft = self.cache.draft()?;
        self.compiler.compile(bytes, draft.path()).await?;
        self.cache.keep_component(digest, draft).await?;
        let component = self.cache.component(digest).await?;
        component.ok_or_else(|| LoadError::Compiler("what it wrote cannot be read back".to_owned()))
    }
}

impl Sandbox {
    /// `pin` is a SHA-256 in hex, and other bytes are refused. Dropping the future stops the compiler.
    pub async fn load(&self, bytes: Cow<'static, [u8]>, pin: Option<&str>) -> Result<Arc<Addon>, LoadError> {
        if bytes.len() > MAX_COMPONENT_BYTES {
            return Err(LoadError::TooLarge { size: bytes.len(), limit: MAX_COMPONENT_BYTES });
        }
        let (digest, bytes) = blocking(move || (hex::encode(Sha256::digest(&bytes)), bytes)).await?;
        if let Some(pinned) = pin.filter(|pinned| !pinned.eq_ignore_ascii_case(&digest)) {
            return Err(LoadError::WrongDigest { pinned: pinned.to_owned(), actual: digest });
        }
        match &*bytes {
            [0, b'a', b's', b'm', _, _, 0, 0, ..] => return Err(LoadError::CoreModule),
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(LoadError::NotWasm),
        }

        let loader = &self.0.loader;
        let component = loader.component(&bytes, &digest).await?;
        let program = loader.linker.instantiate_pre(&component);
        let program =
            program.map_err(|cause| LoadError::MissingImport(shorten(&format!("{cause:#}"), 500)))?;
        let entries = Entries::bind(&program)?;
        let description = self.describe(&entries, &digest).await?;
        let imports =
            component.component_type().imports(&self.0.engine).map(|(name, _)| name.into()).collect();
        Ok(Arc::new(Addon {
            manifest: Manifest::parse(&description.manifest)?,
            tools: ToolSpec::parse_all(description.tools.as_deref().unwrap_or("[]"))?,
            instructions: description.instructions,
            exports: entries.exports(),
            digest,
            imports,
            entries,
        }))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, LoadError> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| LoadError::Engine(cause.to_string()))
}
