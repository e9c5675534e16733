//! From bytes to an [`Addon`]: check, compile, link, and ask it what it is.

mod adapter;
mod cache;
mod compile;
mod describe;
mod missing;
mod prune;

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use alice_documents::{Capabilities, Manifest, Tool};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use wasmtime::Module;
use wasmtime::component::Linker;
use wasmtime::component::types::ComponentItem;

use self::cache::{Cache, Code};
use self::compile::Compiler;
pub use self::compile::compile_child;
use self::describe::describe;
use crate::authority::Authority;
use crate::engine::Layout;
use crate::error::LoadError;
use crate::instance::{
    ExportedFuncs, Exports, Invocation, Program, Runner, Start, State, ToolServices, linker, preview1,
};
use crate::limits::Limits;
use crate::manifest::{parse_manifest, parse_tools};
use crate::net::RuleError;
use crate::ordinary::{self, Ordinary};
use crate::sections::Sections;

/// Check a file's size against this before reading it.
pub const MAX_COMPONENT_BYTES: usize = 128 << 20;

/// A component that is compiled and ready to be called.
pub struct Addon {
    /// The component's SHA-256, in hex.
    pub digest: String,
    /// Its name, its settings and what it requests.
    pub manifest: Manifest,
    /// Each with its description and the JSON schema of its arguments.
    pub tools: Vec<Tool>,
    /// Text for the model, if it is a skill.
    pub instructions: Option<String>,
    /// What can be called in it.
    pub exports: Exports,
    /// The interfaces that it imports, with their versions.
    pub imports: Vec<String>,
    /// Set for a component that exports nothing of Alice's. Its manifest then has no name and requests nothing.
    pub ordinary: Option<Ordinary>,
    pub(crate) functions: ExportedFuncs,
}

impl Addon {
    /// A call with these grants and the default limits. Add the [`Mount`](crate::Mount)s that the grants name.
    pub fn invocation(&self, grants: &Capabilities) -> Result<Invocation, RuleError> {
        // An ordinary component has no name of its own.
        let name = if self.manifest.name.is_empty() { &self.digest[..8] } else { &self.manifest.name };
        Ok(Invocation::new(
            name,
            Authority::new(name, self.grantable(), grants, Vec::new())?,
            Limits::default(),
        ))
    }

    /// Makes it ready to run as a program. The run stops when `revoked` is cancelled.
    pub fn program(
        &self,
        invocation: Invocation,
        services: Arc<dyn ToolServices>,
        revoked: CancellationToken,
    ) -> Program {
        Program { start: self.functions.start.clone(), invocation, services, revoked }
    }

    /// Whether it takes whichever secrets the operator binds to it. An ordinary component cannot ask for one,
    /// and an addon that runs programs cannot know which they need.
    pub fn takes_any_secret(&self) -> bool {
        self.ordinary.is_some() || !self.manifest.capabilities.programs.is_empty()
    }

    /// Whether it takes whichever settings the operator gives it. An ordinary component cannot declare its own.
    pub fn takes_any_setting(&self) -> bool {
        let is_config =
            |import: &String| import.starts_with("wasi:config/") || import.starts_with("alice:addon/config@");
        self.ordinary.is_some() && self.imports.iter().any(is_config)
    }

    /// Whether the operator may give it variables. An addon with a manifest has settings instead.
    pub fn takes_variables(&self) -> bool {
        self.ordinary.is_some() || self.exports.program
    }

    /// The most that a grant can allow its tools.
    pub fn grantable(&self) -> &Capabilities {
        self.ordinary.as_ref().map_or(&self.manifest.capabilities, |ordinary| &ordinary.grantable)
    }
}

impl fmt::Debug for Addon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.manifest.name, self.manifest.version, self.digest)
    }
}

pub(crate) struct Loader {
    runner: Arc<Runner>,
    linker: Linker<State>,
    cache: Cache,
    compiler: Arc<Compiler>,
}

impl Loader {
    pub(crate) fn new(
        runner: Arc<Runner>,
        cache_dir: &Path,
        compiler: Vec<OsString>,
        layout: Layout,
    ) -> Result<Self, LoadError> {
        Ok(Self {
            linker: linker(&runner.engine).map_err(|cause| LoadError::Engine(format!("{cause:#}")))?,
            cache: Cache::open(cache_dir, &runner.engine)?,
            compiler: Arc::new(Compiler::new(compiler, layout)),
            runner,
        })
    }

    pub(crate) fn with_cache(&self, cache_dir: &Path) -> Result<Self, LoadError> {
        let (runner, linker, compiler) = (self.runner.clone(), self.linker.clone(), self.compiler.clone());
        Ok(Self { cache: Cache::open(cache_dir, &runner.engine)?, runner, linker, compiler })
    }

    /// Returns the compiled code from the cache, compiling it first if need be.
    async fn code(&self, bytes: &[u8], digest: &str) -> Result<Code, LoadError> {
        if let Some(code) = self.cache.code(digest).await? {
            return Ok(code);
        }
        let _lock = self.cache.lock(digest).await?;
        if let Some(code) = self.cache.code(digest).await? {
            return Ok(code);
        }
        let (_hold, draft) = self.cache.draft()?;
        self.compiler.compile(bytes, draft.path()).await?;
        self.cache.keep_code(digest, draft).await?;
        let code = self.cache.code(digest).await?;
        code.ok_or_else(|| LoadError::Compiler("what it wrote cannot be read back".to_owned()))
    }

