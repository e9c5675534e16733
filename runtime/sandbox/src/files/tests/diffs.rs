//! What the person who approves a change is shown.

use std::time::{Duration, Instant};

use super::*;

fn diff_of_edit(old: &str, new: &str) -> String {
    let site = Site::new(&[&format!("a = {old}")]);
    let mut guest = site.limited_guest(8 << 20, 1);
    guest.write("a", new).unwrap();
    guest.changes().diff()
}

#[test]
fn an_edit_is_a_unified_diff() {
    let diff = diff_of_edit("1\n2\n3\n4\n5\n6\n", "1\n2\n3\n4\nfive\n6\n");
    assert_eq!(diff, "edit ws/a\n--- ws/a\n+++ ws/a\n@@ -2,5 +2,5 @@\n 2\n 3\n 4\n-5\n+five\n 6\n");
}

#[test]
fn every_kind_of_change_is_shown() {
    let site = Site::new(&["a = moved\n", "b = lost\n", "c = ", "d/", "e = 1\n", "l -> a"]);
    let mut guest = site.guest();
    guest.rename("a", "b").and_then(|()| guest.unlink("c")).and_then(|()| guest.rmdir("d")).unwrap();
    guest.rename("e", "f").and_then(|()| guest.append("f", "2\n")).unwrap();
    guest
        .mkdir("g")
        .and_then(|()| guest.write("g/empty", ""))
        .and_then(|()| guest.write("h", "new\n"))
        .unwrap();
    guest.unlink("l").unwrap();
    let expected = [
        "delete ws/b\n--- ws/b\n+++ /dev/null\n@@ -1 +0,0 @@\n-lost\n",
        "move ws/a to ws/b\n",
        "delete empty file ws/c\n",
        "delete folder ws/d\n",
        "move ws/e to ws/f\n--- ws/e\n+++ ws/f\n@@ -1 +1,2 @@\n 1\n+2\n",
        "create folder ws/g\n",
        "create empty file ws/g/empty\n",
        "create ws/h\n--- /dev/null\n+++ ws/h\n@@ -0,0 +1 @@\n+new\n",
        "delete link ws/l (points at a)\n",
    ];
    assert_eq!(guest.changes().diff(), expected.concat());
    let paths = guest.changes().paths();
    let names: Vec<_> = paths.iter().map(|changed| changed.path.to_str().unwrap()).collect();
    assert_eq!(names, ["a", "b", "c", "d", "e", "f", "g", "g/empty", "h", "l"]);
    assert!(paths.iter().all(|changed| changed.mount == "ws" && changed.root == site.root()));
}

#[test]
fn a_change_of_line_ends_or_of_the_final_newline_is_shown() {
    let diff = diff_of_edit("1\n", "1\r\n");
    assert!(diff.contains("\nline ends change from LF to CRLF\n") && diff.ends_with("-1\n+1\r\n"), "{diff}");
    assert!(diff_of_edit("1\n", "1").ends_with("-1\n+1\n\\ No newline at end of file\n"));
}

#[test]
fn binary_content_is_shown_by_size_and_hash() {
    let zero = "1 bytes, sha256 6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d";
    let diff = diff_of_edit("text\n", "\0");
    assert!(
        diff.contains(&format!("new content is binary: {zero}\n")) && diff.ends_with("-text\n"),
        "{diff}"
    );
    let diff = diff_of_edit("\0", "text\n");
    assert!(
        diff.contains(&format!("old content is binary: {zero}\n")) && diff.ends_with("+text\n"),
        "{diff}"
    );
}

#[test]
fn neither_names_nor_content_can_forge_a_heading() {
    let site = Site::new(&[]);
    let mut guest = site.guest();
    guest.write("a\ndelete b", "x\rdelete c\ndelete d\n++ e").unwrap();
    guest.write("x to y", "").and_then(|()| guest.write("z\u{202e}\u{2028}\"", "")).unwrap();
    let diff = guest.changes().diff();
    let headings: Vec<_> =
        diff.split_terminator('\n').filter(|line| !line.starts_with(['+', '-', '@', '\\'])).collect();
    let expected = [
        r#"create "ws/a\ndelete b""#,
        r#"create empty file "ws/x to y""#,
        r#"create empty file "ws/z\u{202e}\u{2028}\"""#,
    ];
    assert_eq!(headings, expected);
}

#[test]
fn a_hard_diff_ends_soon_and_is_still_whole() {
    let numbers = |step: usize| (0..60_000).map(|n| format!("{}\n", n * step % 1009)).collect::<String>();
    for (old, new) in [(numbers(7), numbers(11)), ("x\n".to_owned(), "\n".repeat(600_000))] {
        let start = Instant::now();
        let diff = diff_of_edit(&old, &new);
        assert!(start.elapsed() < Duration::from_secs(30));
        let changed = |sign| diff.lines().skip(3).filter(|line| line.starts_with(sign)).count();
        assert_eq!(old.lines().count() - changed('-'), new.lines().count() - changed('+'));
        assert!(changed('+') > 1000);
    }
}
