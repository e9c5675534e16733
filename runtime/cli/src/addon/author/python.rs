//! Python projects. The build that each one vendors installs its dependencies and runs componentize-py.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, bail};

use super::language::{Folder, Kind, Language, Project, folder};
use super::toolchain;

const INSTALL: &str = "Install Python 3.11 or later from https://www.python.org. Then, in the project, run: \
    python3 -m venv .venv && .venv/bin/pip install componentize-py==0.25.1";
const OLDEST: [u32; 2] = [3, 11];

const COMMON: Folder = folder!("guests/templates/python/common/" => "": ".gitignore");
const TOOL: Folder = folder!("guests/templates/python/tool/" => "":
    "README.md", "pyproject.toml.in", "src/addon.py", "tests/test_addon.py");
const SKILL: Folder = folder!("guests/templates/python/skill/" => "":
    "README.md", "pyproject.toml.in", "src/addon.py", "tests/test_addon.py");
const CONNECTOR: Folder = folder!("guests/templates/python/connector/" => "":
    "README.md", "pyproject.toml.in", "src/addon.py", "tests/test_addon.py");

const SDK: Folder = folder!("guests/python/" => "vendor/":
    "alice_build/__init__.py",
    "alice_build/__main__.py",
    "alice_build/component.py",
    "alice_build/dependencies.py",
    "alice_build/project.py",
    "alice_build/world.py",
    "alice_sdk/__init__.py",
    "alice_sdk/_addon.py",
    "alice_sdk/_connector.py",
    "alice_sdk/_docstring.py",
    "alice_sdk/_failure.py",
    "alice_sdk/_guest/__init__.py",
    "alice_sdk/_guest/archive.py",
    "alice_sdk/_guest/crash.py",
    "alice_sdk/_guest/exports.py",
    "alice_sdk/_guest/main.py",
    "alice_sdk/_host.py",
    "alice_sdk/_json.py",
    "alice_sdk/_output.py",
    "alice_sdk/_setting.py",
    "alice_sdk/_shape.py",
    "alice_sdk/_tool.py",
    "alice_sdk/catalog.py",
    "alice_sdk/config.py",
    "alice_sdk/documents.py",
    "alice_sdk/http/__init__.py",
    "alice_sdk/http/_message.py",
    "alice_sdk/http/_url.py",
    "alice_sdk/http/_wasi.py",
    "alice_sdk/memory.py",
    "alice_sdk/metadata.py",
    "alice_sdk/notify.py",
    "alice_sdk/programs.py",
    "alice_sdk/py.typed",
    "alice_sdk/repository.py",
    "alice_sdk/runtime.py",
    "alice_sdk/schedule.py",
    "alice_sdk/skills.py",
    "alice_sdk/store.py",
    "alice_sdk/websocket.py",
);

pub struct Python;

impl Language for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn template(&self, kind: Kind) -> Option<Vec<Folder>> {
        let own = match kind {
            Kind::Tool => TOOL,
            Kind::Skill => SKILL,
            Kind::Connector => CONNECTOR,
            Kind::Program => return None,
        };
        Some(vec![COMMON, own])
    }

    fn sdk(&self) -> Vec<Folder> {
        vec![SDK]
    }

    fn setup_commands(&self) -> &'static [&'static str] {
        &["python3 -m venv .venv", ".venv/bin/pip install componentize-py==0.25.1 pytest"]
    }

    fn detect(&self, dir: &Path) -> bool {
        dir.join(SDK.to).join("alice_build").is_dir()
    }

    fn build(&self, project: &Project, out: &Path) -> Result<()> {
        let mut build = Command::new(interpreter(project)?);
        build.current_dir(project.dir.join(SDK.to)).args(["-B", "-m", "alice_build"]);
        let last_words = project.scratch.join("error");
        std::fs::write(&last_words, "")?;
        toolchain::run(build.args([&project.dir, &project.scratch]).arg(out), INSTALL).map_err(|failed| {
            let said = std::fs::read_to_string(last_words).unwrap_or_default();
            if said.is_empty() { failed } else { anyhow!(said) }
        })
    }
}

/// The project's own Python, if it has one.
fn interpreter(project: &Project) -> Result<PathBuf> {
    let own = project.dir.join(".venv/bin/python");
    let python = if own.exists() { own } else { "python3".into() };
    let mut ask = Command::new(&python);
    ask.current_dir(&project.dir).args(["-I", "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]);
    let version = toolchain::read(&mut ask, INSTALL)?;
    if version.split('.').map_while(|part| part.parse::<u32>().ok()).lt(OLDEST) {
        bail!("{} is Python {version}, which is too old. {INSTALL}", python.display());
    }
    Ok(python)
}
