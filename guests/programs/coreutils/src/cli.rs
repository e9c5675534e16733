//! What the commands that are written here share.

use clap::{Arg, ArgAction, ArgMatches, Command};
use uucore::error::UResult;

/// The status with which a command that runs another reports a failure of its own.
pub const WRAPPER_FAILED: i32 = 125;

/// A command that takes options as GNU's do: the last one wins, and a long name may be cut short.
pub fn command(name: &'static str, about: &'static str) -> Command {
    Command::new(name)
        .about(about)
        .version(env!("CARGO_PKG_VERSION"))
        .infer_long_args(true)
        .args_override_self(true)
}

pub fn flag(short: impl Into<Option<char>>, long: &'static str, help: &'static str) -> Arg {
    option(short, long, help).action(ArgAction::SetTrue)
}

pub fn option(short: impl Into<Option<char>>, long: &'static str, help: &'static str) -> Arg {
    Arg::new(long).short(short.into()).long(long).help(help)
}

/// The arguments that are not options.
pub fn operands(name: &'static str) -> Arg {
    Arg::new("operands").value_name(name).action(ArgAction::Append)
}

/// Operands that end the options, because they hold another command line.
pub fn command_line(name: &'static str) -> Arg {
    operands(name).num_args(1..).trailing_var_arg(true)
}

pub fn get_operands(matches: &ArgMatches) -> Vec<&str> {
    matches.get_many::<String>("operands").unwrap_or_default().map(String::as_str).collect()
}

/// Parses this program's arguments. A mistake in them exits with `failure_status`.
pub fn parse(command: Command, failure_status: i32) -> UResult<ArgMatches> {
    uucore::clap_localization::handle_clap_result_with_exit_code(command, std::env::args_os(), failure_status)
}
