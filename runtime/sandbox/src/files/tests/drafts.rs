//! Going on from a draft, leaving files out of it, and setting aside what no longer fits.

use std::time::Duration;

use super::guest::{OpenFlags, READ};
use super::*;
use crate::denial::Denial;
use crate::files::changes::Entry;
use crate::files::{FileAction, Stale};

fn draft(site: &Site, work: impl FnOnce(&mut Guest) -> Result<(), ErrorCode>) -> ChangeSet {
    let mut guest = site.guest();
    work(&mut guest).unwrap();
    guest.changes()
}

fn program(draft: &ChangeSet, mounts: Vec<(Mount, MountAccess)>) -> Guest {
    Guest::program(Overlay::new(100, 100).with_tmp_bytes(1).resume(draft).unwrap(), mounts, "/")
}

fn leave_out(draft: &ChangeSet, path: &str) -> Result<Vec<String>, FileError> {
    draft.clone().leave_out(&[path.to_owned()])
}

fn stale_paths(draft: &mut ChangeSet) -> Vec<String> {
    draft.set_aside_stale().unwrap().into_iter().map(|stale| stale.path).collect()
}

#[test]
fn the_quota_counts_only_what_a_call_adds() {
    let site = Site::new(&[]);
    let draft = draft(&site, |guest| guest.write("a", "12345").and(guest.write("b", "67890")));
    assert_eq!(draft.bytes(), 10);
    let overlay = Overlay::new(3, 1).resume(&draft).unwrap();
    let mut guest = Guest::new(overlay, vec![(site.mount(), MountAccess::Write)]);
    guest.write("c", "123").unwrap();
    assert_eq!([guest.append("a", "6"), guest.mkdir("d")], [Err(ErrorCode::InsufficientSpace); 2]);
}

#[test]
fn new_files_keep_their_inode_numbers_and_folders_their_times() {
    use super::guest::{FOLLOW, HostDescriptor};
    let site = Site::new(&["d/"]);
    let look = |guest: &mut Guest, path: &str| {
        let inode = guest.call(async |host, cwd| host.metadata_hash_at(cwd, FOLLOW, path.into()).await);
        let time = guest.stat(path).unwrap().data_modification_timestamp.unwrap();
        (inode.unwrap().lower, time.seconds, time.nanoseconds)
    };
    let mut first = site.guest();
    first.write("d/a", "1").unwrap();
    let mut second = site.resume(&first.changes());
    second.write("b", "2").unwrap();
    assert_eq!(
        ["d", "d/a"].map(|path| look(&mut first, path)),
        ["d", "d/a"].map(|path| look(&mut second, path))
    );
    assert_ne!(look(&mut second, "b").0, look(&mut second, "d/a").0);
}

#[test]
fn a_draft_of_the_first_release_can_be_listed_and_resumed() {
    let site = Site::new(&["a = 1\n"]);
    let draft =
        draft(&site, |guest| guest.append("a", "2\n").and(guest.write("b", "3")).and(guest.write("c", "4")));
    let mut json = serde_json::to_value(&draft).unwrap();
    let mount = json["mounts"][0].as_object_mut().unwrap();
    mount.remove("folder_updates").unwrap();
    for change in mount["changes"].as_array_mut().unwrap() {
        let first = ["path", "before", "after", "from", "content", "modified"];
        change.as_object_mut().unwrap().retain(|key, _| first.contains(&key.as_str()));
    }
    let mut old: ChangeSet = serde_json::from_value(json).unwrap();
    assert_eq!((old.files(), old.set_aside_stale().unwrap()), (draft.files(), Vec::new()));
    let mut guest = site.resume(&old);
    guest.write("d", "5").unwrap();
    site.apply(&guest);
    assert_eq!(site.entries(), ["a = 1\n2\n", "b = 3", "c = 4", "d = 5"]);
}

