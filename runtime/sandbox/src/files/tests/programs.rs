//! The one tree that a program sees.

use wasmtime::component::Resource;
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::p2::bindings::cli::environment::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::DescriptorType;
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};

use super::guest::*;
use super::*;
use crate::denial::Denial;

fn with_hidden_mount(site: &Site, directory: &str) -> Guest {
    let hidden = Mount { name: "notes".to_owned(), ..site.mount() };
    let access = MountAccess::Hidden { denial: Denial::new("read", "read /notes", "add read") };
    Guest::program(Overlay::new(99, 9), vec![(site.mount(), MountAccess::Write), (hidden, access)], directory)
}

#[test]
fn the_root_lists_what_is_granted_and_a_hidden_mount_names_its_grant() {
    let site = Site::new(&["a = 1"]);
    let mut guest = with_hidden_mount(&site, "/notes");
    assert_eq!(guest.preopens.iter().map(|(_, name)| name).collect::<Vec<_>>(), ["/"]);
    assert_eq!(guest.list("/").unwrap(), ["dev", "home", "tmp", "ws"]);
    assert_eq!(guest.list("/home").unwrap(), ["alice"]);
    assert_eq!(guest.list("/dev").unwrap(), ["null", "stderr", "stdin", "stdout", "urandom", "zero"]);
    guest.write("tmp/x", "1").and_then(|()| guest.read("../tmp/x")).unwrap();
    assert_eq!(guest.denials(), "");
    for path in ["a", "/notes/a", "/ws/../notes/a", "/notes/sub/../../ws/a"] {
        assert_eq!(guest.read(path), Err(ErrorCode::Access), "{path}");
        assert_eq!(guest.denials(), "denied: read /notes; add read\n");
    }
}

#[test]
fn dots_cross_mounts_and_links_do_not() {
    let site = Site::new(&["d/e/", "a = 1", "deep -> d/e", "out -> ../tmp/x", "up -> ..", "root -> ."]);
    let mut guest = site.program("/ws");
    guest.write("/tmp/x", "2").unwrap();
    let paths =
        ["/ws/../tmp/x", "/../tmp/./x", "deep/../../../tmp/x", "root/../tmp/x", "/home/alice/../../tmp/x"];
    for path in paths {
        assert_eq!(guest.read(path).as_deref(), Ok("2"), "{path}");
    }
    assert_eq!(guest.read("missing/../../tmp/x"), Err(ErrorCode::NoEntry));
    assert_eq!(guest.read("../tmp/x/"), Err(ErrorCode::NotDirectory));
    assert_eq!(guest.denials(), "");
    for path in ["out", "up/tmp/x", "up/../tmp/x"] {
        assert_eq!(guest.read(path), Err(ErrorCode::NotPermitted), "{path}");
        assert!(guest.denials().contains("leave /ws"));
    }
    assert_eq!(guest.list("d/../..").unwrap(), ["dev", "home", "tmp", "ws"]);
    guest.cwd = guest.open("/", OpenFlags::DIRECTORY, READ).unwrap();
    assert_eq!(guest.read("ws/d/../../tmp/x").as_deref(), Ok("2"));
    assert_eq!(guest.rename("ws/d/../a", "tmp/a"), Err(ErrorCode::CrossDevice));
}

#[test]
fn a_write_outside_the_mounts_lists_the_places_to_write() {
    let site = Site::new(&["a = 1"]);
    let mut guest = with_hidden_mount(&site, "/ws");
    let missing = [guest.read("/etc/passwd").map(drop), guest.unlink("/x"), guest.rename("/x", "/ws/x")];
    assert_eq!((missing, guest.mkdir("/home")), ([Err(ErrorCode::NoEntry); 3], Err(ErrorCode::Exist)));
    assert_eq!(guest.denials(), "");
    let results = [
        guest.write("/x", ""),
        guest.write("/var/log/x", ""),
        guest.mkdir("/home/bob"),
        guest.rmdir("/home"),
        guest.unlink("/dev/null"),
        guest.rename("/ws/a", "/dev/null"),
        guest.rename("/ws/a", "/a"),
    ];
    assert_eq!(results, [Err(ErrorCode::ReadOnly); 7]);
    let denial = "denied: write to \"/x\"; no grant allows that; write in /ws or /tmp or /home/alice\n";
    assert!(guest.denials().starts_with(denial) && guest.changes().is_empty());
}

#[test]
fn a_path_is_relative_until_the_program_asks_for_its_folder() {
    let site = Site::new(&["d/a = inner", "a = outer"]);
    let mut guest = site.program("/ws/d");
    // As C and Rust send it, as Zig does, and as Go does.
    for path in ["a", "./a", "/ws/d/a", "ws/d/a"] {
        assert_eq!(guest.read(path).as_deref(), Ok("inner"), "{path}");
    }
    assert_eq!((guest.read("../a").unwrap(), guest.list(".").unwrap()), ("outer".into(), vec!["a".into()]));
    assert_eq!(guest.call(async |host, _| Ok(host.initial_cwd().unwrap())).unwrap().unwrap(), "/ws/d");
    assert_eq!((guest.read("a"), guest.read("ws/a")), (Err(ErrorCode::NoEntry), Ok("outer".into())));
}

