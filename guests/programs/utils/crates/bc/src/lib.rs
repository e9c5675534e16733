//! bc, on num-bigint.

mod interpreter;
mod lexer;
mod number;
mod parser;

use anyhow::{Result, ensure};
use lexopt::Arg::{Long, Short, Value};

use crate::interpreter::{Flow, Interpreter};
use crate::parser::{Item, Parser};

pub const BC: cli::Command = cli::Command { run, failure: 1, usage: "[-lq] [FILE...]" };

fn run(_: &str, mut parser: lexopt::Parser) -> Result<u8> {
    ensure!(std::env::var_os("BC_ENV_ARGS").is_none(), "BC_ENV_ARGS is not supported");
    let (mut has_library, mut paths) = (false, Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('l') | Long("mathlib") => has_library = true,
            // There is no greeting to leave out.
            Short('q') | Long("quiet") => {}
            Value(path) => paths.push(cli::string(path)),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let mut interpreter = Interpreter::new();
    if has_library {
        run_source(include_bytes!("library.bc"), &mut interpreter)?;
    }
    for path in paths.iter().map(String::as_str).chain(["-"]) {
        if !run_source(&cli::read(path)?, &mut interpreter)? {
            break;
        }
    }
    interpreter.flush()?;
    Ok(0)
}

/// Says whether to go on. As in GNU bc, an error ends only its own line, and does not change the exit status.
fn run_source(source: &[u8], interpreter: &mut Interpreter) -> Result<bool> {
    let mut parser = Parser::new(source);
    while let Some(item) = parser.item() {
        let result = item.and_then(|item| match item {
            Item::Function(name, function) => {
                interpreter.define(name, function);
                Ok(Flow::Normal)
            }
            Item::Line(statement) => interpreter.execute(&statement),
            Item::Quit => Ok(Flow::Halt),
        });
        match result {
            Ok(Flow::Halt) => return Ok(false),
            Err(error) if error.is::<interpreter::Halted>() => return Ok(false),
            Ok(_) => {}
            Err(error) => {
                interpreter.flush()?;
                cli::warn(error);
            }
        }
    }
    Ok(true)
}
