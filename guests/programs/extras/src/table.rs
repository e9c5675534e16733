//! `summarise-table`, which the bundled skill of that name runs.

use std::io::Write;

use table_summary::Options;

use crate::Result;

pub fn summarise(_: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let options = match Options::from_arguments(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(options) => options,
        Err(usage) => {
            usage.print()?;
            return Ok(if usage.use_stderr() { 2 } else { 0 });
        }
    };
    let file = &options.file;
    let bytes = match std::fs::read(file) {
        Ok(bytes) => bytes,
        Err(error) => {
            let error = error.to_string();
            let reason = error.split(" (os error").next().unwrap_or_default();
            eprintln!("Give the path of a CSV file; '{file}' is not one: {reason}");
            return Ok(2);
        }
    };
    match table_summary::summarise(&bytes, &options) {
        Ok(summary) => output.write_all(summary.as_bytes())?,
        Err(error) => {
            eprintln!("{file}: {error}");
            return Ok(1);
        }
    }
    Ok(0)
}
