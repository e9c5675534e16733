//! Copies standard input to standard output, in capitals.

use std::io::{self, BufRead, BufWriter, Write};

fn main() -> io::Result<()> {
    shout(io::stdin().lock(), BufWriter::new(io::stdout().lock()))
}

fn shout(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        output.write_all(&line.to_ascii_uppercase())?;
        line.clear();
    }
    output.flush()
}

#[test]
fn it_shouts() {
    let mut output = Vec::new();
    shout(&b"tea\n"[..], &mut output).unwrap();
    assert_eq!(output, b"TEA\n");
}
