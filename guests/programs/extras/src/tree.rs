//! `tree`.

use std::fs;
use std::io::Write;
use std::path::Path;

use lexopt::prelude::*;

use crate::Result;

#[derive(Default)]
struct Tree {
    all: bool,
    only_folders: bool,
    folders_first: bool,
    levels: Option<usize>,
    ignored: Vec<String>,
    folders: usize,
    files: usize,
}

pub fn tree(mut parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let (mut tree, mut roots, mut reports) = (Tree::default(), Vec::new(), true);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('a') => tree.all = true,
            Short('d') => tree.only_folders = true,
            Short('L') => tree.levels = Some(parser.value()?.parse::<std::num::NonZeroUsize>()?.get()),
            Short('I') => tree.ignored.extend(parser.value()?.string()?.split('|').map(String::from)),
            Long("dirsfirst") => tree.folders_first = true,
            Long("noreport") => reports = false,
            Value(root) => roots.push(root.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    if tree.ignored.iter().any(|pattern| pattern.contains(['[', '/', '\\'])) {
        return Err("a pattern of -I may hold only *, ? and |".into());
    }
    for root in if roots.is_empty() { vec![".".into()] } else { roots } {
        writeln!(output, "{root}")?;
        let has_entries = tree.list(Path::new(&root), "", 1, output)?;
        tree.folders += usize::from(has_entries);
    }
    if reports {
        write!(output, "\n{} director{}", tree.folders, if tree.folders == 1 { "y" } else { "ies" })?;
        if !tree.only_folders {
            write!(output, ", {} file{}", tree.files, if tree.files == 1 { "" } else { "s" })?;
        }
        writeln!(output)?;
    }
    Ok(0)
}

impl Tree {
    /// Returns whether it listed anything.
    fn list(&mut self, folder: &Path, indent: &str, level: usize, output: &mut dyn Write) -> Result<bool> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
            let entry = entry?;
            let (name, is_folder) = (entry.file_name().to_string_lossy().into_owned(), entry.path().is_dir());
            let is_ignored = self.ignored.iter().any(|pattern| matches(pattern, &name));
            if (self.all || !name.starts_with('.')) && (is_folder || !self.only_folders) && !is_ignored {
                entries.push((
                    self.folders_first && !is_folder,
                    name,
                    is_folder,
                    entry.file_type()?.is_symlink(),
                ));
            }
        }
        entries.sort();
        for (index, (_, name, is_folder, is_link)) in entries.iter().enumerate() {
            let (branch, below) = if index + 1 == entries.len() {
                ("└── ", "    ")
            } else {
                ("├── ", "│\u{a0}\u{a0} ")
            };
            *if *is_folder { &mut self.folders } else { &mut self.files } += 1;
            let path = folder.join(name);
            if *is_link {
                writeln!(output, "{indent}{branch}{name} -> {}", fs::read_link(path)?.display())?;
                continue;
            }
            writeln!(output, "{indent}{branch}{name}")?;
            if *is_folder && self.levels != Some(level) {
                self.list(&path, &format!("{indent}{below}"), level + 1, output)?;
            }
        }
        Ok(!entries.is_empty())
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let (mut pattern_chars, mut name_chars) = (pattern.chars(), name.chars());
    match (pattern_chars.next(), name_chars.next()) {
        (Some('*'), next) => {
            matches(&pattern[1..], name) || (next.is_some() && matches(pattern, name_chars.as_str()))
        }
        (Some(wanted), Some(next)) => {
            (wanted == '?' || wanted == next) && matches(pattern_chars.as_str(), name_chars.as_str())
        }
        (wanted, next) => wanted == next,
    }
}
