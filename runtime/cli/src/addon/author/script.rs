//! JavaScript and TypeScript projects. Node runs the SDK's own build, which bundles them for jco.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use super::language::{Folder, Kind, Language, Project, folder};
use super::toolchain;

const INSTALL: &str =
    "Install Node 20.19 or later from https://nodejs.org, then run in the project: npm install";
const OLDEST_NODE: (u32, u32) = (20, 19);

const JS_COMMON: Folder = folder!("guests/templates/js/common/" => "": ".gitignore", "jsconfig.json");
const JS_TOOL: Folder = folder!("guests/templates/js/tool/" => "":
    "README.md", "package.json", "src/index.js", "test/index.test.js");
const TS_COMMON: Folder = folder!("guests/templates/ts/common/" => "": ".gitignore", "tsconfig.json");
const TS_TOOL: Folder = folder!("guests/templates/ts/tool/" => "":
    "README.md", "package.json", "src/index.ts", "test/index.test.ts");
const TS_SKILL: Folder = folder!("guests/templates/ts/skill/" => "":
    "README.md", "package.json", "src/index.ts", "test/index.test.ts");
const TS_CONNECTOR: Folder = folder!("guests/templates/ts/connector/" => "":
    "README.md", "package.json", "src/index.ts", "test/index.test.ts");

const SDK: Folder = folder!("guests/js/" => "vendor/alice-sdk/":
    "build/bundle.js",
    "build/componentize.js",
    "build/error.js",
    "build/inspect.js",
    "build/main.js",
    "build/prepare.js",
    "build/program.js",
    "build/project.js",
    "build/schema.js",
    "build/world.js",
    "src/bindings.js",
    "src/define.js",
    "src/documents.d.ts",
    "src/engine.js",
    "src/exports.js",
    "src/failure.js",
    "src/fetch.js",
    "src/fs.js",
    "src/imports.d.ts",
    "src/index.js",
    "src/manifest.js",
    "src/metadata.js",
    "src/mounts.js",
    "src/output.js",
    "src/programs.js",
    "src/repository.js",
    "src/runtime.js",
    "src/services.js",
    "src/stack.js",
    "src/types.d.ts",
    "src/websocket.js",
);

#[derive(PartialEq, Eq)]
pub enum Script {
    Js,
    Ts,
}

impl Language for Script {
    fn name(&self) -> &'static str {
        match self {
            Self::Js => "js",
            Self::Ts => "ts",
        }
    }

    fn template(&self, kind: Kind) -> Option<Vec<Folder>> {
        match (self, kind) {
            (Self::Js, Kind::Tool) => Some(vec![JS_COMMON, JS_TOOL]),
            (Self::Js, _) => None,
            (Self::Ts, Kind::Program) => None,
            (Self::Ts, Kind::Tool) => Some(vec![TS_COMMON, TS_TOOL]),
            (Self::Ts, Kind::Skill) => Some(vec![TS_COMMON, TS_SKILL]),
            (Self::Ts, Kind::Connector) => Some(vec![TS_COMMON, TS_CONNECTOR]),
        }
    }

    fn sdk(&self) -> Vec<Folder> {
        vec![SDK]
    }

    /// That of the engine's HTTP handler, as in the SDK's `build/world.js`.
    fn wasi_version(&self) -> &'static str {
        "0.2.10"
    }

    fn setup_commands(&self) -> &'static [&'static str] {
        &["npm install"]
    }

    fn detect(&self, dir: &Path) -> bool {
        let is_typed = dir.join("tsconfig.json").is_file();
        dir.join(SDK.to).join("build/main.js").is_file() && is_typed == (*self == Self::Ts)
    }

    fn build(&self, project: &Project, out: &Path) -> Result<()> {
        // A version manager may choose by the folder.
        let node = || {
            let mut node = Command::new("node");
            node.current_dir(&project.dir);
            node
        };
        let version = toolchain::read(node().arg("--version"), INSTALL)?;
        if release_of(&version).is_some_and(|release| release < OLDEST_NODE) {
            bail!("Node {version} is too old. {INSTALL}");
        }
        let main = Path::new(SDK.to).join("build/main.js");
        toolchain::run(node().arg(main).arg(&project.scratch).arg(out), INSTALL)
    }
}

/// `v20.19.1` is `(20, 19)`.
fn release_of(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.trim_start_matches('v').split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