#[test]
fn a_path_with_two_readings_takes_the_one_that_exists_or_is_refused() {
    let site = Site::new(&["tmp/near = 1", "tmp/both = 2", "tmp/sub/"]);
    let mut guest = site.program("/ws");
    guest.write("/tmp/far", "3").and_then(|()| guest.write("/tmp/both", "4")).unwrap();
    assert_eq!(["tmp/near", "tmp/far"].map(|path| guest.read(path).unwrap()), ["1", "3"]);
    assert_eq!(guest.read("tmp/neither"), Err(ErrorCode::NoEntry));
    guest.write("tmp/sub/new", "5").unwrap();
    assert_eq!((guest.read("/ws/tmp/sub/new").unwrap(), guest.denials()), ("5".into(), String::new()));
    assert_eq!([guest.read("tmp/both").map(drop), guest.write("tmp/new", "")], [Err(ErrorCode::Access); 2]);
    assert!(guest.denials().contains(r#"does not tell "/ws/tmp/both" from "/tmp/both""#));
    assert_eq!(site.program("/").list("tmp"), Ok(Vec::new()));
}

#[test]
fn devices_are_the_programs_own_streams_and_the_usual_sources() {
    let mut guest = Site::new(&[]).program("/tmp");
    let (stdout, stderr) = (MemoryOutputPipe::new(99), MemoryOutputPipe::new(99));
    let mut wasi = WasiCtx::builder();
    guest.wasi = wasi.stdin(MemoryInputPipe::new("in")).stdout(stdout.clone()).stderr(stderr.clone()).build();
    guest.write("/dev/stdout", "1").and_then(|()| guest.append("/dev/stdout", "2")).unwrap();
    guest.write("/dev/stderr", "3").and_then(|()| guest.write("/dev/null", "4")).unwrap();
    assert_eq!([stdout.contents(), stderr.contents()], ["12", "3"]);
    let stdin = guest.open("/dev/stdin", OpenFlags::empty(), READ).unwrap();
    assert_eq!([guest.read_open(stdin).unwrap(), guest.read("/dev/null").unwrap()], ["in", ""]);
    assert_eq!(guest.read_open(stdin), Err(ErrorCode::InvalidSeek));
    let [zeros, random, more] = ["/dev/zero", "/dev/urandom", "/dev/urandom"].map(|path| {
        let device = guest.open(path, OpenFlags::empty(), READ).unwrap();
        guest.call(async |host, _| host.read(fd(device), 16, 0).await).unwrap().0
    });
    assert!(zeros == [0; 16] && random.len() == 16 && random != more);
    assert_eq!(guest.stat("/dev/null").unwrap().type_, DescriptorType::CharacterDevice);
    assert_eq!(guest.read("/dev/null/x"), Err(ErrorCode::NotDirectory));
}

#[test]
fn looking_for_an_excluded_name_that_is_not_there_is_no_refusal() {
    let site = Site::new(&["repo/.git/HEAD = 1", "repo/.env = 2", "a = 3"]);
    let mut guest = site.program("/ws");
    for path in [".git", ".git/info/exclude", ".env", "/.git"] {
        assert_eq!(guest.read(path), Err(ErrorCode::NoEntry), "{path}");
    }
    assert_eq!(guest.hidden_names("/ws/repo").unwrap(), [".env", ".git"]);
    assert_eq!(guest.denials(), "");
    // Nothing tells what an excluded folder holds.
    let inside = ["repo/.git/HEAD", "repo/.git/missing"].map(|path| (guest.read(path), guest.denials()));
    assert!(inside[0] == inside[1] && inside[0].1.contains(r#"use "/ws/repo/.git""#));
    assert_eq!(guest.hidden_names("/ws/repo/.git").unwrap_err().code, "denied");
    let results = [
        guest.read("repo/.env").map(drop),
        guest.write(".env", ""),
        guest.mkdir(".git"),
        guest.rename("a", ".env"),
    ];
    assert_eq!(results, [Err(ErrorCode::Access); 4]);
    assert!(guest.denials().contains(r#"use "/ws/.env""#) && guest.changes().is_empty());
}

#[test]
fn a_listing_that_is_resumed_after_deletions_skips_nothing() {
    let site = Site::new(&["a = 1", "b = 2", "c = 3"]);
    let mut guest = site.program("/ws");
    let folder = guest.open(".", OpenFlags::DIRECTORY, READ).unwrap();
    let name_at = |guest: &mut Guest, index: usize| {
        let read = guest.call(async |host, _| {
            let (stream, mut entry) = (host.read_directory(fd(folder)).await?, None);
            for _ in 0..=index {
                entry = host.read_directory_entry(Resource::new_borrow(stream.rep())).await?;
            }
            Ok(entry.map(|entry| entry.name))
        });
        read.unwrap()
    };
    for (index, name) in ["a", "b"].into_iter().enumerate() {
        assert_eq!(name_at(&mut guest, index).unwrap(), name);
        guest.unlink(name).unwrap();
    }
    assert_eq!([3, 0].map(|index| name_at(&mut guest, index)), [None, Some("c".into())]);
}

#[test]
fn every_file_has_one_identity_however_it_is_asked_for() {
    let site = Site::new(&["a = 1", "b = 2"]);
    let mut guest = site.program("/ws");
    guest
        .rename("a", "c")
        .and_then(|()| guest.write("a", ""))
        .and_then(|()| guest.write("/tmp/a", ""))
        .unwrap();
    let mut seen = std::collections::HashSet::new();
    for path in ["/", "/dev", "/home", "/tmp", "/ws"] {
        let folder = guest.open(path, OpenFlags::DIRECTORY, READ).unwrap();
        let checked = guest.call(async |host, _| {
            let stream = host.read_directory(fd(folder)).await?;
            while let Some(entry) = host.read_directory_entry(Resource::new_borrow(stream.rep())).await? {
                let listed =
                    host.metadata_hash_at(fd(folder), PathFlags::empty(), entry.name.clone()).await?;
                let walked = host.metadata_hash_at(fd(folder), PathFlags::empty(), entry.name).await?;
                assert!(listed.lower == walked.lower && seen.insert(listed.lower));
            }
            Ok(())
        });
        checked.unwrap();
    }
    assert_eq!(seen.len(), 4 + 6 + 1 + 1 + 3);
}
