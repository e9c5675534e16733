//! awk, with gawk's common extensions.

mod ast;
mod builtins;
mod csv;
mod format;
mod interpreter;
mod lexer;
mod parser;
mod record;
mod regexes;
mod state;
mod streams;
mod value;

use anyhow::{Result, ensure};
use cli::Values;
use lexopt::Arg::{Long, Short, Value};

pub const AWK: cli::Command = cli::Command {
    run,
    failure: 2,
    usage: "[-F SEPARATOR] [--csv] [-i inplace] [-v NAME=VALUE] [-f FILE | PROGRAM] [FILE | NAME=VALUE]...",
};

fn run(name: &str, mut parser: lexopt::Parser) -> Result<u8> {
    let (mut sources, mut assignments, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    let mut options = state::Options::default();
    while let Some(argument) = parser.next()? {
        match argument {
            Short('F') | Long("field-separator") => assignments.push(format!("FS={}", parser.text()?)),
            Short('v') | Long("assign") => assignments.push(parser.text()?),
            Short('f') | Long("file") => sources.push(cli::read(&parser.text()?)?),
            Short('e') | Long("source") => sources.push(parser.text()?.into_bytes()),
            Short('k') | Long("csv") => options.csv = true,
            Short('i') | Long("include") => {
                ensure!(parser.text()? == "inplace", "only 'inplace' can be included");
                options.in_place = true;
            }
            Value(first) => {
                arguments.extend(std::iter::once(first).chain(parser.raw_args()?).map(cli::string))
            }
            _ => return Err(argument.unexpected().into()),
        }
    }
    if sources.is_empty() {
        ensure!(!arguments.is_empty(), "no program was given");
        sources.push(arguments.remove(0).into_bytes());
    }
    arguments.insert(0, name.to_owned());
    let program = parser::parse(&sources.join(&b'\n'))?;
    let mut state = state::State::new(&program, &arguments, options);
    for assignment in &assignments {
        ensure!(state.assign_argument(assignment)?, "improper assignment: -v {assignment}");
    }
    interpreter::Interpreter::new(&program, state).run()
}
