//! What a guest cannot reach: outside a mount, excluded paths, and mounts that it was not granted.

use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorType, NewTimestamp};

use super::guest::*;
use super::*;
use crate::denial::Denial;

/// Every way to use a path fails with `code` and records a denial that says `why`.
fn assert_unreachable(guest: &mut Guest, path: &str, code: ErrorCode, why: &str) {
    let below = format!("{path}/x");
    let results = [
        guest.read(path).map(drop),
        guest.stat(path).map(drop),
        guest.list(path).map(drop),
        guest.write(path, "x"),
        guest.mkdir(&below),
        guest.unlink(&below),
        guest.rmdir(&below),
        guest.read_link(&below).map(drop),
        guest.rename(&below, "taken"),
        guest.rename("plain", &below),
    ];
    assert_eq!(results, [Err(code); 10], "{path}");
    let denials = guest.denials();
    assert!(denials.contains(why), "{path}: {denials}");
    assert!(guest.changes().is_empty());
}

fn denial(remedy: &str) -> Denial {
    Denial { capability: "write".to_owned(), action: "use ws".to_owned(), remedy: remedy.to_owned() }
}

#[test]
fn neither_dots_nor_links_lead_out_of_a_mount() {
    let site = Site::new(&[
        "plain = 1",
        "../outside = secret",
        "sub/up -> ../..",
        "out -> ../outside",
        "hop -> out",
    ]);
    site.add(&format!("absolute -> {}", site.0.path().join("outside").display()));
    site.add(&format!("dotted -> {}", site.path("../outside").display()));
    site.add("sub/root -> ..");
    let outside = site.0.path().join("outside").display().to_string();
    let paths = ["..", "../outside", "sub/../../outside", "../ws/plain", "sub/up/outside", "sub/root/.."];
    for path in paths.into_iter().chain(["out", "hop", "absolute", "dotted", &outside]) {
        assert_unreachable(&mut site.guest(), path, ErrorCode::NotPermitted, "leave /ws");
    }
    assert_eq!(site.guest().read_link("absolute"), Err(ErrorCode::NotPermitted));
    assert_eq!(site.guest().read("out/"), Err(ErrorCode::NotPermitted));
    assert_eq!(site.guest().write("out/", "x"), Err(ErrorCode::IsDirectory));
}

#[test]
fn links_that_stay_inside_work() {
    let site = Site::new(&["a/file = 1", "b/link -> ../a/file", "loop -> loop"]);
    site.add(&format!("b/absolute -> {}", site.path("a").display()));
    let mut guest = site.guest();
    guest.append("b/link", "2").unwrap();
    assert_eq!(guest.read("b/absolute/file").unwrap(), "12");
    assert_eq!(guest.read_link("b/absolute").unwrap(), "/ws/a");
    assert_eq!(guest.read("loop"), Err(ErrorCode::Loop));
    guest.rename("b", "c").unwrap();
    site.apply(&guest);
    assert_eq!(fs::read_to_string(site.path("a/file")).unwrap(), "12");
    assert_eq!(fs::read_link(site.path("c/link")).unwrap(), Path::new("../a/file"));
    assert_eq!(guest.denials(), "");
}

#[test]
fn a_link_cannot_be_made_or_moved_to_point_outside() {
    let site = Site::new(&["file = 1", "a/b/link -> ../../file"]);
    let mut guest = site.guest();
    let results = [
        guest.call(async |host, cwd| host.symlink_at(cwd, "file".into(), "soft".into()).await),
        guest.call(async |host, cwd| {
            host.link_at(fd(cwd.rep()), FOLLOW, "file".into(), cwd, "hard".into()).await
        }),
        guest.rename("a/b/link", "link"),
        guest.rename("a/b", "b"),
    ];
    assert_eq!(results, [Err(ErrorCode::NotPermitted); 4]);
    assert_eq!(guest.denials().lines().count(), 4);
    assert!(guest.changes().is_empty());
}

#[test]
fn an_excluded_path_cannot_be_reached_by_any_spelling_or_link() {
    let site = Site::new(&[
        "plain = 1",
        ".env = secret",
        "sub/.git/config = secret",
        "keys/a.pem = secret",
        "data/",
    ]);
    ["alias -> .env", "repo -> sub/.git", "k -> keys"].iter().for_each(|link| site.add(link));
    let direct = [".env", "sub/../.env", "sub/.env", "sub/.git/config", "sub/.git/../../plain", "data/[own]"];
    let linked = ["alias", "repo/config", "k/a.pem"];
    let respelt = [".ENV", "sub/.Git", "keys/A.PEM", "data/[OWN]", "CAFE\u{301}", "sub/.g\u{200c}it"];
    for path in direct.into_iter().chain(linked).chain(respelt) {
        assert_unreachable(&mut site.guest(), path, ErrorCode::Access, "excluded from the mount `ws`");
    }
}

