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
fn a_missing_root_reads_as_empty_and_is_created_on_apply() {
    let site = Site::new(&[]);
    let mount = Mount { root: site.path("chats/new"), ..site.mount() };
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
    let site = Site::new(&["old = 1"]);
    let mut guest = site.guest();
    guest.write("new", "2\n").unwrap();
    let mut date = |path: &str, seconds| {
        let time = NewTimestamp::Timestamp(Datetime { seconds, nanoseconds: 0 });
        guest.call(async |host, cwd| host.set_times_at(cwd, FOLLOW, path.into(), time, time).await)
    };
    assert_eq!([date("old", 1000), date("new", 1000), date(".", 1000)], [Ok(()); 3]);
    assert_eq!(date("old", u64::MAX), Err(ErrorCode::Overflow));
    assert_eq!(guest.stat("old").unwrap().data_modification_timestamp.unwrap().seconds, 1000);
    assert!(guest.changes().diff().ends_with("touch ws/old (modified at Unix time 1000)\n"));
    site.apply(&guest);
    for path in ["old", "new"] {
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
