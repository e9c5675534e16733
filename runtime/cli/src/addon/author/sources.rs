//! The files of a project that its author writes.

use std::path::{Path, PathBuf};

/// What toolchains put in a project, apart from hidden folders.
const GENERATED: [&str; 3] = ["node_modules", "__pycache__", "nohup.out"];
/// A folder with one of these is cargo's or a virtual environment, whatever its name.
const MARKS: [&str; 3] = ["CACHEDIR.TAG", ".rustc_info.json", "pyvenv.cfg"];
/// What an instance writes, if its home is in the project.
const OF_A_HOME: [&str; 5] = ["alice.toml", "addons", "cache", "data", "workspace"];

/// Paths relative to `dir`, in order. It follows no link to a folder.
pub fn list(dir: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let has = |name: &str| dir.join(&folder).join(name).exists();
        if folder != Path::new("") && MARKS.into_iter().any(has) {
            continue;
        }
        let is_home = has("alice.toml");
        for entry in std::fs::read_dir(dir.join(&folder)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if !is_source(&name.to_string_lossy(), is_home) {
                continue;
            }
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder { &mut folders } else { &mut files }.push(folder.join(name));
        }
    }
    files.sort();
    files
}

fn is_source(name: &str, in_a_home: bool) -> bool {
    let is_draft = name.starts_with(['.', '#']) || name.ends_with('~');
    let is_output = name.ends_with(".wasm") || name.ends_with(".log") || GENERATED.contains(&name);
    !(is_draft || is_output || in_a_home && OF_A_HOME.contains(&name))
}
