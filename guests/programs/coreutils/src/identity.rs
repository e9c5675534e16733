//! The commands that name the user and the machine. Both are fixed, so nothing of the real machine shows.

use uucore::display::Quotable;
use uucore::error::{UResult, USimpleError};
use wasi_unix::{USER_ID, USER_NAME};

use crate::cli::{self, flag};

const HOST_NAME: &str = "sandbox";
const MACHINE: &str = "wasm32";

/// `uname`'s options in the order of its output. The kernel is called Linux because scripts choose between
/// GNU's options and BSD's by that name, and these commands take GNU's.
const UNAME_FIELDS: [(char, &str, &str); 8] = [
    ('s', "kernel-name", "Linux"),
    ('n', "nodename", HOST_NAME),
    ('r', "kernel-release", env!("CARGO_PKG_VERSION")),
    ('v', "kernel-version", "WebAssembly"),
    ('m', "machine", MACHINE),
    ('p', "processor", "unknown"),
    ('i', "hardware-platform", "unknown"),
    ('o', "operating-system", "WASI"),
];

pub fn uname() -> UResult<()> {
    let command = cli::command("uname", "Print facts about the system.")
        .arg(flag('a', "all", "Print all that are known"))
        .args(UNAME_FIELDS.map(|(short, long, _)| flag(short, long, "")));
    let matches = cli::parse(command, 1)?;
    let values: Vec<_> = UNAME_FIELDS
        .into_iter()
        .filter(
            |&(_, long, value)| {
                if matches.get_flag("all") { value != "unknown" } else { matches.get_flag(long) }
            },
        )
        .map(|(_, _, value)| value)
        .collect();
    println!("{}", if values.is_empty() { UNAME_FIELDS[0].2.into() } else { values.join(" ") });
    Ok(())
}

pub fn arch() -> UResult<()> {
    print(cli::command("arch", "Print the machine's architecture."), MACHINE)
}

pub fn whoami() -> UResult<()> {
    print(cli::command("whoami", "Print the user's name."), USER_NAME)
}

pub fn hostname() -> UResult<()> {
    let command = cli::command("hostname", "Print the machine's name.").args([
        flag('s', "short", "Without its domain"),
        flag('f', "fqdn", "With its domain, if it has one"),
    ]);
    print(command, HOST_NAME)
}

/// A program has one thread.
pub fn nproc() -> UResult<()> {
    let command = cli::command("nproc", "Print the number of processors.").args([
        flag(None, "all", "Count those that are installed"),
        cli::option(None, "ignore", "Leave out this many, if any would remain")
            .value_parser(clap::value_parser!(u64)),
    ]);
    print(command, "1")
}

pub fn id() -> UResult<()> {
    let command = cli::command("id", "Print the user and her groups.").args([
        flag('u', "user", "Only the user").group("only"),
        flag('g', "group", "Only the group").group("only"),
        flag('G', "groups", "Only the groups").group("only"),
        flag('n', "name", "A name in place of a number").requires("only"),
        flag('r', "real", "The real id, which is also the effective one").requires("only"),
        cli::operands("USER").num_args(1).action(clap::ArgAction::Set),
    ]);
    let matches = cli::parse(command, 1)?;
    if let [user] = cli::get_operands(&matches)[..]
        && user != USER_NAME
        && user.parse() != Ok(USER_ID)
    {
        return Err(USimpleError::new(1, format!("{}: no such user", user.quote())));
    }
    if matches.get_flag("name") {
        println!("{USER_NAME}");
    } else if ["user", "group", "groups"].iter().any(|only| matches.get_flag(only)) {
        println!("{USER_ID}");
    } else {
        println!("uid={USER_ID}({USER_NAME}) gid={USER_ID}({USER_NAME}) groups={USER_ID}({USER_NAME})");
    }
    Ok(())
}

fn print(command: clap::Command, value: &str) -> UResult<()> {
    cli::parse(command, 1)?;
    println!("{value}");
    Ok(())
}
