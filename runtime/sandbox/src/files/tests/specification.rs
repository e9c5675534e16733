//! `wasi:filesystem` beside its specification. `equivalence` compares the everyday calls with a real folder.

use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{Advice, DescriptorType, NewTimestamp};

use super::guest::*;
use super::*;
use crate::files::view::Outcome;

const KEEP: NewTimestamp = NewTimestamp::NoChange;

fn at(seconds: u64) -> NewTimestamp {
    NewTimestamp::Timestamp(Datetime { seconds, nanoseconds: 0 })
}

/// These two do not follow a link.
fn lstat(guest: &mut Guest, path: &str) -> Outcome<DescriptorStat> {
    guest.call(async |host, cwd| host.stat_at(cwd, PathFlags::empty(), path.into()).await)
}

fn set_times(guest: &mut Guest, path: &str, accessed: NewTimestamp, modified: NewTimestamp) -> Outcome<()> {
    guest.call(async |host, cwd| {
        host.set_times_at(cwd, PathFlags::empty(), path.into(), accessed, modified).await
    })
}

fn times(guest: &mut Guest, path: &str) -> [u64; 2] {
    let stat = lstat(guest, path).unwrap();
    [stat.data_access_timestamp, stat.data_modification_timestamp].map(|time| time.unwrap().seconds)
}

#[test]
fn each_time_is_set_alone_on_a_file_a_folder_or_a_link() {
    let site = Site::new(&["file = 1", "folder/", "link -> file"]);
    let mut guest = site.guest();
    set_times(&mut guest, "file", KEEP, KEEP).unwrap();
    assert_eq!(guest.overlay.version(), 0);
    let too_fine = NewTimestamp::Timestamp(Datetime { seconds: 1, nanoseconds: 1_000_000_000 });
    assert_eq!(set_times(&mut guest, "file", KEEP, too_fine), Err(ErrorCode::Invalid));
    for (path, time) in [("file", 100), ("folder", 200), ("link", 300)] {
        let [accessed, _] = times(&mut guest, path);
        set_times(&mut guest, path, KEEP, at(time)).unwrap();
        assert_eq!(times(&mut guest, path), [accessed, time], "{path}");
        set_times(&mut guest, path, at(7), KEEP).unwrap();
        assert_eq!(times(&mut guest, path), [7, time], "{path}");
    }
    site.apply(&guest);
    let mut guest = site.guest();
    assert_eq!(["file", "folder", "link"].map(|path| times(&mut guest, path)[1]), [100, 200, 300]);
    assert_eq!(site.entries(), ["file = 1", "folder/", "link -> file"]);
}

#[test]
fn a_path_cannot_leave_the_open_folder_that_it_starts_from() {
    let site = Site::new(&["a = 1", "d/e/b = 2"]);
    for mut guest in [site.guest(), site.program("/ws")] {
        guest.cwd = guest.open("d", OpenFlags::DIRECTORY, READ).unwrap();
        assert_eq!(guest.read("e/.././/e/b").as_deref(), Ok("2"));
        for path in ["..", "../a", "e/../../d/e/b", "/ws/a", "/"] {
            let results = [guest.stat(path).map(drop), guest.mkdir(path), guest.rename("e/b", path)];
            assert_eq!(results, [Err(ErrorCode::NotPermitted); 3], "{path}");
            assert!(guest.denials().contains("leave an open folder"));
        }
    }
}

#[test]
fn hard_links_in_scratch_share_one_file_until_the_last_is_gone() {
    let mut guest = Guest::program(Overlay::new(0, 0).with_tmp_bytes(3), Vec::new(), "/tmp");
    guest
        .write("a", "1")
        .and(guest.mkdir("d"))
        .and(guest.link("a", "d/b"))
        .and(guest.link("a", "c"))
        .unwrap();
    guest.append("d/b", "23").and(guest.rename("d", "e")).and(guest.rename("a", "c")).unwrap();
    let [a, b] = ["a", "e/b"].map(|path| guest.open(path, OpenFlags::empty(), READ).unwrap());
    assert_eq!(guest.call(async |host, _| Ok(host.is_same_object(fd(a), fd(b)).await.unwrap())), Ok(true));
    for (path, left) in [("a", 2), ("e/b", 1), ("c", 0)] {
        assert_eq!(guest.read(path).as_deref(), Ok("123"));
        guest.unlink(path).unwrap();
        assert_eq!(guest.call(async |host, _| host.stat(fd(a)).await).unwrap().link_count, left);
    }
    assert_eq!(guest.write("new", "4"), Err(ErrorCode::InsufficientSpace));
    [a, b].into_iter().for_each(|file| guest.close(file));
    guest.write("new", "456").unwrap();
}