#[test]
fn a_file_whose_stamp_is_unchanged_is_not_hashed_again() {
    let site = Site::new(&["log = old"]);
    let mut draft = draft(&site, |guest| guest.append("log", "new"));
    // A wrong hash goes unnoticed only if nobody reads the file.
    let change = &mut draft.mounts[0].changes[0];
    change.before = Some(Entry::File { size: 3, sha256: "wrong".into() });
    let seen = change.seen.as_mut().unwrap();
    seen.at = seen.stamp.changed;
    assert_eq!(stale_paths(&mut draft.clone()), ["/ws/log"], "it may have been written as it was hashed");
    draft.mounts[0].changes[0].seen.as_mut().unwrap().at += Duration::from_secs(3);
    assert_eq!(draft.set_aside_stale().unwrap(), []);
    let mut guest = site.resume(&draft);
    guest.write("other", "").unwrap();
    let changes = guest.changes();
    assert_eq!(changes.mounts[0].changes[0].before, draft.mounts[0].changes[0].before);
    assert!(
        matches!(changes.apply(&site.journals()), Err(FileError::Changed { .. })),
        "applying always hashes"
    );
}

#[test]
fn a_guest_never_reads_a_mix_of_its_version_and_a_persons() {
    let site = Site::new(&["log = old", "a = 1"]);
    let draft = draft(&site, |guest| guest.append("log", "new").and(guest.rename("a", "b")));
    let mut guest = site.resume(&draft);
    let open = guest.open("log", OpenFlags::empty(), READ).unwrap();
    site.add("log = theirs");
    site.add("a = 22");
    assert_eq!([guest.read_open(open), guest.read("b")], [const { Err(ErrorCode::Io) }; 2]);
    assert!(guest.denials().contains("changed on the disk"));
    assert!(matches!(Overlay::new(9, 9).resume(&draft), Err(FileError::Changed { .. })));
}

#[test]
fn a_mount_that_a_call_lacks_is_carried_along_unseen() {
    let (first, second) = (Site::new(&[]), Site::new(&[]));
    let draft = draft(&first, |guest| guest.write("a", "1"));
    let mut guest = second.resume(&draft);
    assert_eq!(guest.read("a"), Err(ErrorCode::NoEntry));
    guest.write("a", "2").unwrap();
    let mut both = guest.changes();
    assert!(matches!(leave_out(&both, "ws/a"), Err(FileError::Ambiguous { .. })));
    assert!(both.files().iter().all(|file| leave_out(&both, &file.path).unwrap().len() == 1));

    let away = first.root().with_file_name("away");
    fs::rename(first.root(), &away).unwrap();
    assert_eq!(both.set_aside_stale().unwrap(), []);
    let mut guest = second.resume(&both);
    guest.write("b", "3").unwrap();
    let all = guest.changes();
    assert!(all.diff().is_empty() && matches!(all.remake_diff(), Err(FileError::MissingRoot(_))));
    fs::rename(away, first.root()).unwrap();
    all.apply(&first.journals()).unwrap();
    assert_eq!([first.entries(), second.entries()], [vec!["a = 1"], vec!["a = 2", "b = 3"]]);
}

#[test]
fn a_draft_gives_no_view_or_power_that_the_grants_lack() {
    let site = Site::new(&[".git = 1"]);
    let open = Mount { exclude: Excludes::default(), ..site.mount() };
    let mut guest = Guest::new(Overlay::new(99, 99), vec![(open, MountAccess::Write)]);
    guest.mkdir("d").and(guest.write("d/.env", "2")).and(guest.rename(".git", "moved")).unwrap();
    let draft = guest.changes();

    let mut guest = site.resume(&draft);
    assert_eq!(guest.list("d").unwrap(), [""; 0]);
    assert_eq!([guest.read("d/.env"), guest.read("moved")], [const { Err(ErrorCode::Access) }; 2]);
    assert_eq!([guest.rename("d", "e"), guest.rmdir("d")], [Err(ErrorCode::Access); 2]);
    let write_denial = Denial::new("write", "write".to_owned(), "no");
    let mut reader = program(&draft, vec![(site.mount(), MountAccess::Read { write_denial })]);
    assert_eq!([reader.write("/ws/d/a", ""), reader.unlink("/ws/moved")], [Err(ErrorCode::ReadOnly); 2]);
    assert_eq!(reader.overlay.version(), 0);
}