    pub(crate) async fn load(
        &self,
        bytes: Cow<'static, [u8]>,
        pin: Option<&str>,
    ) -> Result<Arc<Addon>, LoadError> {
        if bytes.len() > MAX_COMPONENT_BYTES {
            return Err(LoadError::TooLarge { size: bytes.len(), limit: MAX_COMPONENT_BYTES });
        }
        let (digest, bytes) = blocking(move || (hex::encode(Sha256::digest(&bytes)), bytes)).await?;
        if let Some(pinned) = pin.filter(|pinned| !pinned.eq_ignore_ascii_case(&digest)) {
            return Err(LoadError::WrongDigest { pinned: pinned.to_owned(), actual: digest });
        }
        // This refuses what is no component before a compiler is started.
        let sections = Sections::read(&bytes)?;
        let code = self.code(&bytes, &digest).await.map_err(|error| missing::from_compiler(error, &bytes))?;
        self.link(code, &sections, digest).await
    }

    pub(crate) async fn load_embedded(
        &self,
        bytes: &'static [u8],
        digest: &str,
    ) -> Result<Arc<Addon>, LoadError> {
        match self.cache.code(digest).await? {
            Some(code) => self.link(code, &Sections::default(), digest.to_owned()).await,
            None => self.load(bytes.into(), Some(digest)).await,
        }
    }

    pub(crate) async fn load_compressed(
        &self,
        bytes: &'static [u8],
        digest: &str,
    ) -> Result<Arc<Addon>, LoadError> {
        let code = match self.cache.code(digest).await? {
            Some(code) => code,
            None => self.code(&blocking(move || decompress(bytes)).await??, digest).await?,
        };
        self.link(code, &Sections::default(), digest.to_owned()).await
    }

    async fn link(
        &self,
        code: Code,
        sections: &Sections<'_>,
        digest: String,
    ) -> Result<Arc<Addon>, LoadError> {
        let component = match code {
            Code::Component(component) => component,
            Code::Module(module) => return self.link_module(&module, digest).map(Arc::new),
        };
        let instance_pre =
            self.linker.instantiate_pre(&component).map_err(|cause| missing::from_linker(&cause))?;
        let functions = ExportedFuncs::bind(Some(&instance_pre))?;
        let (world, engine) = (component.component_type(), &self.runner.engine);
        let is_interface = |item: &ComponentItem| !matches!(item, ComponentItem::Type(_));
        let imports: Vec<String> = world
            .imports(engine)
            .filter(|(_, import)| is_interface(&import.ty))
            .map(|(name, _)| name.into())
            .collect();
        let is_addon = world.exports(engine).any(|(name, _)| name.starts_with("alice:addon/"));
        let program = functions.exports().program;
        if !is_addon || program && !functions.describe.exists() {
            let (manifest, tools, ordinary) = ordinary::survey(&instance_pre, sections, &imports, program)?;
            let (exports, ordinary) =
                (Exports { tools: !tools.is_empty(), program, ..Exports::default() }, Some(ordinary));
            let addon =
                Addon { digest, manifest, tools, instructions: None, exports, imports, ordinary, functions };
            return Ok(Arc::new(addon));
        }
        let description = describe(&self.runner, &self.cache, &functions, &digest).await?;
        Ok(Arc::new(Addon {
            manifest: parse_manifest(&description.manifest)?,
            tools: parse_tools(description.tools.as_deref().unwrap_or("[]"))?,
            instructions: description.instructions,
            exports: functions.exports(),
            digest,
            imports,
            ordinary: None,
            functions,
        }))
    }

    fn link_module(&self, module: &Module, digest: String) -> Result<Addon, LoadError> {
        let linker =
            preview1::linker(&self.runner.engine).map_err(|cause| LoadError::Engine(format!("{cause:#}")))?;
        let start =
            Start::Module(linker.instantiate_pre(module).map_err(|cause| missing::from_linker(&cause))?);
        let functions = ExportedFuncs { start, ..ExportedFuncs::bind(None)? };
        Ok(Addon {
            digest,
            manifest: Manifest::new("", "0.0.0", "A WASI command."),
            tools: Vec::new(),
            instructions: None,
            exports: functions.exports(),
            imports: vec![preview1::MODULE.to_owned()],
            ordinary: Some(Ordinary::of_module()),
            functions,
        })
    }
}

fn decompress(bytes: &[u8]) -> Result<Vec<u8>, LoadError> {
    let mut plain = Vec::new();
    let decoder = ruzstd::decoding::StreamingDecoder::new(bytes).map_err(std::io::Error::other);
    let read = decoder.and_then(|mut decoder| decoder.read_to_end(&mut plain));
    read.map(|_| plain).map_err(|cause| LoadError::Invalid(cause.to_string()))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, LoadError> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| LoadError::Engine(cause.to_string()))
}
