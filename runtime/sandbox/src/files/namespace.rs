//! One guest's mounts as a tree, and the paths that cross it.
//!
//! A program sees the whole tree through one preopen. A tool has a preopen for each mount, and cannot go from
//! one to another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, DescriptorType, ErrorCode};

use super::client::Client;
use super::descriptor::{ListedEntry, Opened, Snapshot};
use super::device::Device;
use super::disk::{Kind, join, split};
use super::handle::Handle;
use super::location::{Identity, Location, MountPath, descriptor_type};
use super::overlay::Id;
use super::scope::Scope;
use super::view::{Found, Outcome, check_syntax};

/// What a guest wants with a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intent {
    Use,
    Create,
}

pub(super) struct Namespace {
    pub client: Arc<Client>,
    /// The name of each one's mount is its path.
    pub scopes: Vec<Arc<Scope>>,
    devices: &'static [Device],
    /// The absolute path of the working folder.
    pub directory: Option<String>,
    /// Set once the guest has asked for its working folder. From then on it resolves relative paths itself.
    knows_directory: AtomicBool,
}

impl Namespace {
    pub fn new(client: Arc<Client>, scopes: Vec<Arc<Scope>>, directory: Option<String>) -> Self {
        let has_devices = client.is_program && scopes.iter().all(|scope| scope.mount.name != "dev");
        let devices = if has_devices { &Device::ALL[..] } else { &[] };
        Self { client, scopes, devices, directory, knows_directory: AtomicBool::new(false) }
    }

    pub fn tell_directory(&self) -> Option<String> {
        self.knows_directory.store(true, Ordering::Relaxed);
        self.directory.clone()
    }

    pub fn preopens(&self) -> Outcome<Vec<(Opened, String)>> {
        if self.client.is_program {
            return Ok(vec![(Opened::Preopen, "/".to_owned())]);
        }
        let named = self.scopes.iter().map(|scope| (scope, format!("/{}", scope.mount.name)));
        let working = named.clone().find(|(_, path)| Some(path) == self.directory.as_ref());
        let open = |(scope, name)| {
            let (root, permit) = (Found { id: Id::ROOT, kind: Kind::Folder }, self.client.permit(0)?);
            Ok((
                Opened::Mounted(Handle::new(scope, root, DescriptorFlags::READ, Arc::default(), permit)),
                name,
            ))
        };
        named.chain(working.map(|(scope, _)| (scope, ".".to_owned()))).map(open).collect()
    }

    /// Where `path` leads from an open folder. Creating something outside the mounts is refused here.
    pub fn locate(&self, base: &Opened, path: &str, intent: Intent) -> Outcome<Location> {
        check_syntax(path)?;
        if let Some(watcher) = self.client.watcher.get() {
            let name = split(path.trim_end_matches('/')).1;
            *watcher.creating.lock() = (intent == Intent::Create).then(|| name.to_owned());
        }
        let location = match base {
            Opened::Device(_) => return Err(ErrorCode::NotDirectory),
            Opened::Mounted(handle) if handle.found.kind != Kind::Folder => {
                return Err(ErrorCode::NotDirectory);
            }
            Opened::Preopen if path.starts_with('/') => self.walk("", path)?,
            // A tool's way out of its mount is refused further on, with a better remedy.
            Opened::Mounted(handle) if !self.client.is_program && handle.found.id == Id::ROOT => {
                Location::Mounted(MountPath {
                    scope: handle.scope.clone(),
                    base: Id::ROOT,
                    path: path.to_owned(),
                })
            }
            Opened::Mounted(_) | Opened::Virtual(_) if leaves_its_folder(path) => {
                let path: String = path.chars().take(200).collect();
                let remedy = "WASI does not allow that; give the whole path instead";
                self.client.deny("read", format!("leave an open folder by {path:?}"), remedy);
                return Err(ErrorCode::NotPermitted);
            }
            Opened::Mounted(handle) => {
                let (scope, base) = (handle.scope.clone(), handle.found.id.clone());
                let at = MountPath { scope, base, path: path.to_owned() };
                match self.exit(&at) {
                    Some(rest) => self.walk(split(&at.scope.mount.name).0, &rest)?,
                    None => Location::Mounted(at),
                }
            }
            Opened::Virtual(folder) => self.walk(folder, path)?,
            Opened::Preopen if self.knows_directory.load(Ordering::Relaxed) => self.walk("", path)?,
            Opened::Preopen => self.interpret(path, intent)?,
        };
        match location {
            Location::Missing(path) if intent == Intent::Create => Err(self.deny_write(&path)),
            location => Ok(location),
        }
    }

    /// Follows `path` from a virtual folder to the mount in which it ends.
    pub fn walk(&self, folder: &str, path: &str) -> Outcome<Location> {
        let (mut here, mut rest) = (folder.to_owned(), path.to_owned());
        while !rest.is_empty() {
            let (name, after) = rest.split_once('/').unwrap_or((&rest, ""));
            let (next, mut after) = (join(&here, name), after.trim_start_matches('/').to_owned());
            match name {
                "" | "." => {}
                ".." => here.truncate(split(&here).0.len()),
                _ if self.children(&next).next().is_some() => here = next,
                _ => {
                    let Some(scope) = self.scopes.iter().find(|scope| scope.mount.name == next) else {
                        return match self.devices.iter().find(|device| device.path() == next) {
                            Some(_) if rest.contains('/') => Err(ErrorCode::NotDirectory),
                            Some(device) => Ok(Location::Device(*device)),
                            None => Ok(Location::Missing(join(&here, &rest))),
                        };
                    };
                    let path = if after.is_empty() { ".".to_owned() } else { after };
                    let at = MountPath { scope: scope.clone(), base: Id::ROOT, path };
                    let Some(outside) = self.exit(&at) else { return Ok(Location::Mounted(at)) };
                    after = outside;
                }
            }
            rest = after;
        }
        Ok(Location::Virtual(here))
    }

