//! Has the linker keep together the code that a start, a call and a turn run. See docs/performance.md.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const SCRIPT: &str = "hot-code.ld";
const ONLY_LLD: &str = "-Wl,--no-warn-symbol-ordering";

fn main() {
    println!("cargo::rerun-if-changed={SCRIPT}");
    println!("cargo::rerun-if-env-changed=ALICE_LINK_MAP");
    let variable = |name| env::var(name).unwrap_or_default();
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    let argument = format!("-T{}", Path::new(&variable("CARGO_MANIFEST_DIR")).join(SCRIPT).display());

    // Alice works without the script. Other linkers than lld refuse it or are slow with it.
    let folder = PathBuf::from(variable("OUT_DIR"));
    let mut probe = Command::new(variable("RUSTC"));
    probe.current_dir(&folder).args(["probe.rs", "--target", &variable("TARGET")]);
    probe.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    probe.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    probe.args([ONLY_LLD, &argument].map(|argument| format!("-Clink-arg={argument}")));
    let linked = std::fs::write(folder.join("probe.rs"), "fn main() {}").and_then(|()| probe.output());
    if linked.is_ok_and(|linked| linked.status.success()) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    if let Ok(map) = env::var("ALICE_LINK_MAP") {
        println!("cargo::rustc-link-arg-bins=-Wl,-Map={map},--no-demangle");
    }
}
