//! A change set reaches the disk whole or not at all.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::*;
use crate::files::apply::apply;
use crate::files::journal::{finish_interrupted, recover_files, unfinished_files};

const BEFORE: [&str; 9] = [
    "edit = old",
    "file = turns into a folder",
    "folder/",
    "folder/inner = x",
    "left = L",
    "log = 1",
    "old/",
    "old/deep = moves",
    "right = R",
];
const AFTER: [&str; 9] = [
    "edit = new",
    "file/",
    "file/inner = y",
    "folder = was a folder",
    "left = R",
    "log = 12",
    "new/",
    "new/deep = moves",
    "right = L",
];

/// Every kind of step, and a second mount.
struct Scene {
    site: Site,
    other: Site,
    changes: ChangeSet,
}

impl Scene {
    fn new() -> Self {
        let (site, other) = (Site::new(&BEFORE), Site::new(&["gone = 1"]));
        let second = Mount { name: "other".to_owned(), ..other.mount() };
        let mounts = vec![(site.mount(), MountAccess::Write), (second, MountAccess::Write)];
        let mut guest = Guest::new(Overlay::new(1000, 100), mounts);
        guest.write("edit", "new").unwrap();
        guest.append("log", "2").unwrap();
        for (old, new) in [("left", "spare"), ("right", "left"), ("spare", "right"), ("old", "new")] {
            guest.rename(old, new).unwrap();
        }
        guest.unlink("file").unwrap();
        guest.mkdir("file").unwrap();
        guest.write("file/inner", "y").unwrap();
        guest.unlink("folder/inner").unwrap();
        guest.rmdir("folder").unwrap();
        guest.write("folder", "was a folder").unwrap();
        guest.cwd = guest.preopens[1].0;
        guest.unlink("gone").unwrap();
        guest.write("made", "2").unwrap();
        Self { site, other, changes: guest.changes() }
    }

    /// Whether it is applied. Fails on anything in between, and on anything left over.
    fn settled(&self) -> bool {
        let applied = self.changes.is_applied();
        assert_eq!(self.site.entries(), if applied { AFTER } else { BEFORE });
        assert_eq!(self.other.entries(), [if applied { "made = 2" } else { "gone = 1" }]);
        assert_eq!(self.site.journal_count(), 0);
        applied
    }

    /// Whether the crash came before the end.
    fn crash_at(&self, step: usize) -> bool {
        crashes(step, |pause| apply(&self.changes, &self.site.journals(), pause).unwrap())
    }

    fn is_committed(&self) -> bool {
        let names = fs::read_dir(self.site.journals()).unwrap().map(|entry| entry.unwrap().path());
        names.into_iter().any(|path| path.extension().is_some_and(|phase| phase != "preparing"))
    }
}

/// Stops `work` dead before its write number `step`: none of its error handling runs.
pub(super) fn crashes(step: usize, work: impl FnOnce(&mut dyn FnMut() -> io::Result<()>)) -> bool {
    let mut steps = 0..;
    let mut pause = || if steps.next() == Some(step) { resume_unwind(Box::new(step)) } else { Ok(()) };
    let crash = catch_unwind(AssertUnwindSafe(|| work(&mut pause))).err();
    crash.map(|crash| assert!(crash.is::<usize>(), "a real panic")).is_some()
}

#[test]
fn a_crash_at_any_step_is_recovered_to_all_or_nothing() {
    let mut outcomes = Vec::new();
    for step in 0.. {
        let scene = Scene::new();
        if !scene.crash_at(step) {
            assert!(scene.settled());
            break;
        }
        let committed = scene.is_committed();
        recover_files(&scene.site.journals()).unwrap();
        assert_eq!(scene.settled(), committed, "crash at step {step}");
        outcomes.push(committed);
    }
    assert!(outcomes.is_sorted() && outcomes.contains(&false) && outcomes.contains(&true), "{outcomes:?}");
}

