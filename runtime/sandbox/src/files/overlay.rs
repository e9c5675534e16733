//! What one call and its nested calls have written, in memory: changes to mounts, and scratch files.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::changes::{Change, Entry, MountChanges};
use super::disk::{Kind, Seen, Stamp, join, split};
use super::edit::now;
use super::rebase::Applied;
use super::resume::Draft;
use super::{ChangeSet, FileError, Rebase, collect, resume};
use crate::limits::Limits;

/// The most files, folders and links in `/tmp` and `/home/alice` together.
pub(super) const MAX_SCRATCH_FILES: u64 = 50_000;

/// Holds in memory what guests write, on top of the disk. A clone shares what is staged.
#[derive(Clone)]
pub struct Overlay {
    pub(super) staged: Arc<Layer>,
    /// Holds `/tmp` and `/home/alice`. It is never collected or applied, and a failed call does not roll it back.
    pub(super) scratch: Arc<Layer>,
}

/// Trees that share a quota.
pub(super) struct Layer {
    pub max_bytes: u64,
    pub max_files: u64,
    /// Stands for the time of a root that is not on the disk.
    pub created: Duration,
    version: AtomicU64,
    pub state: Mutex<State>,
    /// Signals the end of a pause.
    pub unpaused: Condvar,
}

impl Layer {
    fn new(max_bytes: u64, max_files: u64) -> Arc<Self> {
        Arc::new(Self {
            max_bytes,
            max_files,
            created: now(),
            version: AtomicU64::new(0),
            state: Mutex::default(),
            unpaused: Condvar::new(),
        })
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    /// Raises the version, and returns a number that it has not returned before.
    pub fn advance(&self) -> u64 {
        self.version.fetch_add(1, Ordering::SeqCst)
    }
}

#[derive(Default)]
pub(super) struct State {
    pub trees: Vec<Tree>,
    pub open_files: OpenFiles,
    /// What the trees held when the call began, which does not count against its quota.
    pub resumed_bytes: u64,
    pub resumed_files: u64,
    pub draft: Draft,
    /// What has been applied to the disk during the call.
    pub applied: Vec<Applied>,
    /// File operations wait while this is not zero.
    pub pauses: usize,
}

impl State {
    /// Starts from `trees`, and leaves the whole quota free.
    pub fn start_from(&mut self, trees: Vec<Tree>) {
        self.resumed_bytes = trees.iter().map(|tree| tree.bytes).sum();
        self.resumed_files = trees.iter().map(|tree| tree.changed_paths() as u64).sum();
        self.trees = trees;
    }
}

pub(super) type OpenFiles = HashMap<Id, Weak<OpenFile>>;

/// Lives for as long as any guest has the file open.
#[derive(Default)]
pub(super) struct OpenFile {
    revision: AtomicU64,
}

impl OpenFile {
    /// Grows whenever the file's content changes.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::SeqCst)
    }

    pub fn note_change(&self) {
        self.revision.fetch_add(1, Ordering::SeqCst);
    }
}

/// What an [`Overlay`] held at one moment.
pub struct Checkpoint {
    trees: Vec<Tree>,
    version: u64,
    /// How many of `State::applied` the trees know of.
    applied: usize,
}

impl Overlay {
    /// `max_files` counts changed paths, so a move takes two.
    pub fn new(max_bytes: u64, max_files: u64) -> Self {
        let scratch = Layer::new(Limits::default().tmp_bytes, MAX_SCRATCH_FILES);
        Self { staged: Layer::new(max_bytes, max_files), scratch }
    }

    /// Sets how much `/tmp` and `/home/alice` may hold together, before any guest has used them.
    pub fn with_tmp_bytes(self, max_bytes: u64) -> Self {
        Self { scratch: Layer::new(max_bytes, MAX_SCRATCH_FILES), ..self }
    }

    /// Goes on from a draft, before any guest has used the overlay. Guests then see the disk with the draft on top,
    /// and `changes` gives the whole new draft. Blocks, and fails if a file of the draft has changed on the disk.
    pub fn resume(self, draft: &ChangeSet) -> Result<Self, FileError> {
        resume::resume(&self, draft)?;
        Ok(self)
    }

    /// Holds up the guests' file operations, so that the resumed draft can be applied while they run.
    pub fn prepare_rebase(&self) -> Rebase {
        Rebase::new(self.staged.clone())
    }

    /// `/tmp` and `/home/alice` as an overlay of their own, so that they too can be rolled back.
    pub fn scratch(&self) -> Self {
        Self { staged: self.scratch.clone(), scratch: self.scratch.clone() }
    }

