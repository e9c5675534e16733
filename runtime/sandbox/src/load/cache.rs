//! Compiled code and descriptions, by digest, in a private folder for each kind of engine.
//!
//! An entry ends with a checksum of its name and content, and appears by a rename. So a damaged one
//! counts as missing, and processes can share the folder.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

use super::blocking;
use super::describe::Description;
use super::prune::prune;
use crate::error::LoadError;
use crate::temporary;

const CHECKSUM_BYTES: usize = 32;

/// What the compiler made.
pub(super) enum Code {
    Component(Component),
    /// A plain preview 1 command.
    Module(Module),
}

#[derive(Clone)]
pub(super) struct Cache {
    folder: PathBuf,
    engine: Engine,
}

impl Cache {
    pub(super) fn open(root: &Path, engine: &Engine) -> Result<Self, LoadError> {
        let mut kind = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut kind);
        let cache = Self { folder: root.join(format!("{:016x}", kind.finish())), engine: engine.clone() };
        cache.make_folder()?;
        temporary::clear(&cache.folder, temporary::is_ours);
        Ok(cache)
    }

    /// Runs before each write too, since the cache may be deleted at any time.
    fn make_folder(&self) -> Result<(), LoadError> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        if is_private(&made.and_then(|()| fs::metadata(&self.folder)).map_err(self.error())?) {
            return Ok(());
        }
        let cause = "another user could write to it, and it holds code that Alice runs; delete it";
        Err(self.error()(io::Error::other(cause)))
    }

    fn error(&self) -> impl Fn(io::Error) -> LoadError {
        |cause| LoadError::Cache { path: self.folder.clone(), cause }
    }

    /// Held while compiling, so that each component is compiled once however many want it.
    pub(super) async fn lock(&self, digest: &str) -> Result<File, LoadError> {
        self.make_folder()?;
        let file = File::create(self.folder.join(format!("{digest}.lock"))).map_err(self.error())?;
        // An error means a file system without locks, where the only loss is compiling twice.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        Ok(file)
    }

    /// A file to write an entry in, and the hold on the folder that must outlast it.
    pub(super) fn draft(&self) -> Result<(File, NamedTempFile), LoadError> {
        self.make_folder()?;
        let hold = temporary::hold(&self.folder).map_err(self.error())?;
        Ok((hold, temporary::builder().tempfile_in(&self.folder).map_err(self.error())?))
    }

    pub(super) async fn code(&self, digest: &str) -> Result<Option<Code>, LoadError> {
        let (cache, name) = (self.clone(), format!("{digest}.code"));
        let code = blocking(move || {
            cache.intact(&name)?;
            cache.note_use(&name);
            let file = cache.folder.join(name);
            let kind = Engine::detect_precompiled_file(&file).ok()??;
            #[allow(unsafe_code)]
            // SAFETY: only this user can write the file, its checksum shows that it is what our compiler
            // wrote, and entries are replaced by a rename and never changed in place.
            Some(unsafe {
                match kind {
                    Precompiled::Component => {
                        Component::deserialize_file(&cache.engine, file).map(Code::Component)
                    }
                    Precompiled::Module => Module::deserialize_file(&cache.engine, file).map(Code::Module),
                }
            })
        });
        code.await?.transpose().map_err(|cause| LoadError::Unsupported(format!("{cause:#}")))
    }

    pub(super) async fn keep_code(&self, digest: &str, draft: NamedTempFile) -> Result<(), LoadError> {
        let (cache, name) = (self.clone(), format!("{digest}.code"));
        let kept = blocking(move || {
            cache.folder.parent().into_iter().for_each(prune);
            cache.keep(&name, draft)
        });
        kept.await?.map_err(self.error())
    }

    /// Dates the entry's lock file for `prune`. If that fails, the entry is only pruned sooner.
    fn note_use(&self, name: &str) {
        let lock = File::create(self.folder.join(name).with_extension("lock"));
        let _ = lock.and_then(|lock| lock.set_modified(SystemTime::now()));
    }

    pub(super) async fn description(&self, digest: &str) -> Result<Option<Description>, LoadError> {
        let (cache, name) = (self.clone(), format!("{digest}.about"));
        blocking(move || serde_json::from_reader(BufReader::new(cache.intact(&name)?)).ok()).await
    }

    pub(super) async fn keep_description(&self, digest: &str, about: &Description) -> Result<(), LoadError> {
        let (cache, name, (_hold, mut draft)) = (self.clone(), format!("{digest}.about"), self.draft()?);
        let json = serde_json::to_vec(about).map_err(io::Error::other);
        blocking(move || draft.write_all(&json?).and_then(|()| cache.keep(&name, draft)))
            .await?
            .map_err(self.error())
    }

    /// The entry's content, if it is there and undamaged.
    fn intact(&self, name: &str) -> Option<impl Read + use<>> {
        let mut file = File::open(self.folder.join(name)).ok()?;
        let size = file.metadata().ok().filter(is_private)?.len().checked_sub(CHECKSUM_BYTES as u64)?;
        let actual = checksum(name, (&file).take(size)).ok()?;
        let mut stored = [0; CHECKSUM_BYTES];
        file.read_exact(&mut stored).and_then(|()| file.rewind()).ok()?;
        (stored == actual).then(|| file.take(size))
    }

    fn keep(&self, name: &str, mut draft: NamedTempFile) -> io::Result<()> {
        draft.rewind()?;
        let checksum = checksum(name, &mut draft)?;
        draft.write_all(&checksum)?;
        draft.persist(self.folder.join(name))?;
        Ok(())
    }
}

fn checksum(name: &str, content: impl Read) -> io::Result<[u8; CHECKSUM_BYTES]> {
    let mut hash = Sha256::new_with_prefix(name);
    io::copy(&mut BufReader::with_capacity(256 << 10, content), &mut hash)?;
    Ok(hash.finalize().into())
}

fn is_private(metadata: &fs::Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}