#[test]
fn recovery_survives_crashes_of_its_own() {
    for step in (0..).step_by(3) {
        let scene = Scene::new();
        if !scene.crash_at(step) {
            break;
        }
        let (committed, journals) = (scene.is_committed(), scene.site.journals());
        // Each attempt gets one step further than the last.
        (0..).find(|step| !crashes(*step, |pause| finish_interrupted(&journals, |_| true, pause).unwrap()));
        assert_eq!(scene.settled(), committed, "first crash at step {step}");
    }
}

#[test]
fn a_disk_error_at_any_step_is_undone_or_reported_as_unfinished() {
    for step in 0.. {
        let (scene, mut steps) = (Scene::new(), 0..);
        let mut pause =
            || if steps.next() == Some(step) { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) };
        match apply(&scene.changes, &scene.site.journals(), &mut pause) {
            Ok(()) => break,
            Err(FileError::Unfinished { .. }) => {
                recover_files(&scene.site.journals()).unwrap();
                assert!(scene.settled());
            }
            Err(_) => assert!(!scene.settled()),
        }
    }
}

#[test]
fn recovery_keeps_what_somebody_wrote_after_the_crash() {
    let crashed = (0..)
        .map(|step| (Scene::new(), step))
        .find(|(scene, step)| scene.crash_at(*step) && scene.is_committed());
    let (scene, _) = crashed.unwrap();
    let theirs = ["edit = their edit", "folder/theirs = their file", "new = their other file"];
    theirs.iter().for_each(|entry| scene.site.add(entry));
    recover_files(&scene.site.journals()).unwrap();
    let (kept, rest): (Vec<_>, Vec<_>) =
        scene.site.entries().into_iter().partition(|entry| entry.contains(".conflict-"));
    assert_eq!(rest, AFTER);
    for content in ["their edit", "their file", "their other file"] {
        assert!(kept.iter().any(|entry| entry.ends_with(content)), "{kept:?}");
    }
}

#[test]
fn a_change_set_is_refused_if_the_files_changed_while_it_waited() {
    let meddling = [
        ("edit = OLD", "edit"),
        ("left = l", "left"),
        ("log = 0", "log"),
        ("new = in the way", "new"),
        ("folder/added = x", "folder"),
        ("old/.env = x", "old"),
    ];
    for (entry, blamed) in meddling {
        let scene = Scene::new();
        scene.site.add(entry);
        let before = scene.site.entries();
        let result = scene.changes.apply(&scene.site.journals());
        let Err(FileError::Changed { path }) = &result else { panic!("{result:?}") };
        assert_eq!(path.to_str().unwrap(), format!("/ws/{blamed}"));
        assert_eq!((scene.site.entries(), scene.site.journal_count()), (before, 0));
        assert_eq!(scene.other.entries(), ["gone = 1"]);
    }
}

#[test]
fn a_change_elsewhere_in_the_folder_is_no_conflict() {
    let scene = Scene::new();
    scene.site.add("unrelated = x");
    scene.changes.apply(&scene.site.journals()).unwrap();
    assert!(scene.changes.is_applied() && scene.site.path("unrelated").exists());
}

#[test]
fn a_file_that_changes_during_the_call_is_a_conflict() {
    let site = Site::new(&["a = 1"]);
    let mut guest = site.guest();
    guest.append("a", "2").unwrap();
    site.add("a = somebody's edit");
    let said = guest.overlay.changes().unwrap_err().to_string();
    assert!(said.starts_with("/ws/a changed in the meantime"), "{said}");
}

#[test]
fn a_folder_swapped_for_a_link_while_it_waited_is_not_followed() {
    let site = Site::new(&["docs/", ".git/"]);
    let mut guest = site.guest();
    guest.write("docs/config", "x").unwrap();
    let changes = guest.changes();
    fs::remove_dir(site.path("docs")).unwrap();
    site.add("docs -> .git");
    assert!(matches!(changes.apply(&site.journals()), Err(FileError::Changed { .. })));
    assert_eq!(site.entries(), [".git/", "docs -> .git"]);
}

