//! The files that the binary carries. The lists are explicit, so that no instance's data gets in.

macro_rules! embed {
    ($folder:literal, $suffix:literal: $($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("../../../", $folder, $name, $suffix)))),*]
    };
}

pub static COMPONENTS: &[(&str, &[u8])] = embed!("guests/bundled/", ".wasm":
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

/// `alice.toml` is last: a home that has it is complete.
pub static ALPHA_CONFIG: &[(&str, &[u8])] = embed!("alpha-config/", "":
    "connectors.json",
    "SOUL.md",
    "skills/summarise-table/SKILL.md",
    "skills/summarise-table/scripts/run.sh",
    "workspace/notes.txt",
    "workspace/garden.csv",
    "alice.toml",
);
