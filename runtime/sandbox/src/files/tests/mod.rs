//! The overlay, driven through the same `wasi:filesystem` calls that a component makes.

mod applying;
mod boundaries;
mod diffs;
mod drafts;
mod entries;
mod equivalence;
mod fuzz;
mod guest;
mod modes;
mod programs;
mod protected;
mod quotas;
mod scratch;
mod specification;
mod undoing;
mod usage;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::{ChangeSet, Excludes, FileError, Mount, MountAccess, Overlay};
use guest::Guest;

/// A folder to mount as `ws`, with room beside it for journals and for things outside the mount.
struct Site(TempDir);

impl Site {
    /// Each entry is `folder/`, `link -> target` or `file = content`.
    fn new(entries: &[&str]) -> Self {
        let site = Self(TempDir::new().unwrap());
        fs::create_dir(site.root()).unwrap();
        for entry in entries {
            site.add(entry);
        }
        site
    }

    fn add(&self, entry: &str) {
        let place = |path| {
            let path = self.path(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            path
        };
        match (entry.split_once(" = "), entry.split_once(" -> ")) {
            (Some((path, content)), _) => fs::write(place(path), content),
            (_, Some((path, target))) => symlink(target, place(path)),
            _ => fs::create_dir_all(place(entry)),
        }
        .unwrap();
    }

    fn root(&self) -> PathBuf {
        self.0.path().join("ws")
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    fn journals(&self) -> PathBuf {
        self.0.path().join("journals")
    }

    fn mount(&self) -> Mount {
        let globs = [".env", ".git", "keys/*.pem", "caf\u{e9}"].map(str::to_owned);
        let exclude = Excludes::new(&globs, &["data/[own]".into()]).unwrap();
        Mount { name: "ws".to_owned(), root: self.root(), writable: true, exclude, ..Mount::default() }
    }

    fn guest(&self) -> Guest {
        self.limited_guest(1 << 20, 1000)
    }

    fn limited_guest(&self, bytes: u64, files: u64) -> Guest {
        Guest::new(Overlay::new(bytes, files), vec![(self.mount(), MountAccess::Write)])
    }

    /// A call that goes on from `draft`.
    fn resume(&self, draft: &ChangeSet) -> Guest {
        let overlay = Overlay::new(1 << 20, 1000).resume(draft).unwrap();
        Guest::new(overlay, vec![(self.mount(), MountAccess::Write)])
    }

    /// A program that has not asked for its working folder, which is `directory`.
    fn program(&self, directory: &str) -> Guest {
        Guest::program(Overlay::new(1 << 20, 1000), vec![(self.mount(), MountAccess::Write)], directory)
    }

    fn apply(&self, guest: &Guest) {
        guest.changes().apply(&self.journals()).unwrap();
    }

    /// Everything in the folder, sorted, in the notation of `new`.
    fn entries(&self) -> Vec<String> {
        let mut found = BTreeMap::new();
        walk(&self.root(), "", &mut found);
        found.into_iter().map(|(path, rest)| path + &rest).collect()
    }

    fn journal_count(&self) -> usize {
        let entries = fs::read_dir(self.journals()).into_iter().flatten();
        entries.filter(|entry| entry.as_ref().unwrap().file_name() != "lock").count()
    }

    fn mode(&self, path: &str) -> u32 {
        fs::metadata(self.path(path)).unwrap().permissions().mode() & 0o7777
    }

    fn set_mode(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }
}

fn walk(folder: &Path, prefix: &str, found: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
        let rest = match entry.file_type().unwrap() {
            kind if kind.is_symlink() => format!(" -> {}", fs::read_link(entry.path()).unwrap().display()),
            kind if kind.is_file() => {
                format!(" = {}", String::from_utf8_lossy(&fs::read(entry.path()).unwrap()))
            }
            kind if kind.is_dir() => {
                walk(&entry.path(), &format!("{path}/"), found);
                "/".to_owned()
            }
            _ => "|".to_owned(),
        };
        found.insert(path, rest);
    }
}
