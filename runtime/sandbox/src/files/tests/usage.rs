//! Everyday behaviour that the comparison with a real folder does not cover.

use std::time::{Duration, UNIX_EPOCH};

use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::NewTimestamp;

use super::guest::*;
use super::*;

#[test]
fn each_mount_is_preopened_and_the_first_is_the_working_folder() {
    let (site, other) = (Site::new(&["a = first"]), Site::new(&[]));
    let second = Mount { name: "notes".to_owned(), ..other.mount() };
    let mut guest = Guest::new(
        Overlay::new(9, 9),
        vec![(site.mount(), MountAccess::Write), (second, MountAccess::Write)],
    );
    assert_eq!(guest.preopens.iter().map(|(_, name)| name).collect::<Vec<_>>(), ["/ws", "/notes", "."]);
    assert_eq!(guest.files.initial_cwd().unwrap(), "/ws");
    assert_eq!(guest.read("a").unwrap(), "first");
    let notes = guest.preopens[1].0;
    let moved = guest.call(async |host, cwd| host.rename_at(cwd, "a".into(), fd(notes), "a".into()).await);
    assert_eq!(moved, Err(ErrorCode::CrossDevice));
}

#[test]
fn a_root_that_may_be_created_reads_as_empty_until_a_change_is_applied() {
    let site = Site::new(&[]);
    let mount = Mount { root: site.path("chats/new"), create_root: true, ..site.mount() };
    let mut guest = Guest::new(Overlay::new(9, 9), vec![(mount, MountAccess::Write)]);
    assert!(guest.list(".").unwrap().is_empty() && guest.stat(".").is_ok());
    assert_eq!(guest.read("a"), Err(ErrorCode::NoEntry));
    site.apply(&guest);
    guest.write("a", "1").unwrap();
    assert!(!guest.changes().is_applied() && site.entries().is_empty());
    site.apply(&guest);
    assert_eq!(site.entries(), ["chats/", "chats/new/", "chats/new/a = 1"]);
}

#[test]
fn times_are_staged_shown_and_applied() {
    let site = Site::new(&["old = 1", "dir/kept = 1", "up/gone/a = 1"]);
    let mut guest = site.guest();
    guest.write("new", "2\n").unwrap();
    guest
        .write("dir/added", "3")
        .and_then(|()| guest.mkdir("made"))
        .and_then(|()| guest.write("made/a", "4"))
        .unwrap();
    let mut date = |path: &str, seconds| {
        let time = NewTimestamp::Timestamp(Datetime { seconds, nanoseconds: 0 });
        guest.call(async |host, cwd| host.set_times_at(cwd, FOLLOW, path.into(), time, time).await)
    };
    assert_eq!(["old", "new", ".", "dir", "made", "up/gone"].map(|path| date(path, 1000)), [Ok(()); 6]);
    assert_eq!(date("old", u64::MAX), Err(ErrorCode::Overflow));
    assert_eq!(guest.stat("old").unwrap().data_modification_timestamp.unwrap().seconds, 1000);
    assert_eq!(guest.stat("dir").unwrap().data_modification_timestamp.unwrap().seconds, 1000);
    assert_eq!(guest.list("dir").unwrap().len(), 2);
    guest.rename("up/gone", "up/moved").unwrap();
    let diff = guest.changes().diff();
    assert!(diff.contains("\ntouch ws/dir (") && diff.contains("\ncreate folder ws/made\n"), "{diff}");
    assert!(diff.contains("\ntouch ws/old (modified at Unix time 1000)\n"));
    site.apply(&guest);
    for path in ["old", "new", ".", "dir", "made", "up/moved"] {
        assert_eq!(
            fs::metadata(site.path(path)).unwrap().modified().unwrap(),
            UNIX_EPOCH + Duration::from_secs(1000)
        );
    }
}

#[test]
fn files_and_open_folders_keep_their_identity_across_a_rename() {
    let site = Site::new(&["d/a = 1", "d/b = 1"]);
    let mut guest = site.guest();
    let identity = |guest: &mut Guest, path: &str| {
        guest.call(async |host, cwd| host.metadata_hash_at(cwd, FOLLOW, path.into()).await).unwrap().lower
    };
    let before = identity(&mut guest, "d/a");
    let folder = guest.open("d", OpenFlags::DIRECTORY, READ).unwrap();
    guest.append("d/a", "2").and_then(|()| guest.rename("d", "e")).unwrap();
    guest.cwd = folder;
    assert_eq!(identity(&mut guest, "a"), before);
    assert_ne!(identity(&mut guest, "b"), before);
    let file = guest.open("a", OpenFlags::empty(), READ).unwrap();
    assert_eq!(guest.call(async |host, _| host.metadata_hash(fd(file)).await).unwrap().lower, before);
}

