//! `/tmp` and `/home/alice`, which are in memory.

use super::*;
use crate::files::Layout;
use crate::files::overlay::MAX_SCRATCH_FILES;

#[test]
fn scratch_is_shared_within_a_call_and_is_no_change() {
    let overlay = Overlay::new(0, 0);
    let checkpoint = overlay.checkpoint();
    let mut first = Guest::program(overlay.clone(), Vec::new(), "/tmp");
    first.mkdir("d").and_then(|()| first.write("d/a", "1")).and_then(|()| first.rename("d", "e")).unwrap();
    first.write("/home/alice/b", "2").unwrap();
    first.set_mode("/tmp/e/a", 0o700).unwrap();
    assert!(overlay.version() == 0 && first.changes().is_empty());
    overlay.rollback(checkpoint);

    let mut second = Guest::program(overlay.clone(), Vec::new(), "/home/alice");
    assert_eq!(["/tmp/e/a", "b"].map(|path| second.read(path).unwrap()), ["1", "2"]);
    assert_eq!(second.mode("/tmp/e/a"), Ok(0o700));
    let mut tool = Guest::with_layout(overlay, Vec::new(), Layout::Tool { has_tmp: true });
    assert_eq!(tool.preopens.iter().map(|(_, name)| name).collect::<Vec<_>>(), ["/tmp"]);
    assert_eq!(
        (tool.read("e/a"), tool.read("../home/alice/b")),
        (Ok("1".into()), Err(ErrorCode::NotPermitted))
    );
    assert_eq!(Guest::program(Overlay::new(0, 0), Vec::new(), "/tmp").list("."), Ok(Vec::new()));
}

#[test]
fn scratch_is_bounded_in_bytes_and_in_files() {
    let mut guest = Guest::program(Overlay::new(0, 0).with_tmp_bytes(5), Vec::new(), "/tmp");
    guest.write("a", "123").unwrap();
    let results =
        [guest.write("/home/alice/b", "456"), guest.set_size("a", u64::MAX), guest.symlink("long", "c")];
    assert_eq!(results, [Err(ErrorCode::InsufficientSpace); 3]);
    assert!(
        guest.denials().contains("more than 5 bytes in /tmp and /home/alice; delete files there, or raise")
    );
    guest.unlink("a").and_then(|()| guest.write("/home/alice/b", "456")).unwrap();
    let made = (0..).take_while(|number| guest.mkdir(&format!("/tmp/{number}")).is_ok()).count();
    assert_eq!(made as u64, MAX_SCRATCH_FILES - 1);
    assert!(guest.denials().contains("files and folders in /tmp"));
}

#[test]
fn a_link_can_be_made_in_scratch_if_it_points_inside() {
    let site = Site::new(&["a = 1"]);
    let mut guest = site.program("/tmp");
    guest.mkdir("d").and_then(|()| guest.write("a", "2")).unwrap();
    guest.symlink("../a", "d/near").and_then(|()| guest.symlink("/tmp/d", "far")).unwrap();
    assert_eq!(guest.read("far/near").as_deref(), Ok("2"));
    assert_eq!(["d/near", "far"].map(|path| guest.read_link(path).unwrap()), ["../a", "/tmp/d"]);
    assert_eq!(guest.symlink("a", "far"), Err(ErrorCode::Exist));
    let results = [
        guest.symlink("/ws/a", "out"),
        guest.symlink("../ws/a", "out"),
        guest.symlink("/tmp/../ws/a", "d/out"),
        guest.symlink("a", "/ws/link"),
        guest.rename("d/near", "near"),
    ];
    assert_eq!(results, [Err(ErrorCode::NotPermitted); 5]);
}

#[test]
fn an_operators_mount_wins_over_scratch_and_devices() {
    let site = Site::new(&["a = 1"]);
    let mount = |name: &str| (Mount { name: name.to_owned(), ..site.mount() }, MountAccess::Write);
    let mut guest = Guest::program(Overlay::new(9, 9), ["tmp", "home", "dev"].map(mount).into(), "/");
    assert_eq!(["tmp", "home", "dev"].map(|path| guest.list(path).unwrap()), [["a"]; 3]);
}
