//! The compiler process and the cache of what it makes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use alice_sandbox::{LoadError, Sandbox, SandboxOptions};
use rustix::process::{Pid, test_kill_process};
use tempfile::TempDir;

use crate::support::{Tiny, options, says, until};

/// A new cache, with a compiler that runs the shell command `first` in the folder above it.
fn sandbox_in(home: &TempDir, first: &str) -> Result<Sandbox, LoadError> {
    let script = format!("cd '{}'; {first}; exec \"$0\" \"$@\"", home.path().display());
    let compiler = [vec!["/bin/sh".into(), "-c".into(), script.into()], options().compiler].concat();
    Sandbox::new(SandboxOptions { cache_dir: home.path().join("cache"), compiler, ..options() })
}

async fn load(home: &TempDir, first: &str) -> Result<String, LoadError> {
    let addon = sandbox_in(home, first)?.load(Tiny::health("{}").addon().into(), None).await?;
    Ok(addon.manifest.name.clone())
}

const COUNT: &str = "echo >> compiles";

fn compiles(home: &TempDir) -> u64 {
    fs::metadata(home.path().join("compiles")).unwrap().len()
}

fn inside(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn folder(home: &TempDir) -> PathBuf {
    inside(&home.path().join("cache")).remove(0)
}

fn entry(home: &TempDir, extension: &str) -> PathBuf {
    inside(&folder(home)).into_iter().find(|path| path.extension() == Some(extension.as_ref())).unwrap()
}

#[tokio::test]
async fn sandboxes_that_share_a_cache_compile_and_describe_once() {
    let home = TempDir::new().unwrap();
    let loads = futures_util::future::join_all([(); 4].map(|()| load(&home, COUNT))).await;
    assert!(loads.into_iter().all(|name| name.unwrap() == "tiny"));
    let described = || fs::metadata(entry(&home, "about")).unwrap().modified().unwrap();
    let before = described();
    assert_eq!(load(&home, COUNT).await.unwrap(), "tiny");
    assert_eq!((compiles(&home), described()), (1, before));
}

#[tokio::test]
async fn a_damaged_entry_is_rebuilt() {
    let home = TempDir::new().unwrap();
    load(&home, COUNT).await.unwrap();
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| {
            let name = bytes.windows(4).position(|word| word == b"tiny").unwrap();
            bytes[name] = b'w';
        },
    ];
    for (round, damage) in (2..).zip(damages) {
        for path in [entry(&home, "code"), entry(&home, "about")] {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::remove_file(&path).and_then(|()| fs::write(&path, bytes)).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        }
        assert_eq!(load(&home, COUNT).await.unwrap(), "tiny");
        assert_eq!(compiles(&home), round);
    }
}

#[tokio::test]
async fn the_cache_may_be_deleted_at_any_time() {
    let home = TempDir::new().unwrap();
    let sandbox = sandbox_in(&home, COUNT).unwrap();
    for round in 1..=2 {
        sandbox.load(Tiny::health("{}").addon().into(), None).await.unwrap();
        assert_eq!(compiles(&home), round);
        fs::remove_dir_all(home.path().join("cache")).unwrap();
    }
}

#[tokio::test]
async fn code_that_another_user_could_write_is_never_run() {
    let home = TempDir::new().unwrap();
    load(&home, COUNT).await.unwrap();
    assert_eq!(fs::metadata(folder(&home)).unwrap().permissions().mode() & 0o777, 0o700);
    fs::set_permissions(entry(&home, "code"), fs::Permissions::from_mode(0o666)).unwrap();
    load(&home, COUNT).await.unwrap();
    assert_eq!(compiles(&home), 2);

    fs::set_permissions(folder(&home), fs::Permissions::from_mode(0o777)).unwrap();
    says(load(&home, COUNT).await.unwrap_err(), "another user could write to it");
}

#[tokio::test]
async fn a_compiler_that_dies_is_reported_and_leaves_nothing_behind() {
    let home = TempDir::new().unwrap();
    for (first, cause) in
        [("kill -9 $$", "SIGKILL"), ("echo oops >&2; exit 3", "oops"), ("exit 0", "without a result")]
    {
        let error = load(&home, first).await.unwrap_err();
        assert!(matches!(error, LoadError::Compiler(_)));
        says(error, cause);
    }
    assert_eq!(inside(&folder(&home)), [entry(&home, "lock")]);
    load(&home, COUNT).await.unwrap();
}

#[tokio::test]
async fn the_compiler_sees_none_of_the_daemons_environment() {
    let home = TempDir::new().unwrap();
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    load(&home, "test -z \"$CARGO_MANIFEST_DIR\" || exit 1").await.unwrap();
}

const HANG: &str = "echo $$ > draft; mv draft pid; exec sleep 600";

#[tokio::test(start_paused = true)]
async fn a_compile_that_hangs_times_out() {
    let error = load(&TempDir::new().unwrap(), HANG).await.unwrap_err();
    assert!(matches!(error, LoadError::CompileTimeout(_)), "{error}");
}

#[tokio::test]
async fn dropping_a_load_kills_its_compiler() {
    let home = TempDir::new().unwrap();
    let pid = home.path().join("pid");
    tokio::select! {
        loaded = load(&home, HANG) => panic!("{loaded:?}"),
        () = until(|| pid.exists()) => {}
    }
    let pid = Pid::from_raw(fs::read_to_string(pid).unwrap().trim().parse().unwrap()).unwrap();
    until(|| test_kill_process(pid).is_err()).await;
}