    /// If a program's path climbs out of the mount, what follows the `..` by which it does.
    fn exit(&self, at: &MountPath) -> Option<String> {
        if !self.client.is_program || !at.path.split('/').any(|name| name == "..") {
            return None;
        }
        // Stepping straight back out of a mount needs no grant for it.
        match at.path.split_once('/').unwrap_or((&at.path, "")) {
            ("..", rest) if at.base == Id::ROOT => Some(rest.to_owned()),
            // The operation itself will meet the same error, and report it.
            _ => at.edit(|editor, base, path| editor.view().exit(base, path)).ok()?,
        }
    }

    /// Reads a path from a program that has not asked for its working folder.
    ///
    /// WASI preview 1 has no working folder, so `a.txt` and `/a.txt` both arrive as `a.txt`. Such a path is
    /// relative, unless it starts with the name of something in `/`.
    fn interpret(&self, path: &str, intent: Intent) -> Outcome<Location> {
        let directory = self.directory.as_deref().unwrap_or("/");
        let relative = |path: &str| self.walk("", &format!("{directory}/{path}"));
        let absolute = |path: &str| self.walk("", path);
        let exists = |location: Outcome<Location>| location.is_ok_and(|location| location.exists());
        let first = path.split('/').next().unwrap_or(path);
        if !self.children("").any(|(name, _)| name == first) {
            return relative(path);
        }
        let is_in_root = matches!(relative(".")?, Location::Virtual(folder) if folder.is_empty());
        if is_in_root || !exists(relative(first)) {
            return absolute(path);
        }
        let readings = |path| (exists(relative(path)), exists(absolute(path)));
        let readings = match readings(path) {
            (false, false) if intent == Intent::Create => readings(split(path.trim_end_matches('/')).0),
            readings => readings,
        };
        match readings {
            (true, false) => relative(path),
            (false, _) => absolute(path),
            (true, true) => {
                let remedy = format!(
                    "this program does not tell {:?} from {:?}, and either could be meant; give the first in \
                     full, or run the program from another folder",
                    format!("{directory}/{path}"),
                    format!("/{path}"),
                );
                self.client.deny("read", format!("use {path:?}"), &remedy);
                Err(ErrorCode::Access)
            }
        }
    }

    /// The names in a virtual folder, each with whether it is listed. A name may come more than once.
    fn children<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, bool)> {
        let mounts = self.scopes.iter().map(|scope| (scope.mount.name.as_str(), !scope.is_hidden()));
        let devices = self.devices.iter().map(|device| (device.path(), true));
        mounts.chain(devices).filter_map(move |(path, is_listed)| {
            let inside =
                if folder.is_empty() { path } else { path.strip_prefix(folder)?.strip_prefix('/')? };
            Some((inside.split('/').next()?, is_listed))
        })
    }

    pub fn list(&self, folder: &Opened) -> Outcome<Arc<Snapshot>> {
        let entries = match folder {
            Opened::Mounted(handle) if handle.found.kind == Kind::Folder => handle.enter(|editor, id| {
                handle.scope.note_read();
                let (view, path) = (editor.view(), editor.view().path_of(id)?);
                let entries = view.list(&path)?.entries.into_iter().map(|(name, kind)| ListedEntry {
                    identity: view.identity_at(&join(&path, &name)),
                    descriptor_type: descriptor_type(kind),
                    name,
                });
                Ok(entries.collect())
            })?,
            Opened::Mounted(_) | Opened::Device(_) => return Err(ErrorCode::NotDirectory),
            Opened::Preopen => self.list_virtual(""),
            Opened::Virtual(path) => self.list_virtual(path),
        };
        Snapshot::new(folder.identity(), entries, &self.client)
    }

    fn list_virtual(&self, folder: &str) -> Vec<ListedEntry> {
        let listed = self.children(folder).filter_map(|(name, is_listed)| is_listed.then_some(name));
        let descriptor_type =
            if folder == "dev" { DescriptorType::CharacterDevice } else { DescriptorType::Directory };
        let entry = |name: &str| ListedEntry {
            name: name.to_owned(),
            descriptor_type,
            identity: Identity::fixed(&join(folder, name)),
        };
        listed.collect::<std::collections::BTreeSet<_>>().into_iter().map(entry).collect()
    }

    /// Refuses a change to anything that is not in a mount.
    pub fn changeable(&self, location: Location, intent: Intent) -> Outcome<MountPath> {
        match location {
            Location::Mounted(at) => Ok(at),
            Location::Missing(_) => Err(ErrorCode::NoEntry),
            _ if intent == Intent::Create => Err(ErrorCode::Exist),
            Location::Virtual(path) => Err(self.deny_write(&path)),
            Location::Device(device) => Err(self.deny_write(device.path())),
        }
    }

    pub fn deny_write(&self, path: &str) -> ErrorCode {
        let writable = self.scopes.iter().filter(|scope| scope.is_writable());
        let writable: Vec<_> = writable.map(|scope| format!("/{}", scope.mount.name)).collect();
        let path: String = format!("/{path}").chars().take(200).collect();
        let remedy = format!("no grant allows that; write in {}", writable.join(" or "));
        self.client.deny("write", format!("write to {path:?}"), &remedy);
        ErrorCode::ReadOnly
    }
}

/// Whether `path` is absolute, or has more `..` than names before them.
fn leaves_its_folder(path: &str) -> bool {
    let step = |depth: usize, name| match name {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    };
    path.starts_with('/') || path.split('/').try_fold(0, step).is_none()
}
