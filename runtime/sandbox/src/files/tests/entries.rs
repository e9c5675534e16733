//! A mount that is made of separate files and folders, as `/skills` and `/uploads` are.

use std::sync::Arc;

use alice_documents::Capabilities;

use super::*;
use crate::Authority;
use crate::files::{Files, Layout, Protected};

fn mount(site: &Site) -> Mount {
    let entries = [("one", "a"), ("inner", "a/b"), ("note.txt", "media/17"), ("gone", "missing")];
    let protected = Protected { private: vec![site.root(), site.path("a/own")], ..Protected::default() };
    Mount {
        name: "skills".to_owned(),
        exclude: Excludes::new(&[".*".to_owned()], &[]).unwrap().with_protected(Arc::new(protected)),
        granted_with: Some("ws".to_owned()),
        entries: Some(Arc::new(entries.map(|(name, path)| (name.to_owned(), site.path(path))).into())),
        ..Mount::default()
    }
}

#[test]
fn entries_read_as_one_folder_that_shows_nothing_around_them() {
    let site =
        Site::new(&["a/x = 1", "a/b/y = 2", "a/.key = 3", "a/own = 4", "media/17 = 5", "media/18 = 6"]);
    site.add("a/out -> ../media/18");
    site.add(&format!("a/b/absolute -> {}", site.path("a/b/y").display()));
    fs::hard_link(site.path("media/18"), site.path("a/linked")).unwrap();
    fs::hard_link(site.path("media/17"), site.0.path().join("backup")).unwrap();
    let mounts = || vec![(mount(&site), MountAccess::Write)];
    let (tool, program) =
        (Guest::new(Overlay::new(9, 9), mounts()), Guest::program(Overlay::new(9, 9), mounts(), "/skills"));
    for mut guest in [tool, program] {
        assert_eq!(guest.list(".").unwrap(), ["inner", "note.txt", "one"]);
        assert_eq!(guest.list("one").unwrap(), ["b", "linked", "out", "x"]);
        let paths = ["one/x", "one/b/y", "one/../inner/absolute", "note.txt"];
        assert_eq!(paths.map(|path| guest.read(path).unwrap()), ["1", "2", "2", "5"]);
        assert_eq!(guest.read_link("inner/absolute").unwrap(), "/skills/inner/y");
        for path in ["gone", "18", "one/out", "inner/../x"] {
            assert_eq!(guest.read(path), Err(ErrorCode::NoEntry), "{path}");
        }
        assert_eq!(guest.read("note.txt/../18"), Err(ErrorCode::NotDirectory));
        assert_eq!(guest.denials(), "");
        for path in ["one/.key", "one/own", "one/linked"] {
            assert_eq!(guest.read(path), Err(ErrorCode::Access), "{path}");
        }
        let writes = [guest.write("new", ""), guest.append("one/x", "!"), guest.unlink("note.txt")];
        assert_eq!(writes, [Err(ErrorCode::ReadOnly); 3]);
        assert!(guest.changes().is_empty());
    }
}

#[test]
fn a_mount_comes_with_another_or_by_name_and_is_never_the_working_one() {
    let site = Site::new(&[]);
    let reading = |name: &str| Capabilities { read: vec![name.to_owned()], ..Capabilities::default() };
    let authority = |granted| Authority::new("a", &reading("*"), &reading(granted), Vec::new()).unwrap();
    assert_eq!(
        ["ws", "skills", "other"].map(|name| authority(name).may_read(&mount(&site))),
        [true, true, false]
    );
    assert!(!authority("ws").may_read(&Mount { name: "skills".to_owned(), ..site.mount() }));

    let mounts =
        [mount(&site), site.mount()].map(|mount| (mount.clone(), authority("skills").view(&mount, false)));
    let layout = Layout::Tool { has_tmp: false };
    let files =
        Files::new(&Overlay::new(0, 0), mounts.into(), layout, Default::default(), &Default::default());
    assert_eq!(files.initial_cwd().unwrap(), "/ws");
}
