//! A guest cannot make the host hold more than its limits allow.

use std::os::unix::fs::MetadataExt;

use super::guest::*;
use super::*;
use crate::files::client::MAX_OPEN;
use crate::files::view::CHUNK;

const FULL: Result<(), ErrorCode> = Err(ErrorCode::InsufficientSpace);

fn sparse_file(site: &Site, path: &str, size: u64) {
    fs::File::create(site.path(path)).unwrap().set_len(size).unwrap();
}

#[test]
fn every_way_to_grow_a_file_counts_against_the_byte_quota() {
    let site = Site::new(&[&format!("large = {}", "x".repeat(101))]);
    let mut guest = site.limited_guest(100, 10);
    guest.write("a", &"x".repeat(60)).and_then(|()| guest.write("b", &"x".repeat(40))).unwrap();
    let (diff, denials) = (guest.changes().diff(), guest.denials());
    assert_eq!(denials, "");
    let results = [
        guest.append("a", "x"),
        guest.write_at("a", 1 << 40, "x"),
        guest.write_at("a", u64::MAX, "x"),
        guest.set_size("a", 61),
        guest.set_size("a", u64::MAX),
        guest.write_at("large", 0, "y"),
    ];
    assert_eq!(results, [FULL; 6]);
    assert!(guest.denials().contains("more than 100 bytes of file changes; raise limits.staged_bytes"));
    assert_eq!(guest.changes().diff(), diff);
}

#[test]
fn a_deleted_file_counts_until_it_is_closed() {
    let site = Site::new(&[]);
    let mut guest = site.limited_guest(10, 1);
    let file = guest.open("a", OpenFlags::CREATE, READ | WRITE).unwrap();
    guest.unlink("a").and_then(|()| guest.write_open(file, None, "0123456789")).unwrap();
    assert_eq!(guest.write("b", "x"), FULL);
    assert_eq!(guest.read_open(file).unwrap(), "0123456789");
    guest.close(file);
    for _ in 0..3 {
        guest.write("b", "0123456789").unwrap();
        guest.rename("b", "c").and_then(|()| guest.unlink("c")).unwrap();
    }
}

#[test]
fn every_changed_path_counts_against_the_file_quota() {
    let site = Site::new(&["old = 1", "tree/a = 1", "tree/b = 1"]);
    let mut guest = site.limited_guest(100, 3);
    assert_eq!(guest.rename("tree", "moved"), FULL);
    assert!(guest.changes().is_empty());
    guest.mkdir("d").and_then(|()| guest.rename("tree/a", "a")).unwrap();
    let results = [guest.write("new", ""), guest.mkdir("new"), guest.unlink("old"), guest.append("old", "2")];
    assert_eq!(results, [FULL; 4]);
    assert!(guest.denials().contains("more than 3 files and folders; raise limits.staged_files"));
    assert_eq!(guest.changes().paths().len(), 3);
}

#[test]
fn mounts_share_one_quota() {
    let (site, other) = (Site::new(&[]), Site::new(&[]));
    let second = Mount { name: "other".to_owned(), ..other.mount() };
    let mut guest = Guest::new(
        Overlay::new(4, 2),
        vec![(site.mount(), MountAccess::Write), (second, MountAccess::Write)],
    );
    guest.write("a", "123").unwrap();
    guest.cwd = guest.preopens[1].0;
    assert_eq!([guest.write("b", "4"), guest.append("b", "5"), guest.mkdir("c")], [Ok(()), FULL, FULL]);
}

#[test]
fn long_and_deep_paths_are_refused() {
    let site = Site::new(&["two/levels/"]);
    let mut guest = site.guest();
    assert_eq!(guest.write(&"n".repeat(256), ""), Err(ErrorCode::NameTooLong));
    assert_eq!(guest.write(&format!("{}a", "./".repeat(5000)), ""), Err(ErrorCode::NameTooLong));
    assert_eq!(guest.write("a\0b", ""), Err(ErrorCode::Invalid));
    for (name, levels) in [("d".to_owned(), 64), ("n".repeat(255), 4)] {
        let refusal =
            (1..).find_map(|depth| Some((depth, guest.mkdir(&format!("{name}/").repeat(depth)).err()?)));
        assert_eq!(refusal, Some((levels + 1, ErrorCode::NameTooLong)));
    }
    assert_eq!(guest.rename("two", &format!("{}two", "d/".repeat(63))), Err(ErrorCode::NameTooLong));
}

