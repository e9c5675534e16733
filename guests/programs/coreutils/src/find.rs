//! Runs findutils' `find` with buffered output, since each write is a call to the host.

use std::cell::RefCell;
use std::io::{self, BufWriter, Stdout, Write};
use std::time::SystemTime;

use findutils::find::{Dependencies, StandardDependencies, find_main};
use uucore::error::{FromIo, UResult, set_exit_code};

struct Buffered {
    output: RefCell<BufWriter<Stdout>>,
    standard: StandardDependencies,
}

impl Dependencies for Buffered {
    fn get_output(&self) -> &RefCell<dyn Write> {
        &self.output
    }

    fn now(&self) -> SystemTime {
        self.standard.now()
    }

    fn confirm(&self, prompt: &str) -> bool {
        self.standard.confirm(prompt)
    }
}

pub fn run(arguments: &[&str]) -> UResult<()> {
    let buffered =
        Buffered { output: BufWriter::new(io::stdout()).into(), standard: StandardDependencies::new() };
    set_exit_code(find_main(arguments, &buffered));
    buffered.output.into_inner().flush().map_err_context(|| "write error".into())
}