#[test]
fn what_was_written_to_a_stale_file_is_kept_for_those_who_may_read_its_mount() {
    let site = Site::new(&["d/a = 1", "log = old", "b = 1"]);
    let mut draft = draft(&site, |guest| {
        guest.write("d/a", "hers").and(guest.append("log", "new")).and(guest.unlink("b"))
    });
    ["d/a = theirs", "log = other", "b = 22"].iter().for_each(|entry| site.add(entry));
    let stale = |path: &str, has_copy: bool| Stale {
        path: format!("/ws/{path}"),
        copy: has_copy.then(|| format!("/tmp/conflicts/ws/{path}")),
    };
    assert_eq!(draft.set_aside_stale().unwrap(), [stale("b", false), stale("d/a", true), stale("log", true)]);
    assert_eq!((draft.is_empty(), draft.bytes()), (true, 7));

    let mut guest = program(&draft, vec![(site.mount(), MountAccess::Write)]);
    assert!(!guest.used.has_read_private());
    guest.read("/tmp/conflicts/ws/log").unwrap();
    assert!(guest.used.has_read_private());
    assert_eq!(guest.read("/ws/d/a").unwrap(), "theirs");
    guest.write("/tmp/free", "1").and(guest.write("/ws/d/a", "again")).unwrap();
    let mut draft = guest.changes();
    site.add("d/a = once more");
    assert_eq!(draft.set_aside_stale().unwrap()[0].copy.as_deref(), Some("/tmp/conflicts/ws.2/d/a"));
    let copies = ["ws/d/a", "ws/log", "ws.2/d/a"].map(|path| format!("/tmp/conflicts/{path}"));
    let read = |mounts| {
        let mut guest = program(&draft, mounts);
        copies.each_ref().map(|path| guest.read(path).unwrap_or_else(|code| code.name().to_owned()))
    };
    assert_eq!(read(vec![(site.mount(), MountAccess::Write)]), ["hers", "new", "again"]);

    let denial = Denial::new("read", "read".to_owned(), "no");
    assert_eq!(read(vec![(site.mount(), MountAccess::Hidden { denial })]), ["access"; 3]);
    assert_eq!(read(Vec::new()), ["access"; 3]);
    let narrow = Mount { exclude: Excludes::new(&["d".into()], &[]).unwrap(), ..site.mount() };
    assert_eq!(read(vec![(narrow, MountAccess::Write)]), ["access", "new", "access"]);
    assert_eq!(program(&draft, Vec::new()).rename("/tmp/conflicts", "/tmp/out"), Err(ErrorCode::Access));
}

#[test]
fn only_a_real_conflict_is_stale() {
    let site = Site::new(&["touched = 1", "same = 1", "mode = 1", "old/a = 1", "gone/", "from = 1"]);
    let mut draft = draft(&site, |guest| {
        ["touched", "same", "mode", "gone/new"].iter().try_for_each(|path| guest.write(path, "2"))?;
        guest.unlink("old/a").and(guest.rmdir("old")).and(guest.rename("from", "to"))?;
        guest.mkdir("made").and(guest.write("made/a", "3"))
    });
    fs::remove_file(site.path("touched")).and(fs::remove_dir(site.path("gone"))).unwrap();
    ["touched = 1", "same = 2", "old/b = 2", "to = 2", "made/"].iter().for_each(|entry| site.add(entry));
    site.set_mode("mode", 0o711);
    assert_eq!(stale_paths(&mut draft), ["/ws/from", "/ws/gone/new", "/ws/mode", "/ws/old", "/ws/to"]);
    draft.apply(&site.journals()).unwrap();
    let expected = [
        "from = 1",
        "made/",
        "made/a = 3",
        "mode = 1",
        "old/",
        "old/b = 2",
        "same = 2",
        "to = 2",
        "touched = 2",
    ];
    assert_eq!(site.entries(), expected);
}

