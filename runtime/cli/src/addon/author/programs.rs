//! Projects that are programs. Each is an ordinary WASI command, so it has no SDK and no WIT.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::language::{Folder, Kind, Language, Project, folder};
use super::{c, rust, toolchain};

pub struct Program {
    name: &'static str,
    template: &'static [Folder],
    detect: fn(&Path) -> bool,
    build: fn(&Project, &Path) -> Result<()>,
}

pub const RUST: Program = Program {
    name: "rust",
    template: &[
        rust::COMMON,
        folder!("guests/templates/rust/program/" => "": "Cargo.toml.in", "README.md", "src/main.rs"),
    ],
    detect: |dir| dir.join("src/main.rs").is_file() && !rust::is_component(dir),
    build: rust::build_program,
};

pub const C: Program = Program {
    name: "c",
    template: &[
        folder!("guests/templates/c/program/" => "": ".gitignore", "Makefile", "README.md", "src/main.c"),
    ],
    detect: |dir| dir.join("src/main.c").is_file() && !c::C.detect(dir),
    build: c::build_program,
};

pub const GO: Program = Program {
    name: "go",
    template: &[
        folder!("guests/templates/go/program/" => "": ".gitignore", "README.md", "go.mod", "main.go", "main_test.go"),
    ],
    detect: |dir| dir.join("go.mod").is_file(),
    build: |project, out| {
        let mut go = Command::new("go");
        go.current_dir(&project.dir).envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]);
        toolchain::run(go.args(["build", "-trimpath", "-o"]).arg(out), "Install Go from https://go.dev/dl")
    },
};

pub const ZIG: Program = Program {
    name: "zig",
    template: &[folder!("guests/templates/zig/program/" => "": ".gitignore", "README.md", "src/main.zig")],
    detect: |dir| dir.join("src/main.zig").is_file(),
    build: |project, out| {
        let mut zig = Command::new("zig");
        zig.current_dir(&project.dir).args([
            "build-exe",
            "-target",
            "wasm32-wasi",
            "-OReleaseSafe",
            "-fstrip",
        ]);
        zig.arg("src/main.zig").arg(format!("-femit-bin={}", out.display()));
        toolchain::run(&mut zig, "Install Zig from https://ziglang.org/download")
    },
};

impl Language for Program {
    fn name(&self) -> &'static str {
        self.name
    }

    fn template(&self, kind: Kind) -> Option<Vec<Folder>> {
        (kind == Kind::Program).then(|| self.template.to_vec())
    }

    fn sdk(&self) -> Vec<Folder> {
        Vec::new()
    }

    fn detect(&self, dir: &Path) -> bool {
        (self.detect)(dir)
    }

    fn build(&self, project: &Project, out: &Path) -> Result<()> {
        (self.build)(project, out)
    }
}
