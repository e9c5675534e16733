//! `install`. uutils' own is built on Unix's owners and folder descriptors, which WASI lacks.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction};
use uucore::backup_control::{self, BackupMode};
use uucore::display::Quotable;
use uucore::error::{FromIo, UResult, USimpleError};
use uucore::fs::{are_files_identical, paths_refer_to_same_file};
use uucore::show_if_err;
use wasi_unix::{USER_ID, USER_NAME};

use crate::cli::{self, flag, option};

struct Install {
    mode: u32,
    backup: BackupMode,
    backup_suffix: String,
    compare: bool,
    preserve_times: bool,
    verbose: bool,
}

fn command() -> clap::Command {
    let short_flag = |short, id, help| Arg::new(id).short(short).help(help).action(ArgAction::SetTrue);
    cli::command("install", "Copy files and set their mode, or make folders.").args([
        short_flag('c', "copy", "Has no effect"),
        short_flag('D', "parents", "Make the folders that lead to the target"),
        flag('C', "compare", "Leave a target alone if it has this content and mode"),
        flag('d', "directory", "Make each operand as a folder"),
        flag('p', "preserve-timestamps", "Give the target the times of the source"),
        flag('T', "no-target-directory", "Treat the target as a file"),
        flag('v', "verbose", "Report each file and folder"),
        option('m', "mode", "The mode, in place of 755").allow_hyphen_values(true),
        option('o', "owner", "The owner, who can only be the current user"),
        option('g', "group", "The group, which can only be the current user's"),
        option('t', "target-directory", "Copy every operand into this folder")
            .conflicts_with("no-target-directory"),
        backup_control::arguments::backup(),
        backup_control::arguments::backup_no_args(),
        backup_control::arguments::suffix(),
        cli::operands("FILE").required(true),
    ])
}

pub fn run() -> UResult<()> {
    let matches = cli::parse(command(), 1)?;
    for kind in ["owner", "group"] {
        if let Some(name) = matches.get_one::<String>(kind)
            && name != USER_NAME
            && name.parse() != Ok(USER_ID)
        {
            return Err(USimpleError::new(
                1,
                format!("invalid {kind} {}: there is only {USER_NAME}", name.quote()),
            ));
        }
    }
    let makes_folders = matches.get_flag("directory");
    let mode = matches.get_one::<String>("mode").map_or("755", String::as_str);
    let install = Install {
        mode: crate::chmod::apply(mode, 0, makes_folders, 0)?,
        backup: backup_control::determine_backup_mode(std::env::var("VERSION_CONTROL").ok(), &matches)?,
        backup_suffix: backup_control::determine_backup_suffix(&matches),
        compare: matches.get_flag("compare"),
        preserve_times: matches.get_flag("preserve-timestamps"),
        verbose: matches.get_flag("verbose"),
    };
    let operands: Vec<&Path> = cli::get_operands(&matches).into_iter().map(Path::new).collect();
    if makes_folders {
        for folder in operands {
            show_if_err!(install.make_folders(folder).and_then(|()| install.set_mode(folder)));
        }
        return Ok(());
    }

    let (makes_parents, target_is_file) =
        (matches.get_flag("parents"), matches.get_flag("no-target-directory"));
    let (sources, folder) = match (matches.get_one::<String>("target-directory"), operands.as_slice()) {
        (Some(folder), sources) => {
            if makes_parents {
                install.make_folders(Path::new(folder))?;
            }
            (sources, Path::new(folder))
        }
        (None, [source, target]) if target_is_file || !target.is_dir() => {
            if makes_parents && let Some(parent) = target.parent() {
                install.make_folders(parent)?;
            }
            return install.copy(source, target);
        }
        (None, [sources @ .., folder]) if !sources.is_empty() && !target_is_file => (sources, *folder),
        (None, _) => return Err(USimpleError::new(1, "expected a source and a target")),
    };
    if !folder.is_dir() {
        return Err(USimpleError::new(1, format!("target {} is not a directory", folder.quote())));
    }
    for source in sources {
        show_if_err!(install.copy(source, &folder.join(source.file_name().unwrap_or_default())));
    }
    Ok(())
}

impl Install {
    fn make_folders(&self, folder: &Path) -> UResult<()> {
        let mut path = PathBuf::new();
        for component in folder.components() {
            path.push(component);
            if !path.is_dir() {
                fs::create_dir(&path)
                    .map_err_context(|| format!("cannot create directory {}", path.quote()))?;
                if self.verbose {
                    println!("install: creating directory {}", path.quote());
                }
            }
        }
        Ok(())
    }

    fn set_mode(&self, path: &Path) -> UResult<()> {
        wasi_unix::fs::set_mode(path, self.mode)
            .map_err_context(|| format!("cannot change permissions of {}", path.quote()))
    }

    fn copy(&self, source: &Path, target: &Path) -> UResult<()> {
        let metadata = fs::metadata(source).map_err_context(|| format!("cannot stat {}", source.quote()))?;
        if metadata.is_dir() {
            return Err(USimpleError::new(1, format!("omitting directory {}", source.quote())));
        }
        if paths_refer_to_same_file(source, target, true) {
            return Err(USimpleError::new(
                1,
                format!("{} and {} are the same file", source.quote(), target.quote()),
            ));
        }
        if self.compare
            && wasi_unix::fs::mode(target).is_ok_and(|mode| mode == self.mode)
            && are_files_identical(source, target).unwrap_or(false)
        {
            return Ok(());
        }
        let replaces = target.is_file();
        let backup =
            backup_control::get_backup_path(self.backup, target, &self.backup_suffix).filter(|_| replaces);
        let write = || -> io::Result<()> {
            let mut input = File::open(source)?;
            if let Some(backup) = &backup {
                fs::rename(target, backup)?;
            }
            io::copy(&mut input, &mut wasi_unix::fs::replace_file(target)?)?;
            if self.preserve_times { wasi_unix::fs::copy_times(&metadata, target) } else { Ok(()) }
        };
        write().map_err_context(|| format!("cannot install {} as {}", source.quote(), target.quote()))?;
        if self.verbose {
            if replaces && backup.is_none() {
                println!("removed {}", target.quote());
            }
            let note = backup.map(|path| format!(" (backup: {})", path.quote())).unwrap_or_default();
            println!("{} -> {}{note}", source.quote(), target.quote());
        }
        self.set_mode(target)
    }
}