#[test]
fn making_a_link_fails_for_the_usual_reasons_first_and_never_succeeds_in_a_mount() {
    use ErrorCode::{CrossDevice, Exist, NoEntry, NotDirectory, NotPermitted};
    let site = Site::new(&[]);
    for folder in ["/tmp", "/ws"] {
        let mut guest = site.program(folder);
        guest.write("a", "1").and(guest.mkdir("d")).unwrap();
        for (new, error) in [("a", Exist), ("d", Exist), ("d/", Exist), ("a/", NotDirectory), ("b/", NoEntry)]
        {
            assert_eq!([guest.link("a", new), guest.symlink("a", new)], [Err(error); 2], "{folder}/{new}");
        }
        assert_eq!([guest.link("missing", "b"), guest.link("d", "b")], [Err(NoEntry), Err(NotPermitted)]);
        assert_eq!(guest.link("a", "/home/alice/b"), Err(CrossDevice));
        assert_eq!(guest.denials(), "");
        assert_eq!([guest.link("a", "a"), guest.link("b", "b")], [Err(Exist), Err(NotPermitted)]);
        assert_eq!([guest.link("a", "/ws/b"), guest.symlink("a", "/ws/b")], [Err(NotPermitted); 2]);
        assert!(guest.denials().contains("no grant allows making a link"));
    }
}

#[test]
fn a_symbolic_link_is_followed_only_on_request_and_is_as_long_as_its_target() {
    let site = Site::new(&["a = 1"]);
    site.add(&format!("whole -> {}", site.path("a").display()));
    let mut guest = site.program("/tmp");
    guest.write("a", "1").and(guest.mkdir("d")).unwrap();
    guest
        .symlink("../a", "d/up")
        .and(guest.symlink("/tmp/a", "whole"))
        .and(guest.link("d/up", "d/same"))
        .unwrap();
    assert_eq!(guest.link("d/up", "out"), Err(ErrorCode::NotPermitted));
    guest
        .call(async |host, cwd| host.link_at(fd(cwd.rep()), FOLLOW, "d/up".into(), cwd, "b".into()).await)
        .unwrap();
    assert_eq!(lstat(&mut guest, "b").unwrap().type_, DescriptorType::RegularFile);
    for path in ["d/same", "whole", "/ws/whole"] {
        let (link, target) = (lstat(&mut guest, path).unwrap(), guest.read_link(path).unwrap());
        assert_eq!((link.type_, link.size), (DescriptorType::SymbolicLink, target.len() as u64), "{path}");
        assert_eq!(guest.stat(path).unwrap().size, 1, "{path}");
    }
}

#[test]
fn a_descriptor_tells_its_flags_and_takes_advice_only_if_it_is_a_file() {
    let site = Site::new(&["a = 1"]);
    let mut guest = site.guest();
    let synced = WRITE | DescriptorFlags::DATA_INTEGRITY_SYNC;
    for (asked, given) in
        [(DescriptorFlags::empty(), READ), (synced | DescriptorFlags::MUTATE_DIRECTORY, synced)]
    {
        let file = guest.open("a", OpenFlags::empty(), asked).unwrap();
        assert_eq!(guest.call(async |host, _| host.get_flags(fd(file)).await), Ok(given));
        guest.call(async |host, _| host.advise(fd(file), 9, 9, Advice::WillNeed).await).unwrap();
        guest.call(async |host, _| host.sync(fd(file)).await.and(host.sync_data(fd(file)).await)).unwrap();
    }
    let advised = guest.call(async |host, cwd| host.advise(cwd, 0, 0, Advice::Normal).await);
    assert_eq!((advised, guest.overlay.version()), (Err(ErrorCode::BadDescriptor), 0));
}

#[test]
fn a_metadata_hash_follows_a_file_and_not_its_name() {
    let site = Site::new(&["a = 1", "link -> a"]);
    let mut guest = site.guest();
    let hash = |guest: &mut Guest, lookup, path: &str| {
        guest.call(async |host, cwd| host.metadata_hash_at(cwd, lookup, path.into()).await).unwrap().lower
    };
    let file = guest.open("a", OpenFlags::empty(), READ).unwrap();
    let own = guest.call(async |host, _| host.metadata_hash(fd(file)).await).unwrap().lower;
    assert_eq!(hash(&mut guest, FOLLOW, "link"), own);
    assert_ne!(hash(&mut guest, PathFlags::empty(), "link"), own);
    guest.rename("a", "b").and(guest.append("b", "2")).and(guest.write("a", "1")).unwrap();
    assert_eq!(["a", "b"].map(|path| hash(&mut guest, FOLLOW, path) == own), [false, true]);
}