    /// Notes what is staged now, for [`Self::rollback`].
    pub fn checkpoint(&self) -> Checkpoint {
        let state = self.staged.state.lock();
        Checkpoint { trees: state.trees.clone(), version: self.version(), applied: state.applied.len() }
    }

    pub(crate) fn is_past(&self, checkpoint: &Checkpoint) -> bool {
        checkpoint.version != self.version()
    }

    /// Forgets what was staged since the checkpoint.
    pub fn rollback(&self, checkpoint: Checkpoint) {
        let mut state = self.staged.state.lock();
        if checkpoint.version != self.version() {
            let mut trees = checkpoint.trees;
            state.applied.iter().skip(checkpoint.applied).for_each(|applied| applied.rebase(&mut trees));
            state.trees = trees;
            state.open_files.values().filter_map(Weak::upgrade).for_each(|file| file.note_change());
            self.staged.advance();
        }
    }

    /// Grows whenever what is staged changes.
    pub fn version(&self) -> u64 {
        self.staged.version()
    }

    /// What would differ on the disk. Blocks while it hashes the files concerned.
    pub fn changes(&self) -> Result<ChangeSet, FileError> {
        let state = self.staged.state.lock();
        let (trees, draft) = (state.trees.clone(), state.draft.clone());
        drop(state);
        collect::changes(&trees, draft)
    }

    /// As [`Self::changes`], for a call that has ended. The overlay lets go of the files' content.
    pub fn take_changes(&self) -> Result<ChangeSet, FileError> {
        let mut state = self.staged.state.lock();
        let (trees, draft) = (std::mem::take(&mut state.trees), std::mem::take(&mut state.draft));
        drop(state);
        collect::changes(&trees, draft)
    }
}

/// Identifies a file or folder across renames, as an inode does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Id {
    Disk { path: String, inode: u64 },
    New(u64),
}

impl Id {
    pub const ROOT: Self = Self::Disk { path: String::new(), inode: 0 };

    /// Where it was found on the disk. Once it is staged, its node says where it lies.
    pub fn found_at(&self) -> Option<&str> {
        match self {
            Self::Disk { path, .. } => Some(path),
            Self::New(_) => None,
        }
    }
}

/// What is staged in one mount. A folder that is in `staged` holds only what is in `staged` too.
#[derive(Clone, Default)]
pub(super) struct Tree {
    pub name: String,
    pub root: PathBuf,
    pub create_root: bool,
    pub is_mount_point: bool,
    /// There is no disk under it.
    pub is_scratch: bool,
    pub staged: BTreeMap<String, Staged>,
    pub nodes: HashMap<Id, Node>,
    /// Folders on the disk that have a new time or mode. In `staged` they would hide what they hold.
    pub touched_folders: BTreeMap<String, Node>,
    /// When other folders last gained or lost an entry. That is no change of its own, so it is only reported.
    pub folder_updates: BTreeMap<String, Duration>,
    /// Deleted, but perhaps still open.
    pub orphans: Vec<Id>,
    /// The sum of all tails.
    pub bytes: u64,
    /// Lower numbers belong to the draft's new files.
    pub first_number: u64,
    /// The draft's changes, for as long as no guest has added to them.
    pub resumed: Option<Arc<MountChanges>>,
    /// Changes of the draft that were left out when it was applied. Guests still see them.
    pub left_out: Arc<Vec<Change>>,
}

/// A path that a guest has changed.
#[derive(Clone, Default)]
pub(super) struct Staged {
    pub was: Option<Stamp>,
    pub now: Option<Id>,
    /// What is on the disk, if it has been hashed already.
    pub known: Option<(Entry, Seen)>,
    /// It is a folder from a draft, which also holds what the folder on the disk does.
    pub shows_disk: bool,
}

/// A file's content is the first `kept` bytes of its origin and then `tail`,
/// so moving, cutting or appending to a large file does not load it. A new link's target is its `tail`.
#[derive(Clone)]
pub(super) struct Node {
    pub kind: Kind,
    /// `None` once deleted.
    pub path: Option<String>,
    /// How many hard links it has besides `path`. Only scratch files have any.
    pub other_names: u64,
    /// Where it lies on the disk, unless it is new.
    pub origin: Option<String>,
    pub kept: u64,
    pub tail: Arc<Vec<u8>>,
    /// The size and hash of its content, if a draft knew them.
    pub hashed: Option<Entry>,
    pub accessed: Option<Duration>,
    pub modified: Duration,
    /// The guest chose `modified`, so it goes to the disk.
    pub dated: bool,
    /// The mode that it has on the disk, or else the default.
    pub base_mode: u32,
    /// A mode that goes to the disk.
    pub new_mode: Option<u32>,
}

