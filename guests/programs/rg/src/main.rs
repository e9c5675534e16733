//! ripgrep, told what WASI cannot tell it.

use std::io::{self, BufRead};
use std::path::Path;
use std::process::ExitCode;

use alice_program::metadata::hidden_names;

fn main() -> ExitCode {
    alice_program::start();
    ignore::HAS_UNREADABLE_GIT.get_or_init(|| has_hidden_git);
    ripgrep::IS_READABLE_STDIN.get_or_init(|| has_input);
    ripgrep::main()
}

/// A look at an excluded `.git` would be recorded as a denial, and would hide that `.gitignore` applies.
fn has_hidden_git(folder: &Path) -> bool {
    hidden_names(folder).is_ok_and(|names| names.iter().any(|name| name == ".git"))
}

/// Without a path, ripgrep searches its input if it has any, and otherwise the working folder. The shell sets the
/// variable for a pipe or a file, which counts even if it is empty.
fn has_input() -> bool {
    std::env::var_os("ALICE_STDIN").is_some_and(|kind| kind == "piped")
        || io::stdin().lock().fill_buf().is_ok_and(|ready| !ready.is_empty())
}
