//! Modes: read from the disk, staged, shown and applied.

use super::*;
use crate::denial::Denial;

#[test]
fn a_mode_alone_is_a_change_that_is_shown_and_applied() {
    let site = Site::new(&["run = 1", "d/kept = 2", "link -> run"]);
    site.set_mode("run", 0o640);
    site.set_mode("d", 0o755);
    let mut guest = site.program("/ws");
    guest.set_mode("/ws/link", 0o750).and_then(|()| guest.set_mode("/ws/d", 0o700)).unwrap();
    assert_eq!((guest.mode("/ws/run"), guest.mode("/ws/d"), site.mode("run")), (Ok(0o750), Ok(0o700), 0o640));
    assert_eq!(guest.list("d").unwrap(), ["kept"]);
    let changes = guest.changes();
    let expected = "change the mode of ws/d\nold mode 040755\nnew mode 040700\n\
                    change the mode of ws/run\nold mode 100640\nnew mode 100750\n";
    assert!(changes.diff().ends_with(expected), "{}", changes.diff());
    assert!(!changes.is_applied() && changes.paths().len() == 2);
    site.apply(&guest);
    assert!(changes.is_applied());
    assert_eq!((site.mode("run"), site.mode("d")), (0o750, 0o700));
}

#[test]
fn a_mode_follows_its_file_through_edits_and_renames() {
    let site = Site::new(&["edited = 1", "d/moved = 2"]);
    let mut guest = site.program("/ws");
    guest
        .write("new", "3")
        .and_then(|()| guest.mkdir("made"))
        .and_then(|()| guest.write("made/a", ""))
        .unwrap();
    assert_eq!((guest.mode("/ws/new"), guest.mode("/ws/made")), (Ok(0o644), Ok(0o755)));
    for (path, mode) in [("edited", 0o701), ("d/moved", 0o702), ("d", 0o703), ("new", 0o704), ("made", 0o505)]
    {
        guest.set_mode(&format!("/ws/{path}"), mode).unwrap();
    }
    guest.append("edited", "!").and_then(|()| guest.rename("d", "e")).unwrap();
    assert!(guest.changes().diff().contains("create ws/new\nnew file mode 100704\n"));
    site.apply(&guest);
    let modes = ["edited", "e/moved", "e", "new", "made"].map(|path| site.mode(path));
    assert_eq!(modes, [0o701, 0o702, 0o703, 0o704, 0o505]);
    site.set_mode("made", 0o755);
}

#[test]
fn a_file_that_is_renamed_over_another_takes_its_mode_unless_it_was_given_one() {
    let names = ["edited", "staged", "given", "backed-up", "remade"];
    let site = Site::new(&[]);
    for name in names {
        site.add(&format!("{name} = 1"));
        site.set_mode(name, 0o755);
    }
    let mut guest = site.program("/ws");
    guest.set_mode("/ws/staged", 0o700).unwrap();
    guest.rename("backed-up", "backup").and_then(|()| guest.unlink("remade")).unwrap();
    guest.write("remade", "1").unwrap();
    for name in &names[..4] {
        guest.write("temp", "2").unwrap();
        if *name == "given" {
            guest.set_mode("/ws/temp", 0o600).unwrap();
        }
        guest.rename("temp", name).unwrap();
    }
    let expected = [0o755, 0o700, 0o600, 0o755, 0o644];
    assert_eq!(names.map(|name| guest.mode(&format!("/ws/{name}")).unwrap()), expected);
    assert_eq!(guest.changes().diff().matches("\nold mode 100755\n").count(), 3);
    site.apply(&guest);
    assert_eq!(names.map(|name| site.mode(name)), expected);
}

#[test]
fn a_mode_that_ends_as_it_began_asks_nothing() {
    let site = Site::new(&["a = 1", "d/"]);
    let guest = site.program("/ws");
    for path in ["a", "d"] {
        guest.set_mode(&format!("/ws/{path}"), 0o711).unwrap();
        guest.set_mode(&format!("/ws/{path}"), site.mode(path)).unwrap();
    }
    assert!(guest.changes().is_empty());
}

#[test]
fn a_mode_is_refused_where_a_write_is_and_so_are_set_id_bits() {
    let site = Site::new(&["a = 1", ".env = 2", "../outside = 3", "out -> ../outside"]);
    let guest = site.program("/ws");
    for (path, mode) in
        [("/ws/a", 0o4755), ("/ws", 0o2755), ("/ws/.env", 0o777), ("/ws/out", 0o777), ("/", 0o777)]
    {
        assert_eq!(guest.set_mode(path, mode).unwrap_err().code, "denied", "{path}");
        assert_eq!(guest.denials().lines().count(), 1, "{path}");
    }
    assert_eq!(guest.mode("/ws/.env").unwrap_err().code, "denied");
    assert_eq!(guest.mode("/ws/missing").unwrap_err().code, "not-found");
    assert_eq!(
        [guest.set_mode("a", 0), guest.set_mode("/ws/a", 0o100644)].map(|set| set.unwrap_err().code),
        ["invalid"; 2]
    );
    let access = MountAccess::Read { write_denial: Denial::new("write", "write", "add write") };
    let reader = Guest::new(guest.overlay.clone(), vec![(site.mount(), access)]);
    assert_eq!(reader.mode("/ws/a"), Ok(site.mode("a")));
    assert!(reader.set_mode("/ws/a", 0o777).is_err() && reader.denials().contains("add write"));
    assert_eq!(guest.overlay.version(), 0);
}

#[test]
fn a_mode_that_somebody_changed_meanwhile_is_not_overwritten() {
    let site = Site::new(&["a = 1"]);
    let guest = site.program("/ws");
    guest.set_mode("/ws/a", 0o755).unwrap();
    let waiting = guest.changes();
    site.set_mode("a", 0o400);
    assert!(matches!(waiting.apply(&site.journals()), Err(FileError::Changed { .. })));
    assert_eq!(site.mode("a"), 0o400);
}

#[test]
fn modes_are_all_set_or_none_is_after_a_crash_at_any_step() {
    for steps in 0.. {
        let site = Site::new(&["a = 1", "d/"]);
        let (guest, before) = (site.program("/ws"), ["a", "d"].map(|path| site.mode(path)));
        guest.set_mode("/ws/a", 0o711).and_then(|()| guest.set_mode("/ws/d", 0o711)).unwrap();
        let mut left = 0..steps;
        let mut crash = || left.next().map(drop).ok_or_else(|| std::io::Error::other("crash"));
        let result = crate::files::apply::apply(&guest.changes(), &site.journals(), &mut crash);
        crate::files::recover_files(&site.journals()).unwrap();
        let is_committed = matches!(result, Ok(()) | Err(FileError::Unfinished { .. }));
        assert_eq!(["a", "d"].map(|path| site.mode(path)), if is_committed { [0o711; 2] } else { before });
        if result.is_ok() {
            break;
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_is_among_the_hidden_ones() {
    use std::os::unix::ffi::OsStrExt;
    let site = Site::new(&["a = 1"]);
    fs::write(site.root().join(std::ffi::OsStr::from_bytes(b"caf\xe9")), "").unwrap();
    assert_eq!(site.guest().hidden_names("/ws").unwrap(), ["caf\u{fffd}"]);
}
