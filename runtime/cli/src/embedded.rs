//! The files that the binary carries. The lists are explicit, so that no instance's data gets in.

use alice_agent::{Bundled, BundledProgram};

macro_rules! components {
    ($($name:literal),* $(,)?) => {
        &[$(Bundled {
            name: $name,
            bytes: include_bytes!(concat!("../../../guests/bundled/", $name, ".wasm")),
            digest: digest_in(include_str!(concat!("../../../guests/bundled/", $name, ".stamp"))),
        }),*]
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

pub static COMPONENTS: &[Bundled] = components!(
    "web-chat",
    "telegram",
    "discord",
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

pub static PROGRAMS: &[BundledProgram] = &[];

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