#[test]
fn an_open_stream_sees_later_writes() {
    let site = Site::new(&["a = 1234"]);
    let mut guest = site.guest();
    let file = guest.open("a", OpenFlags::empty(), READ | WRITE).unwrap();
    let pieces = guest.call(async |host, _| {
        let mut stream =
            host.read_via_stream(fd(file), 0).map(|stream| host.table.delete(stream).unwrap())?;
        let first = stream.blocking_read(2).await.unwrap();
        host.write(fd(file), "xyz".into(), 2).await?;
        Ok([first, stream.blocking_read(9).await.unwrap()])
    });
    assert_eq!(pieces.unwrap(), ["12", "xyz"]);
}

#[test]
fn writes_that_change_nothing_ask_nothing() {
    let site = Site::new(&["same = 1", "again = 1", "d/a = 1"]);
    let mut guest = site.guest();
    guest.read("same").unwrap();
    assert_eq!(guest.overlay.version(), 0);
    guest.write("same", "1").unwrap();
    guest.unlink("again").and_then(|()| guest.write("again", "1")).unwrap();
    guest.write("scratch", "1").and_then(|()| guest.unlink("scratch")).unwrap();
    guest.rename("d", "e").and_then(|()| guest.rename("e", "d")).unwrap();
    assert!(guest.overlay.version() > 0 && guest.changes().is_empty());
}

#[test]
fn a_root_that_has_gone_is_named_and_never_made_anew() {
    let site = Site::new(&["a = 1"]);
    let mut guest = site.guest();
    guest.write("b", "2").unwrap();
    let waiting = guest.changes();
    fs::remove_dir_all(site.root()).unwrap();
    assert_eq!(guest.list(".").unwrap_err(), ErrorCode::NoDevice);
    assert!(guest.denials().contains(&format!("{} is missing", site.root().display())));
    assert!(matches!(guest.overlay.changes(), Err(FileError::MissingRoot(_))));
    assert!(matches!(waiting.apply(&site.journals()), Err(FileError::MissingRoot(_))));
    assert!(!site.root().exists());
}

#[test]
fn a_name_that_looks_the_same_is_found_and_gets_no_twin() {
    let site = Site::new(&["re\u{301}sume\u{301}/l\u{2019}an 1\u{202f}PM = 1", "\u{e9} = a", "e\u{301} = b"]);
    let mut guest = site.guest();
    guest.append("r\u{e9}sum\u{e9}/l'an 1 PM", "2").unwrap();
    assert_eq!(guest.read("r\u{e9}sum\u{e9}/l'an 1 PM").unwrap(), "12");
    assert_eq!([guest.read("\u{e9}").unwrap(), guest.read("e\u{301}").unwrap()], ["a", "b"]);
    guest.rename("re\u{301}sume\u{301}", "r\u{e9}sum\u{e9}").unwrap();
    site.apply(&guest);
    let expected =
        ["e\u{301} = b", "r\u{e9}sum\u{e9}/", "r\u{e9}sum\u{e9}/l\u{2019}an 1\u{202f}PM = 12", "\u{e9} = a"];
    assert_eq!(site.entries(), expected);
}

#[test]
fn a_write_to_another_file_leaves_a_stream_its_chunk() {
    let site = Site::new(&["a = 1234"]);
    let mut guest = site.guest();
    let file = guest.open("a", OpenFlags::empty(), READ).unwrap();
    let other = guest.open("b", OpenFlags::CREATE, WRITE).unwrap();
    let pieces = guest.call(async |host, _| {
        let mut stream =
            host.read_via_stream(fd(file), 0).map(|stream| host.table.delete(stream).unwrap())?;
        let first = stream.blocking_read(2).await.unwrap();
        host.write(fd(other), "xyz".into(), 0).await?;
        // A second read of the disk would now fail.
        fs::remove_file(site.path("a")).unwrap();
        Ok([first, stream.blocking_read(9).await.unwrap()])
    });
    assert_eq!(pieces.unwrap(), ["12", "34"]);
}

#[test]
fn a_folder_is_dated_when_it_gains_or_loses_an_entry() {
    let site = Site::new(&["made/", "from/a = 1", "to/", "emptied/b = 2", "edited/c = 3"]);
    let folders = ["made", "from", "to", "emptied", "edited"];
    for folder in folders {
        fs::File::open(site.path(folder)).unwrap().set_modified(UNIX_EPOCH).unwrap();
    }
    let mut guest = site.guest();
    guest.write("made/new", "").and_then(|()| guest.rename("from/a", "to/a")).unwrap();
    guest.unlink("emptied/b").and_then(|()| guest.append("edited/c", "!")).unwrap();
    let is_dated = |path| guest.stat(path).unwrap().data_modification_timestamp.unwrap().seconds > 0;
    assert_eq!(folders.map(is_dated), [true, true, true, true, false]);
    assert!(!guest.changes().diff().contains("touch"));
}
