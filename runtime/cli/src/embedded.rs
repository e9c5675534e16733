//! The files that the binary carries. Those of the alpha home are listed, so that no instance's data gets in.

use alice_agent::{Bundled, BundledProgram};
use include_dir::{Dir, include_dir};

pub static CONSOLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/console");
pub const CONSOLE_LICENCES: &str = include_str!("../console/vendor/licences.txt");

macro_rules! components {
    ($($name:literal),* $(,)?) => {
        &[$(Bundled {
            name: $name,
            bytes: include_bytes!(concat!("../../../guests/bundled/", $name, ".wasm")),
            digest: digest_in(include_str!(concat!("../../../guests/bundled/", $name, ".stamp"))),
        }),*]
    };
}

macro_rules! programs {
    ($($name:literal),* $(,)?) => {
        pub static PROGRAMS: &[BundledProgram] = &[$({
            let stamp = include_str!(concat!("../../../guests/bundled/programs/", $name, ".stamp"));
            BundledProgram {
                commands: commands_in(stamp),
                bytes: include_bytes!(concat!("../../../guests/bundled/programs/", $name, ".wasm.zst")),
                digest: digest_in(stamp),
            }
        }),*];

        /// Each program's name, and the licences of what is in it.
        pub static LICENCES: &[(&str, &str)] =
            &[$(($name, include_str!(concat!("../../../guests/bundled/programs/", $name, ".licences")))),*];
    };
}

macro_rules! alpha_config {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("../../../alpha-config/", $name)))),*]
    };
}

/// A stamp ends with its component's SHA-256.
const fn digest_in(stamp: &str) -> &str {
    let stamp = stamp.trim_ascii_end();
    stamp.split_at(stamp.len() - 64).1
}

/// A program's stamp has its commands between two lines that each hold a SHA-256.
const fn commands_in(stamp: &str) -> &str {
    let rest = stamp.trim_ascii_end().split_at("sources \ncommands ".len() + 64).1;
    rest.split_at(rest.len() - "\nprogram ".len() - 64).0
}

pub static COMPONENTS: &[Bundled] = components!(
    "web-chat",
    "telegram",
    "discord",
    "matrix",
    "slack",
    "files",
    "shell",
    "web",
    "reason",
    "memory",
    "chat",
    "skills",
    "project-brief",
    "todo",
    "a2a",
    "agents",
    "schedule",
);

programs!(
    "bash",
    "coreutils",
    "curl",
    "documents",
    "extras",
    "git",
    "jq",
    "js",
    "python",
    "rg",
    "tool",
    "utils"
);

/// `alice.toml` is last: a home that has it is complete.
pub static ALPHA_CONFIG: &[(&str, &[u8])] = alpha_config!(
    "connectors.json",
    "SOUL.md",
    "skills/summarise-table/SKILL.md",
    "skills/summarise-table/scripts/run.sh",
    "workspace/notes.txt",
    "workspace/garden.csv",
    "alice.toml",
);
