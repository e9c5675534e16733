//! C projects. Clang compiles them, and the bindings and the component are made here.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, bail};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};

use super::language::{Folder, Kind, Language, Project, folder};
use super::{sources, toolchain};

const INSTALL: &str = "On Debian or Ubuntu, run: apt install clang lld wasi-libc libclang-rt-dev-wasm32. \
    Elsewhere, unpack https://github.com/WebAssembly/wasi-sdk/releases and set WASI_SDK_PATH to its folder";

const TOOL: Folder = folder!("guests/templates/c/tool/" => "":
    ".gitignore", "Makefile", "README.md", "src/addon.c", "tests/addon_test.c");
const SDK: Folder = folder!("guests/c/" => "vendor/alice/":
    "addon.c", "alice.h", "host.c", "json.c", "text.c", "text.h", "world.wit");

pub struct C;

impl Language for C {
    fn name(&self) -> &'static str {
        "c"
    }

    fn template(&self, kind: Kind) -> Option<Vec<Folder>> {
        (kind == Kind::Tool).then(|| vec![TOOL])
    }

    fn sdk(&self) -> Vec<Folder> {
        vec![SDK]
    }

    fn detect(&self, dir: &Path) -> bool {
        dir.join(SDK.to).join("alice.h").is_file()
    }

    fn build(&self, project: &Project, out: &Path) -> Result<()> {
        let target = working_target(project)?;
        write_bindings(project).map_err(|error| anyhow!("there are no bindings for its WIT: {error:#}"))?;
        let module = project.scratch.join("module.wasm");
        let generated = ["bindings.c", "bindings_component_type.o"].map(|name| project.scratch.join(name));
        let mut link = compile(project, target, c_files(project).chain([generated[0].clone()]))?;
        toolchain::run(link.arg(&generated[1]).args(["-mexec-model=reactor", "-o"]).arg(&module), INSTALL)?;
        let component = componentize(&module).map_err(|error| anyhow!("it is no component: {error:#}"))?;
        Ok(std::fs::write(out, component)?)
    }
}

pub fn build_program(project: &Project, out: &Path) -> Result<()> {
    let mut link = compile(project, working_target(project)?, c_files(project))?;
    toolchain::run(link.arg("-o").arg(out), INSTALL)
}

/// Compiles the files, and returns the command that links them.
fn compile(project: &Project, target: &str, files: impl Iterator<Item = PathBuf>) -> Result<Command> {
    // It is linked apart, with no -O, or clang would have wasm-opt drop the functions' names.
    let mut link = clang(project, target);
    link.arg("-Wl,--stack-first,-z,stack-size=1048576");
    for (index, source) in files.enumerate() {
        let object = project.scratch.join(format!("{index}.o"));
        let mut compile = clang(project, target);
        compile.args(["-c", "-O2", "-Wall", "-Isrc", "-I", SDK.to, "-I"]).arg(&project.scratch);
        toolchain::run(compile.args(words_of("CFLAGS")).arg(source).arg("-o").arg(&object), INSTALL)?;
        link.arg(object);
    }
    Ok(link)
}

/// Relative to the project, as they should read in a message.
fn c_files(project: &Project) -> impl Iterator<Item = PathBuf> {
    sources::list(&project.dir).into_iter().filter(|file| {
        (file.starts_with("src") || file.starts_with("vendor")) && file.extension() == Some("c".as_ref())
    })
}

fn words_of(variable: &str) -> Vec<OsString> {
    std::env::var(variable).unwrap_or_default().split_whitespace().map(OsString::from).collect()
}

fn clang(project: &Project, target: &str) -> Command {
    let chosen = words_of("CC");
    let mut command = match (std::env::var_os("WASI_SDK_PATH").filter(|path| !path.is_empty()), &chosen[..]) {
        (Some(sdk), _) => Command::new(Path::new(&sdk).join("bin/clang")),
        // CC often names a compiler for this machine alone.
        (None, [first, rest @ ..]) if chosen.iter().any(|word| word.to_string_lossy().contains("clang")) => {
            let mut command = Command::new(first);
            command.args(rest);
            command
        }
        _ => Command::new("clang"),
    };
    command.current_dir(&project.dir).arg(format!("--target={target}"));
    command
}

/// The target has two names, and a C library is installed under either. Linking a small program
/// also tells a missing linker or library from a mistake in the project.
fn working_target(project: &Project) -> Result<&'static str> {
    let probe = project.scratch.join("probe.c");
    std::fs::write(&probe, "#include <stdio.h>\nint main(void) { return puts(\"\"); }\n")?;
    let mut complaint = String::new();
    for target in ["wasm32-wasip1", "wasm32-wasi"] {
        let mut command = clang(project, target);
        let output =
            toolchain::output(command.arg(&probe).arg("-o").arg(probe.with_extension("wasm")), INSTALL)?;
        if output.status.success() {
            return Ok(target);
        }
        complaint = String::from_utf8_lossy(&output.stderr).into_owned();
    }
    tell!("{}", complaint.trim_end());
    bail!("this clang cannot build for WASI. {INSTALL}")
}

fn write_bindings(project: &Project) -> Result<()> {
    let mut resolve = wit_parser::Resolve::default();
    resolve.push_dir(project.dir.join("wit"))?;
    let package = resolve.push_file(project.dir.join(SDK.to).join("world.wit"))?;
    let world = resolve.select_world(&[package], None)?;
    let mut files = wit_bindgen_core::Files::default();
    wit_bindgen_c::Opts::default().build().generate(&mut resolve, world, &mut files)?;
    Ok(files.iter().try_for_each(|(name, bytes)| std::fs::write(project.scratch.join(name), bytes))?)
}

/// wasi-libc speaks WASI 0.1, which the adapter turns into 0.2.
fn componentize(module: &Path) -> Result<Vec<u8>> {
    wit_component::ComponentEncoder::default()
        .validate(true)
        .module(&std::fs::read(module)?)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
}
