//! `chmod`. uutils' own is built on Unix's folder descriptors, which WASI lacks.

use std::path::Path;

use uucore::display::Quotable;
use uucore::error::{FromIo, UResult, USimpleError, set_exit_code};
use uucore::fs::display_permissions_unix;
use uucore::{show, show_error};
use wasi_unix::{UMASK, fs};

use crate::cli::{self, flag, option};

enum Change {
    Expression(String),
    Exact(u32),
}

struct Chmod {
    change: Change,
    /// `chmod -w` fails if the umask kept it from taking the bit from everyone.
    checks_umask: bool,
    recursive: bool,
    quiet: bool,
    report_changed: bool,
    report_unchanged: bool,
}

pub fn run() -> UResult<()> {
    let command = cli::command("chmod", "Change the mode of each FILE.")
        .override_usage("chmod [OPTION]... MODE[,MODE]... FILE...")
        .args([
            flag('R', "recursive", "Change folders and all that is in them"),
            flag('c', "changes", "Report each change"),
            flag('v', "verbose", "Report each file"),
            flag('f', "quiet", "Leave out most error messages").alias("silent"),
            option(None, "reference", "Use this file's mode in place of MODE"),
            cli::operands("FILE").required(true),
        ]);
    let (mut modes, arguments) = take_modes_that_look_like_options(std::env::args());
    let matches = uucore::clap_localization::handle_clap_result(command, arguments)?;
    let mut files = cli::get_operands(&matches);
    let checks_umask = !modes.is_empty();
    let change = if let Some(file) = matches.get_one::<String>("reference") {
        Change::Exact(
            fs::mode(file).map_err_context(|| format!("failed to get attributes of {}", file.quote()))?,
        )
    } else {
        if modes.is_empty() {
            modes.push(files.remove(0).into());
        }
        let expression = modes.join(",");
        apply(&expression, 0, false, UMASK)?;
        Change::Expression(expression)
    };
    if files.is_empty() {
        return Err(USimpleError::new(1, "missing operand"));
    }
    let chmod = Chmod {
        change,
        checks_umask,
        recursive: matches.get_flag("recursive"),
        quiet: matches.get_flag("quiet"),
        report_changed: matches.get_flag("changes") || matches.get_flag("verbose"),
        report_unchanged: matches.get_flag("verbose"),
    };
    files.into_iter().for_each(|file| chmod.visit(Path::new(file)));
    Ok(())
}

/// Splits the likes of `-x` from the other arguments.
fn take_modes_that_look_like_options(arguments: impl Iterator<Item = String>) -> (Vec<String>, Vec<String>) {
    let mut options_ended = false;
    arguments.partition(|argument| {
        options_ended |= argument == "--";
        let is_mode = |rest: &str| rest.starts_with(|first: char| "rwxXstugoa,+=01234567".contains(first));
        !options_ended && argument.strip_prefix('-').is_some_and(is_mode)
    })
}

/// Applies a mode such as `644` or `u+x,go-w` to `mode`.
pub fn apply(expression: &str, mode: u32, is_folder: bool, umask: u32) -> UResult<u32> {
    let is_well_formed =
        !expression.split(',').any(str::is_empty) && !expression.contains(char::is_whitespace);
    uucore::mode::parse_chmod(mode, expression, is_folder, umask)
        .ok()
        .filter(|_| is_well_formed)
        .ok_or_else(|| USimpleError::new(1, format!("invalid mode: {}", expression.quote())))
}

impl Chmod {
    fn visit(&self, path: &Path) {
        let mut result = self.change_one(path);
        if self.recursive && path.is_dir() {
            result = result.and(self.visit_children(path));
        }
        match result {
            Err(_) if self.quiet => set_exit_code(1),
            Err(error) => show!(error),
            Ok(()) => {}
        }
    }

    fn visit_children(&self, folder: &Path) -> UResult<()> {
        let context = || format!("cannot read directory {}", folder.quote());
        for child in fs::children(folder).map_err_context(context)? {
            if !child.is_symlink() {
                self.visit(&child);
            }
        }
        for path in fs::excluded_paths(folder).map_err_context(context)? {
            show_error!("{} is excluded, so its mode stays", path.quote());
        }
        Ok(())
    }

    fn change_one(&self, path: &Path) -> UResult<()> {
        let metadata = wasi_unix::Metadata::read(path, true)
            .map_err_context(|| format!("cannot access {}", path.quote()))?;
        let old = metadata.mode() & 0o7777;
        let new = match &self.change {
            Change::Expression(expression) => apply(expression, old, metadata.is_dir(), UMASK)?,
            Change::Exact(mode) => *mode,
        };
        fs::set_mode(path, new).map_err_context(|| format!("changing permissions of {}", path.quote()))?;
        let describe = |mode| format!("{mode:04o} ({})", display_permissions_unix(mode, false));
        if new != old && self.report_changed {
            println!("mode of {} changed from {} to {}", path.quote(), describe(old), describe(new));
        } else if self.report_unchanged {
            println!("mode of {} retained as {}", path.quote(), describe(old));
        }
        if let Change::Expression(expression) = &self.change
            && self.checks_umask
            && new & !apply(expression, old, metadata.is_dir(), 0)? != 0
        {
            let message = format!("{}: the umask left the mode at {}", path.quote(), describe(new));
            return Err(USimpleError::new(1, message));
        }
        Ok(())
    }
}
