//! The files of a project that its author writes.

use std::path::{Path, PathBuf};

/// What toolchains put in a project, apart from hidden folders.
const GENERATED: [&str; 4] = ["target", "node_modules", "__pycache__", "venv"];

/// Paths relative to `dir`, in order. It follows no link to a folder.
pub fn list(dir: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(dir.join(&folder)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_source(&name.to_string_lossy()) {
                if is_folder { &mut folders } else { &mut files }.push(folder.join(name));
            }
        }
    }
    files.sort();
    files
}

fn is_source(name: &str) -> bool {
    let is_draft = name.starts_with(['.', '#']) || name.ends_with('~');
    !is_draft && !name.ends_with(".wasm") && !GENERATED.contains(&name)
}
