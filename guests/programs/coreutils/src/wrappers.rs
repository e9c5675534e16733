//! Commands that ask Unix for something that makes no difference here. Scripts use them, so they check their
//! arguments and do the rest of their job.

use alice_program::process::Command;
use clap::ArgMatches;
use uucore::display::Quotable;
use uucore::error::{FromIo, UResult, USimpleError, set_exit_code};
use uucore::show_if_err;

use crate::cli::{self, WRAPPER_FAILED, flag, option};

/// There is no terminal to hang up.
pub fn nohup() -> UResult<()> {
    let command = cli::command("nohup", "Run COMMAND.").arg(cli::command_line("COMMAND"));
    run_operands(&cli::parse(command, WRAPPER_FAILED)?)
}

/// Programs have no priorities.
pub fn nice() -> UResult<()> {
    let adjustment = option('n', "adjustment", "Has no effect")
        .allow_negative_numbers(true)
        .value_parser(clap::value_parser!(i32));
    let command = cli::command("nice", "Run COMMAND.").args([adjustment, cli::command_line("COMMAND")]);
    run_operands(&cli::parse(command, WRAPPER_FAILED)?)
}

/// As on Unix, a program that does its own buffering keeps it.
pub fn stdbuf() -> UResult<()> {
    let command = cli::command("stdbuf", "Run COMMAND.")
        .args(
            [('i', "input"), ('o', "output"), ('e', "error")]
                .map(|(short, long)| option(short, long, "Has no effect")),
        )
        .arg(cli::command_line("COMMAND"));
    run_operands(&cli::parse(command, WRAPPER_FAILED)?)
}

/// The host writes staged changes to disk when it applies them, and no sooner.
pub fn sync() -> UResult<()> {
    let command = cli::command("sync", "Check that each FILE exists. Changes are saved when the call ends.")
        .args([
            flag('d', "data", "Has no effect"),
            flag('f', "file-system", "Has no effect"),
            cli::operands("FILE"),
        ]);
    for file in cli::get_operands(&cli::parse(command, 1)?) {
        show_if_err!(std::fs::metadata(file).map_err_context(|| format!("error opening {}", file.quote())));
    }
    Ok(())
}

fn run_operands(matches: &ArgMatches) -> UResult<()> {
    let operands = cli::get_operands(matches);
    let [name, arguments @ ..] = operands.as_slice() else {
        return Err(USimpleError::new(WRAPPER_FAILED, "expected a command"));
    };
    let status = Command::new(*name, arguments.iter().copied()).status().map_err(|error| {
        USimpleError::new(126, format!("failed to run command {}: {error}", name.quote()))
    })?;
    set_exit_code(status.into());
    Ok(())
}
