//! Standard output, which is buffered until the script waits for something or ends.

use std::cell::RefCell;
use std::io::{self, BufWriter, Stdout, Write};

thread_local! {
    static STDOUT: RefCell<BufWriter<Stdout>> = RefCell::new(BufWriter::new(io::stdout()));
}

pub fn write(bytes: &[u8]) -> io::Result<()> {
    STDOUT.with_borrow_mut(|stdout| stdout.write_all(bytes))
}

pub fn flush() {
    if let Err(error) = STDOUT.with_borrow_mut(Write::flush) {
        eprintln!("js: cannot write the output: {error}");
        std::process::exit(1);
    }
}

pub fn exit(status: u8) -> ! {
    flush();
    std::process::exit(status.into())
}