#[test]
fn of_rival_change_sets_exactly_one_applies() {
    let site = Site::new(&["a = start"]);
    let rivals = (0..6).map(|n| {
        let mut guest = site.guest();
        guest.write("a", &n.to_string()).and_then(|()| guest.write("b", &n.to_string())).unwrap();
        // Each has its own journals, as separate instances would.
        (n, guest.changes(), site.journals().join(n.to_string()))
    });
    let rivals: Vec<_> = rivals.collect();
    let winners: Vec<_> = std::thread::scope(|scope| {
        let threads = rivals
            .iter()
            .map(|(n, changes, journals)| scope.spawn(move || changes.apply(journals).map(|()| n)));
        threads.collect::<Vec<_>>().into_iter().filter_map(|thread| thread.join().unwrap().ok()).collect()
    });
    assert_eq!(winners.len(), 1);
    assert_eq!(site.entries(), [format!("a = {}", winners[0]), format!("b = {}", winners[0])]);
}

/// Root may write anywhere, so this compares with what the system allows the user who runs it.
#[test]
fn file_permissions_hold_and_refuse_before_anything_is_applied() {
    let site = Site::new(&["a = 1", "frozen = 1", "locked/b = 1"]);
    site.set_mode("frozen", 0o444);
    site.set_mode("locked", 0o555);
    let privileged = fs::OpenOptions::new().write(true).open(site.path("frozen")).is_ok();
    let mut guest = site.guest();
    assert_eq!(guest.append("frozen", "2").is_ok(), privileged);
    guest.unlink("a").and_then(|()| guest.unlink("locked/b")).unwrap();
    assert_eq!(guest.changes().apply(&site.journals()).is_ok(), privileged);
    assert_eq!((site.path("a").exists(), site.journal_count()), (!privileged, 0));
    site.set_mode("locked", 0o755);
}

#[test]
fn a_folder_gets_a_closed_mode_only_after_it_is_filled() {
    let site = Site::new(&["empty/"]);
    site.set_mode("empty", 0o550);
    let mut guest = site.guest();
    guest.rename("empty", "moved").and_then(|()| guest.write("moved/a", "1")).unwrap();
    let mut modes_while_empty = Vec::new();
    let mut watch = || {
        if site.path("moved").exists() && !site.path("moved/a").exists() {
            modes_while_empty.push(site.mode("moved"));
        }
        Ok(())
    };
    apply(&guest.changes(), &site.journals(), &mut watch).unwrap();
    assert_eq!((modes_while_empty, site.mode("moved")), (vec![0o750], 0o550));
    assert_eq!(site.entries(), ["moved/", "moved/a = 1"]);
    site.set_mode("moved", 0o755);
}

/// Only root can give files away. For anybody else they stay their own, and the change must apply.
#[test]
fn another_users_file_in_their_sticky_folder_is_refused_beforehand() {
    let site = Site::new(&["a = 1", "shared/log = 1"]);
    site.set_mode("shared", 0o1777);
    site.set_mode("shared/log", 0o666);
    let give_away = |path| std::os::unix::fs::chown(site.path(path), Some(54321), None).is_ok();
    let theirs = give_away("shared") && give_away("shared/log");
    let mut guest = site.guest();
    guest.unlink("a").and_then(|()| guest.append("shared/log", "2")).unwrap();
    let refusal = guest.changes().apply(&site.journals()).err().map(|error| error.to_string());
    assert_eq!(refusal.map(|refusal| refusal.contains("sticky folder")), theirs.then_some(true));
    assert_eq!((site.path("a").exists(), site.journal_count()), (theirs, 0));
}

#[test]
fn a_mount_point_is_known_to_be_pinned() {
    use crate::files::disk::Disk;
    assert!(Disk(Path::new("/")).is_immovable("dev"));
    assert!(!Disk(&Site::new(&["dev/"]).root()).is_immovable("dev"));
}

