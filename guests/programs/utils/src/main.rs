//! Runs the command that the program was started as.

use std::process::ExitCode;

fn main() -> ExitCode {
    let name = alice_program::start();
    let command = match &*name {
        "awk" | "gawk" => awk::AWK,
        "grep" | "egrep" | "fgrep" | "zgrep" | "zegrep" | "zfgrep" => grep::GREP,
        "sed" => sed::SED,
        "bc" => bc::BC,
        "cmp" => diff::CMP,
        "diff" => diff::DIFF,
        "iconv" => iconv::ICONV,
        "patch" => patch::PATCH,
        "tar" => archive::TAR,
        "zip" => archive::ZIP,
        "unzip" => archive::UNZIP,
        "gzip" | "gunzip" | "zcat" | "bzip2" | "bunzip2" | "bzcat" | "xz" | "unxz" | "xzcat" => {
            archive::COMPRESS
        }
        _ => {
            cli::warn("this program has no command of that name");
            return ExitCode::from(127);
        }
    };
    match std::env::args().nth(1).as_deref() {
        Some("--help") => println!("Usage: {name} {}", command.usage),
        Some("--version") => println!("{name} (Alice) {}", env!("CARGO_PKG_VERSION")),
        _ => {
            let mut arguments = lexopt::Parser::from_env();
            // As with getopt, the value in `-F=` is `=`.
            arguments.set_short_equals(false);
            return ExitCode::from((command.run)(&name, arguments).unwrap_or_else(|error| {
                cli::warn(&error);
                if error.is::<lexopt::Error>() {
                    eprintln!("Usage: {name} {}", command.usage);
                }
                command.failure
            }));
        }
    }
    ExitCode::SUCCESS
}