#[test]
fn a_path_to_leave_out_can_be_written_in_any_usual_way() {
    let site = Site::new(&["d/", "ws/"]);
    let names = ["d/a", "d/a b", "d/ne\u{301}", "ws/x"];
    let draft = draft(&site, |guest| names.iter().try_for_each(|path| guest.write(path, "1")));
    let linked = site.root().with_file_name("linked");
    symlink(site.root(), &linked).unwrap();
    let [real, linked] = [site.path("d/a"), linked.join("d/a")].map(|path| path.display().to_string());
    for path in ["d/a", "./d/a", "ws/d/a", "/ws/d/a", "ws//d/./a", &real, &linked] {
        assert_eq!(leave_out(&draft, path).unwrap(), ["/ws/d/a"], "{path}");
    }
    for path in ["d/n\u{e9}", "d/ne\u{301}", r#""ws/d/ne\u{301}""#] {
        assert_eq!(leave_out(&draft, path).unwrap(), ["/ws/d/ne\u{301}"], "{path}");
    }
    assert_eq!(leave_out(&draft, "\"ws/d/a b\"").unwrap(), ["/ws/d/a b"]);
    assert_eq!(["d/", "ws/x", "."].map(|path| leave_out(&draft, path).unwrap().len()), [3, 1, 4]);
    for path in ["", "a", "/d/a", "d/a/b", "../d/a", "/"] {
        let mut kept = draft.clone();
        let error = kept.leave_out(&["d/a".to_owned(), path.to_owned()]).unwrap_err();
        assert!(error.to_string().starts_with(&format!("{path:?} is not among")), "{error}");
        assert_eq!(kept.files(), draft.files());
    }
}

#[test]
fn what_cannot_be_applied_alone_is_left_out_too() {
    let site = Site::new(&["a = 1", "b = 2", "old/x = 3", "old/y = 4", "empty/"]);
    let draft = draft(&site, |guest| {
        guest.rename("a", "t").and(guest.rename("b", "a")).and(guest.rename("t", "b"))?;
        guest.mkdir("n").and(guest.mkdir("n/m")).and(guest.write("n/m/f", "5"))?;
        guest.rename("old", "new").and(guest.rename("empty", "void"))
    });
    let taken = |path| leave_out(&draft, path).unwrap().join(" ").replace("/ws/", "");
    assert_eq!(taken("a"), "a b");
    assert_eq!(taken("n/m/f"), "n n/m n/m/f");
    assert_eq!(taken("new/x"), "new/x old old/x");
    assert_eq!(["old", "new"].map(taken), ["new new/x new/y old old/x old/y"; 2]);
    assert_eq!(["empty", "void"].map(taken), ["empty void"; 2]);
}

#[test]
fn the_list_of_files_has_deletions_first_and_counts_lines_without_the_disk() {
    use FileAction::{Added, Changed, Deleted, Moved};
    let site = Site::new(&["a = 1\n2\n", "m = 3\n", "over = 4\n5\n6\n", "z/f = 7\n", "void/"]);
    let draft = draft(&site, |guest| {
        guest.write("a", "1\n8\n9\n").and(guest.rename("m", "over")).and(guest.append("over", "0\n"))?;
        guest.unlink("z/f").and(guest.rmdir("z")).and(guest.rmdir("void"))?;
        guest.mkdir("e").and(guest.mkdir("n")).and(guest.write_bytes("n/bin", &[0; 999]))
    });
    draft.apply(&site.journals()).unwrap();
    let files = draft.files();
    let rows =
        files.iter().map(|file| (&*file.path, file.action, file.from.as_deref(), file.added, file.removed));
    let expected = [
        ("ws/over", Deleted, None, 0, 3),
        ("ws/void", Deleted, None, 0, 0),
        ("ws/z/f", Deleted, None, 0, 1),
        ("ws/a", Changed, None, 2, 1),
        ("ws/e", Added, None, 0, 0),
        ("ws/n/bin", Added, None, 0, 0),
        ("ws/over", Moved, Some("ws/m"), 1, 0),
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
}

#[test]
fn a_guest_waits_while_its_draft_is_applied() {
    let site = Site::new(&["a = 1"]);
    let draft = draft(&site, |guest| guest.rename("a", "b").and(guest.append("b", "2")));
    let mut guest = site.resume(&draft);
    let open = guest.open("b", OpenFlags::empty(), READ).unwrap();
    drop(guest.overlay.prepare_rebase());
    assert_eq!(guest.read_open(open).unwrap(), "12");
    let rebase = guest.overlay.prepare_rebase();
    draft.apply(&site.journals()).unwrap();
    let reader = std::thread::spawn(move || (guest.read_open(open), guest.changes().is_empty()));
    // Without the wait, it would by now have failed to find `a`.
    std::thread::sleep(Duration::from_millis(50));
    rebase.finish(&draft).unwrap();
    assert_eq!(reader.join().unwrap(), (Ok("12".to_owned()), true));
}