impl Node {
    pub fn new(kind: Kind, path: &str, modified: Duration) -> Self {
        Self {
            kind,
            path: Some(path.to_owned()),
            other_names: 0,
            origin: None,
            hashed: None,
            kept: 0,
            tail: Arc::default(),
            accessed: None,
            modified,
            dated: false,
            base_mode: match kind {
                Kind::File | Kind::Special => 0o644,
                Kind::Folder => 0o755,
                Kind::Link => 0o777,
            },
            new_mode: None,
        }
    }

    pub fn on_disk(path: &str, stamp: Stamp) -> Self {
        Self {
            origin: Some(path.to_owned()),
            kept: stamp.size,
            base_mode: stamp.mode,
            ..Self::new(stamp.kind, path, stamp.modified)
        }
    }

    pub fn mode(&self) -> u32 {
        self.new_mode.unwrap_or(self.base_mode)
    }

    pub fn size(&self) -> u64 {
        self.kept + self.tail.len() as u64
    }
}

impl Tree {
    pub fn changed_paths(&self) -> usize {
        self.staged.len() + self.touched_folders.len()
    }

    /// Whether all that `folder` holds is in `staged`.
    pub fn hides_disk(&self, folder: &str) -> bool {
        self.is_scratch || self.staged.get(folder).is_some_and(|staged| !staged.shows_disk)
    }

    /// Where a file or folder lies on the disk, unless it is new.
    pub fn origin<'a>(&'a self, id: &'a Id) -> Option<&'a str> {
        self.nodes.get(id).map_or(id.found_at(), |node| node.origin.as_deref())
    }

    /// The staged names in `folder`, deleted ones included.
    pub fn staged_in(&self, folder: &str) -> impl Iterator<Item = (&str, &Staged)> {
        let prefix = join(folder, "");
        let below = self.staged.range(prefix.clone()..);
        let below = below.map_while(move |(path, staged)| Some((path.strip_prefix(&prefix)?, staged)));
        below.filter(|(name, _)| !name.contains('/'))
    }

    /// The mode of the file or folder on the disk that something new of the same kind at `path` replaces.
    pub fn replaced_mode(&self, path: &str, kind: Kind) -> Option<u32> {
        self.staged.get(path)?.was.filter(|stamp| stamp.kind == kind).map(|stamp| stamp.mode)
    }

    /// Makes `path` name `id`, or nothing. Whatever it named before is deleted unless it has moved.
    pub fn bind(&mut self, path: &str, id: Option<Id>) {
        if let Some(node) = id.as_ref().and_then(|id| self.nodes.get_mut(id)) {
            node.path = Some(path.to_owned());
        }
        let staged = self.staged.entry(path.to_owned()).or_default();
        staged.shows_disk = false;
        let previous = std::mem::replace(&mut staged.now, id);
        if staged.was.is_none() && staged.now.is_none() {
            self.staged.remove(path);
        }
        let Some((id, node)) = previous.and_then(|id| self.nodes.get_mut(&id).map(|node| (id, node))) else {
            return;
        };
        if node.other_names > 0 {
            let mut names = self.staged.iter().filter(|(_, staged)| staged.now.as_ref() == Some(&id));
            node.path = names.next().map(|(path, _)| path.clone());
            node.other_names = names.count() as u64;
        } else if node.path.take_if(|at| at == path).is_some() {
            self.orphans.push(id);
        }
    }

    /// Dates the folder that holds `path`, which has just been made, moved or deleted.
    pub fn date_parent(&mut self, path: &str, time: Duration) {
        let folder = split(path).0;
        let id = self.staged.get(folder).and_then(|staged| staged.now.as_ref());
        match id.and_then(|id| self.nodes.get_mut(id)).or(self.touched_folders.get_mut(folder)) {
            Some(node) => (node.modified, node.dated) = (time, false),
            None => drop(self.folder_updates.insert(folder.to_owned(), time)),
        }
    }

    /// Gives back the bytes of deleted files that nobody has open.
    pub fn sweep(&mut self, open_files: &OpenFiles) {
        let closed = |id: &mut Id| open_files.get(id).is_none_or(|open| open.strong_count() == 0);
        for id in self.orphans.extract_if(.., closed) {
            self.bytes -= self.nodes.remove(&id).map_or(0, |node| node.tail.len() as u64);
        }
    }
}