#[test]
fn a_stuck_change_is_reported_but_one_in_progress_is_not() {
    let scene = Scene::new();
    let journals = scene.site.journals();
    let mut fail_once_committed = || {
        assert_eq!(unfinished_files(&journals), None);
        if scene.is_committed() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    };
    let error = apply(&scene.changes, &journals, &mut fail_once_committed).unwrap_err().to_string();
    assert!(error.contains("partly applied") && !error.contains("delete"), "{error}");
    assert!(unfinished_files(&journals).unwrap().contains(scene.site.root().to_str().unwrap()));
    recover_files(&journals).unwrap();
    assert_eq!(unfinished_files(&journals), None);
}

#[test]
fn an_edit_keeps_extended_attributes() {
    let site = Site::new(&["a = 1"]);
    rustix::fs::setxattr(site.path("a"), "user.origin", b"garden", rustix::fs::XattrFlags::empty()).unwrap();
    let mut guest = site.guest();
    guest.write("a", "2").unwrap();
    site.apply(&guest);
    let mut value = [0u8; 6];
    rustix::fs::getxattr(site.path("a"), "user.origin", &mut value[..]).unwrap();
    assert_eq!((&value, site.entries()), (b"garden", vec!["a = 2".to_owned()]));
}

#[test]
fn an_unfinished_change_is_never_built_upon() {
    let scene = Scene::new();
    let journal = scene.site.journals().join("damaged.placing");
    fs::create_dir(scene.site.journals()).and_then(|()| fs::write(&journal, "[")).unwrap();
    let error = scene.changes.apply(&scene.site.journals()).unwrap_err();
    assert!(
        matches!(error, FileError::Blocked(_)) && error.to_string().contains("damaged.placing"),
        "{error}"
    );
    fs::remove_file(journal).unwrap();
    assert!(!scene.settled());
}

#[test]
fn edits_and_moves_keep_modes() {
    let site = Site::new(&["run = 1", "key = 1", "private/note = 1"]);
    let modes = [("run", 0o755), ("key", 0o600), ("private", 0o700), ("private/note", 0o640)];
    modes.iter().for_each(|(path, mode)| site.set_mode(path, *mode));
    let mut guest = site.guest();
    guest.write("run", "2").unwrap();
    guest.write("key.new", "2").and_then(|()| guest.rename("key.new", "key")).unwrap();
    guest.rename("private", "moved").and_then(|()| guest.append("moved/note", "2")).unwrap();
    site.apply(&guest);
    assert_eq!(
        ["run", "key", "moved", "moved/note"].map(|path| site.mode(path)),
        modes.map(|(_, mode)| mode)
    );
}

#[test]
fn changes_through_two_mounts_of_the_same_files_are_refused() {
    let site = Site::new(&["sub/"]);
    let inner = Mount { name: "inner".to_owned(), root: site.path("sub"), ..site.mount() };
    let mut guest = Guest::new(
        Overlay::new(100, 100),
        vec![(site.mount(), MountAccess::Write), (inner, MountAccess::Write)],
    );
    guest.write("sub/a", "1").unwrap();
    assert_eq!(guest.changes().paths().len(), 1);
    guest.cwd = guest.preopens[1].0;
    guest.write("a", "2").unwrap();
    assert!(matches!(guest.overlay.changes(), Err(FileError::Overlap(..))));
}

#[test]
fn a_stored_change_set_still_applies() {
    let site = Site::new(&["a = 1"]);
    let file = |size, sha256| serde_json::json!({"kind": "file", "size": size, "sha256": sha256});
    let stored = serde_json::json!({"diff": "", "mounts": [{"name": "ws", "root": site.root(), "changes": [
        {"path": "a", "before": file(1, "6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b")},
        {"path": "d", "after": {"kind": "folder"}},
        {"path": "d/b", "after": file(2, "6b51d431df5d7f141cbececcf79edf3dd861c3b4069f0b11661a3eefacbba918"),
         "from": "a", "content": {"kept": 1, "tail": "Mg=="}, "modified": {"secs": 1_000_000_000, "nanos": 0}},
    ]}]});
    let changes: ChangeSet = serde_json::from_value(stored).unwrap();
    changes.apply(&site.journals()).unwrap();
    assert_eq!(site.entries(), ["d/", "d/b = 12"]);
    assert!(changes.is_applied());
}