#[test]
fn excluded_paths_are_missing_from_listings() {
    let site = Site::new(&[".env = 1", ".env.example = 1", ".git/", "keys/a.pem = 1", "keys/old/b.pem = 1"]);
    let mut guest = site.guest();
    assert_eq!(guest.list(".").unwrap(), [".env.example", "keys"]);
    assert_eq!(guest.list("keys").unwrap(), ["old"]);
    assert_eq!(guest.list("keys/old").unwrap(), ["b.pem"]);
    assert_eq!(guest.denials(), "");
}

#[test]
fn renaming_a_folder_neither_uncovers_nor_plants_an_excluded_path() {
    let site = Site::new(&[
        "keys/a.pem = secret",
        "repo/deep/.git/config = secret",
        "mine/[own] = planted",
        "empty/",
    ]);
    let mut guest = site.guest();
    let results = [
        guest.rename("keys", "open"),
        guest.rename("repo", "open"),
        guest.rename("mine", "data"),
        guest.rename("empty", "keys"),
        guest.rmdir("keys"),
    ];
    assert_eq!(results, [Err(ErrorCode::Access); 5]);
    assert!(guest.denials().contains("/ws/data/[own]"));
    assert!(guest.changes().is_empty());
}

#[test]
fn exclude_patterns_follow_gitignore() {
    let mount = |glob: &str| {
        let exclude = Excludes::new(&[glob.to_owned()], &[])?;
        Ok::<_, FileError>(Mount {
            name: "ws".to_owned(),
            root: PathBuf::new(),
            writable: true,
            exclude,
            ..Mount::default()
        })
    };
    for (glob, excluded, allowed) in [
        ("*.key", "a/b.key", "a/b.keys"),
        ("/top", "top/a", "a/top"),
        ("./top", "./top", "a/top"),
        ("build/", "a/build/b", "builds"),
        ("a/**/z", "a/b/c/z", "b/a/z"),
        ("secret", "\u{17f}ecret", "secre"),
        ("*", "a", ""),
    ] {
        let mount = mount(glob).unwrap();
        assert!(mount.excludes(Path::new(excluded)) && !mount.excludes(Path::new(allowed)), "{glob}");
    }
    for glob in ["", "/", "!keep", "../up", "a[b"] {
        assert!(matches!(mount(glob), Err(FileError::BadExclude { .. })), "{glob}");
    }
    assert!(Excludes::new(&[], &["/absolute".into()]).is_err());
}

#[test]
fn a_read_only_mount_refuses_every_write_and_names_the_grant() {
    let site = Site::new(&["a = 1", "d/"]);
    let access = MountAccess::Read { write_denial: denial("add write") };
    let mut guest = Guest::new(Overlay::new(100, 100), vec![(site.mount(), access)]);
    let file = guest.open("a", OpenFlags::empty(), READ).unwrap();
    assert_eq!((guest.read_open(file).unwrap(), guest.denials()), ("1".to_owned(), String::new()));
    let results = [
        guest.write("new", ""),
        guest.append("a", "2"),
        guest.open("a", OpenFlags::TRUNCATE, READ).map(drop),
        guest.mkdir("new"),
        guest.rmdir("d"),
        guest.unlink("a"),
        guest.rename("a", "b"),
        guest.call(async |host, _| host.set_times(fd(file), NewTimestamp::Now, NewTimestamp::Now).await),
    ];
    assert_eq!(results, [Err(ErrorCode::ReadOnly); 8]);
    assert_eq!(guest.write_open(file, None, "2"), Err(ErrorCode::BadDescriptor));
    assert_eq!(guest.denials(), "denied: use ws; add write\n");
    assert_eq!(guest.overlay.version(), 0);
}

#[test]
fn a_mount_that_was_not_granted_shows_nothing_and_names_the_grant() {
    let site = Site::new(&["plain = 1"]);
    let access = MountAccess::Hidden { denial: denial("add read") };
    let mut guest = Guest::new(Overlay::new(100, 100), vec![(site.mount(), access)]);
    assert_eq!(guest.call(async |host, cwd| host.get_type(cwd).await), Ok(DescriptorType::Directory));
    assert_eq!(guest.denials(), "");
    assert_eq!(
        guest.call(async |host, cwd| host.read_directory(cwd).await.map(drop)),
        Err(ErrorCode::Access)
    );
    assert_unreachable(&mut guest, "plain", ErrorCode::Access, "add read");
}

#[test]
fn a_pipe_is_listed_but_never_opened() {
    let site = Site::new(&["swapped = 1"]);
    let mut guest = site.guest();
    let file = guest.open("swapped", OpenFlags::empty(), READ).unwrap();
    fs::remove_file(site.path("swapped")).unwrap();
    let made = std::process::Command::new("mkfifo").args([site.path("pipe"), site.path("swapped")]).status();
    assert!(made.unwrap().success());
    assert_eq!(guest.list(".").unwrap(), ["pipe", "swapped"]);
    assert_eq!(guest.read("pipe"), Err(ErrorCode::Unsupported));
    assert_eq!(guest.write("pipe", "x"), Err(ErrorCode::Unsupported));
    assert_eq!(guest.read_open(file), Err(ErrorCode::Unsupported));
    guest.rename("pipe", "moved").and_then(|()| guest.unlink("swapped")).unwrap();
    site.apply(&guest);
    assert_eq!(site.entries(), ["moved|"]);
}