#[test]
fn open_files_streams_and_listings_are_capped() {
    let site = Site::new(&["a = 1"]);
    let mut guest = site.guest();
    let open: Vec<_> =
        std::iter::from_fn(|| guest.open("a", OpenFlags::empty(), READ | WRITE).ok()).collect();
    assert_eq!(open.len(), MAX_OPEN - guest.preopens.len());
    let results = [
        guest.read_open(open[0]).map(drop),
        guest.write_open(open[0], None, "x"),
        guest.call(async |host, cwd| host.read_directory(cwd).await.map(drop)),
    ];
    assert_eq!(results, [Err(ErrorCode::InsufficientMemory); 3]);
    assert!(guest.denials().contains("must close some"));
    guest.close(open[1]);
    assert_eq!(guest.read_open(open[0]).unwrap(), "1");
}

#[test]
fn a_gigabyte_is_read_in_small_pieces() {
    let site = Site::new(&[]);
    sparse_file(&site, "log", 1 << 30);
    let mut guest = site.limited_guest(0, 0);
    let file = guest.open("log", OpenFlags::empty(), READ).unwrap();
    let (mut total, mut largest) = (0, 0);
    guest.stream(file, |chunk| (total, largest) = (total + chunk.len(), largest.max(chunk.len()))).unwrap();
    assert_eq!((total, largest), (1 << 30, CHUNK));
    for (offset, expected) in [(0, (CHUNK, false)), ((1 << 30) - 5, (5, true)), (u64::MAX, (0, true))] {
        let (bytes, at_end) =
            guest.call(async |host, _| host.read(fd(file), u64::MAX, offset).await).unwrap();
        assert_eq!((bytes.len(), at_end), expected);
    }
}

#[test]
fn a_large_file_is_moved_deleted_cut_and_appended_to_without_being_held() {
    const SIZE: u64 = 9 << 20;
    let site = Site::new(&[]);
    ["moves", "goes", "shrinks", "grows"].iter().for_each(|path| sparse_file(&site, path, SIZE));
    let meta = |path| fs::metadata(site.path(path)).unwrap();
    let inode = meta("moves").ino();
    let mut guest = site.limited_guest(5, 10);
    guest.rename("moves", "moved").and_then(|()| guest.unlink("goes")).unwrap();
    guest.set_size("shrinks", SIZE - 1).and_then(|()| guest.append("grows", "more\n")).unwrap();
    assert!(serde_json::to_string(&guest.changes()).unwrap().len() < 4000);
    let diff = guest.changes().diff();
    assert!(
        diff.contains("delete ws/goes\nold content is too long to show: 9437184 bytes, sha256 "),
        "{diff}"
    );
    assert!(diff.contains("keeps its first 9437184 bytes") && diff.contains("\n+more\n"), "{diff}");
    site.apply(&guest);
    assert_eq!(
        (meta("moved").ino(), meta("shrinks").len(), meta("grows").len()),
        (inode, SIZE - 1, SIZE + 5)
    );
    assert!(!site.path("goes").exists());
}

#[test]
fn a_very_large_file_is_summarised_in_the_diff_and_a_small_one_never_is() {
    let site = Site::new(&["large = old\n"]);
    let mut guest = site.limited_guest(40 << 20, 10);
    guest.write("large", &"a row\n".repeat(1000)).and_then(|()| guest.set_size("large", 33 << 20)).unwrap();
    guest.write("small", "shown\n").unwrap();
    let diff = guest.overlay.changes().unwrap().diff();
    assert!(diff.len() < 5000 && diff.contains("\nit starts so:\n+a row\n"), "{diff}");
    assert!(diff.contains("\nnew content is too long to show: 34603008 bytes, sha256 "), "{diff}");
    assert!(diff.ends_with("\n+shown\n"), "{diff}");
}
