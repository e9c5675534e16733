//! Fuzzes the paths that a guest gives, and the patterns that exclude some of them.

use super::*;
use crate::fuzzer::fuzz;

#[test]
fn no_path_reads_or_changes_what_is_outside_or_excluded() {
    let site = Site::new(&[
        "a/b = open",
        "keys/note = open",
        "../outside = hidden",
        ".env = hidden",
        "a/.git/config = hidden",
        "keys/k.pem = hidden",
        "caf\u{e9} = hidden",
        "a/up -> ..",
        "out -> ../outside",
        "env -> a/up/.env",
        "loop -> loop",
    ]);
    let examples =
        ["a/b", "a/up/keys/note", "./a/../a//b", "a/new", "../ws/../outside", "keys/k.pem", "a/.git/config"];
    let words = [
        "..",
        "../",
        "./",
        "a/",
        "up/",
        "out",
        "env",
        ".env",
        ".ENV",
        ".git",
        "loop",
        "outside",
        "cafe\u{301}",
    ];
    let root = site.root().canonicalize().unwrap();
    fuzz(300, &examples, &words, |path| {
        let mut guest = site.guest();
        let read = guest.read(path);
        if let Ok(content) = &read {
            assert_eq!(content, "open");
            assert!(site.path(path).canonicalize().unwrap().starts_with(&root));
        }
        let written = guest.write(path, "new");
        let changed = guest.changes().paths();
        assert_eq!(changed.len(), usize::from(written.is_ok()));
        for changed in changed {
            assert!(changed.path.components().all(|part| matches!(part, std::path::Component::Normal(_))));
            assert!(!site.mount().excludes(&changed.path));
            assert_ne!(fs::read_to_string(root.join(changed.path)).ok().as_deref(), Some("hidden"));
        }
        read.is_ok() || written.is_ok()
    });
}

#[test]
fn a_plain_pattern_excludes_its_path_in_any_case_and_all_below_it() {
    fuzz(
        500,
        &[".env", "keys/*.pem", "./Drafts/", "caf\u{e9}/{a,b}"],
        &["**", "?", "!", "..", "[a-z]"],
        |pattern| {
            let Ok(exclude) = Excludes::new(&[pattern.into()], &[]) else { return false };
            let mount = Mount {
                name: "ws".into(),
                root: PathBuf::new(),
                writable: true,
                exclude,
                ..Mount::default()
            };
            assert!(!mount.excludes(Path::new("")));
            if !pattern.contains(['*', '?', '[', ']', '{', '}', '\\']) {
                for path in [pattern.to_owned(), pattern.to_uppercase(), format!("{pattern}/below")] {
                    assert!(mount.excludes(Path::new(&path)), "{path}");
                }
            }
            true
        },
    );
}
