//! grep, egrep, fgrep and their forms for gzip files.

mod options;
mod printer;
mod search;

use anyhow::Result;

pub const GREP: cli::Command = cli::Command {
    run,
    failure: 2,
    usage: "[-EFGPiwxvzcLloqsbHhnZaIrR] [-e PATTERN] [-f FILE] [-m N] [-A N] [-B N] [-C N] [--include=GLOB] \
            [--exclude=GLOB] [--exclude-dir=GLOB] [--color=WHEN] [--label=NAME] [PATTERN] [FILE...]",
};

fn run(name: &str, arguments: lexopt::Parser) -> Result<u8> {
    search::Search::new(&options::Options::parse(name, arguments)?)?.run()
}
