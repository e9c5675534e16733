//! Rules that come from outside a mount's own table: other mounts, hard links, homes and disks.

use std::sync::Arc;

use super::*;
use crate::files::Protected;

fn mount(name: &str, root: PathBuf, writable: bool, globs: &[&str]) -> Mount {
    let globs: Vec<_> = globs.iter().map(|glob| glob.to_string()).collect();
    let exclude = Excludes::new(&globs, &[]).unwrap().with_credentials(&[]).unwrap();
    Mount { name: name.to_owned(), root, writable, exclude, ..Mount::default() }
}

fn guest(mount: &Mount, protected: Protected) -> Guest {
    let mount = Mount { exclude: mount.exclude.clone().with_protected(Arc::new(protected)), ..mount.clone() };
    Guest::new(Overlay::new(1 << 20, 100), vec![(mount, MountAccess::Write)])
}

fn among(mount: &Mount, other: &Mount) -> Guest {
    guest(mount, Protected { mounts: vec![mount.clone(), other.clone()], ..Protected::default() })
}

#[test]
fn an_inner_mounts_rules_hold_through_the_mount_around_it() {
    let site = Site::new(&[
        "a = 1",
        "b.csv = 2",
        "in/docs/c = 3",
        "in/docs/d.csv = 4",
        "in/docs2/",
        "link -> in/docs",
    ]);
    let inner = mount("docs", site.path("in/docs"), false, &["*.csv"]);
    let mut guest = among(&site.mount(), &inner);
    assert_eq!(guest.read("in/docs/c").as_deref(), Ok("3"));
    assert_eq!(guest.read("b.csv").as_deref(), Ok("2"));
    assert_eq!(guest.read("link/d.csv"), Err(ErrorCode::Access));
    assert_eq!(guest.list("in/docs").unwrap(), ["c"]);
    assert!(guest.denials().contains("excluded from the mount `docs`"));

    fs::remove_file(site.path("in/docs/d.csv")).unwrap();
    let refused = [
        guest.write("in/docs/c", "x"),
        guest.append("link/c", "x"),
        guest.write("in/DOCS", "x"),
        guest.write("in/docs/new", "x"),
        guest.unlink("in/docs/c"),
        guest.rename("a", "in/docs/a"),
        guest.rename("in/docs/c", "c"),
        guest.rename("in", "out"),
    ];
    assert_eq!(refused, [Err(ErrorCode::ReadOnly); 8]);
    assert!(guest.denials().contains("the mount `docs`, which is read-only") && guest.changes().is_empty());
    guest.write("in/docs2/new", "x").unwrap();
}

#[test]
fn an_inner_mount_keeps_the_outer_excludes_but_may_be_writable_or_let_a_folder_in() {
    let site = Site::new(&["sub/a = 1", "sub/private/b = 2"]);
    let outer = mount("all", site.root(), false, &["sub/private"]);
    let mut sub = among(&mount("sub", site.path("sub"), true, &[]), &outer);
    assert_eq!(sub.read("private/b"), Err(ErrorCode::Access));
    sub.write("a", "x").unwrap();

    let mut private = among(&mount("private", site.path("sub/private"), true, &[]), &outer);
    assert_eq!(private.read("b").as_deref(), Ok("2"));
    let mut twin = among(&mount("twin", site.root(), true, &[]), &outer);
    assert_eq!(twin.write("sub/a", "x"), Err(ErrorCode::ReadOnly));
}

#[test]
fn a_mount_that_lets_git_in_is_not_overruled_by_anothers_default() {
    let site = Site::new(&["sub/.git/HEAD = 1"]);
    let outer = mount("all", site.root(), false, &[".git"]);
    assert_eq!(
        among(&mount("sub", site.path("sub"), true, &[]), &outer).read(".git/HEAD").as_deref(),
        Ok("1")
    );
}

#[test]
fn a_hard_link_does_not_let_in_a_credential_or_a_private_file() {
    let files = [
        "deep/id_rsa = 1",
        "../home/secrets/key = 2",
        "node_modules/a/index.js = 3",
        "snapshot/b = 4",
        "shared = 5",
        "empty.pem = ",
    ];
    let site = Site::new(&files);
    for (number, file) in files.iter().enumerate() {
        let (original, _) = file.split_once(" =").unwrap();
        fs::hard_link(site.path(original), site.path(&number.to_string())).unwrap();
    }
    let protected = Protected { private: vec![site.0.path().join("home/secrets")], ..Protected::default() };
    let mut guest = guest(&mount("ws", site.root(), true, &["node_modules", "snapshot"]), protected);
    for link in ["0", "1"] {
        let refused = [
            guest.read(link).map(drop),
            guest.append(link, "x"),
            guest.rename(link, "new"),
            guest.unlink(link),
        ];
        assert_eq!(refused, [Err(ErrorCode::Access); 4], "{link}");
        assert!(guest.denials().contains("a hard link to a credential file or to a private file"));
    }
    assert_eq!(["2", "3", "4", "5"].map(|link| guest.read(link).unwrap()), ["3", "4", "5", ""]);
}

#[test]
fn a_home_is_excluded_at_any_depth() {
    let site = Site::new(&[
        "a/b/home/data/token = 1",
        "a/b/home/secrets/key = 2",
        "a/b/home/notes = 3",
        "a/secrets/c = 4",
    ]);
    let home_entries = vec!["data".into(), "secrets".into()];
    let mut guest = guest(
        &site.mount(),
        Protected { home_marker: "data/token".into(), home_entries, ..Protected::default() },
    );
    assert_eq!(guest.list("a/b/home").unwrap(), ["notes"]);
    assert_eq!(guest.read("a/b/home/secrets/key"), Err(ErrorCode::Access));
    assert_eq!(guest.rename("a/b", "c"), Err(ErrorCode::Access));
    assert_eq!(guest.read("a/secrets/c").as_deref(), Ok("4"));
}

#[test]
fn the_folder_that_an_unplugged_disk_leaves_behind_is_not_taken_for_the_disk() {
    // Mounting needs privileges, so a link to a mount point stands in for the disk. Nothing is applied there.
    let site = Site::new(&["disk -> /dev"]);
    let (usb, disks_dir) = (mount("usb", site.path("disk"), true, &[]), site.0.path().join("disks"));
    let new_guest = || guest(&usb, Protected { disks_dir: Some(disks_dir.clone()), ..Protected::default() });
    let mut before = new_guest();
    before.write("notes.txt", "x").unwrap();
    let waiting = before.changes();

    fs::remove_file(site.path("disk")).unwrap();
    site.add("disk/");
    assert!(matches!(waiting.apply(&site.journals()), Err(FileError::Unplugged(_))));
    for mut guest in [before, new_guest()] {
        assert_eq!(guest.list(".").unwrap_err(), ErrorCode::NoDevice);
        assert!(guest.denials().contains("is not there; plug it in, or delete"));
    }
    assert_eq!(site.entries(), ["disk/"]);

    fs::remove_dir_all(&disks_dir).unwrap();
    new_guest().write("notes.txt", "x").unwrap();
}
