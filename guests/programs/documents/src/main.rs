//! `document-text` prints the text of a PDF, Word, Excel or PowerPoint file. `read_file` and `web_fetch` run it.

mod block;
mod error;
mod guard;
mod office;
mod output;
mod pdf;

use std::fs::File;
use std::io::{self, Read};
use std::process::ExitCode;

use lexopt::prelude::*;

use crate::error::{Error, Result};
use crate::output::Request;

const MAX_FILE_BYTES: u64 = 100_000_000;
const USAGE: &str = "\
Usage: document-text [OPTION]... FILE
Print the text of a PDF, Word (docx), Excel (xlsx) or PowerPoint (pptx) file.
With - as FILE, read standard input.

  --page N      print about 16,000 bytes from page N on, and say how to read on
  --skip BYTES  with --page, leave out the start of a long page or slide
  --sheet NAME  print only this sheet of a workbook
  --name NAME   call the file this in errors

The exit status is 1 if the document cannot be read, 2 for wrong usage, and 3 if the file is no document.";

struct Arguments {
    path: String,
    name: Option<String>,
    request: Request,
}

/// `None` if help was asked for.
fn arguments() -> std::result::Result<Option<Arguments>, lexopt::Error> {
    let (mut path, mut name, mut request) = (None, None, Request::default());
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("page") => request.page = Some(parser.value()?.parse()?),
            Long("skip") => request.skip = parser.value()?.parse()?,
            Long("sheet") => request.sheet = Some(parser.value()?.string()?),
            Long("name") => name = Some(parser.value()?.string()?),
            Long("help") | Short('h') => return Ok(None),
            Value(value) if path.is_none() => path = Some(value.string()?),
            _ => return Err(argument.unexpected()),
        }
    }
    match request.page {
        Some(0) => Err("pages count from 1".into()),
        None if request.skip > 0 => Err("--skip needs --page".into()),
        _ => Ok(Some(Arguments { path: path.ok_or("no file was given")?, name, request })),
    }
}

fn load(path: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == "-" {
        io::stdin().take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    } else {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(Error::Folder);
        } else if metadata.len() > MAX_FILE_BYTES {
            return Err(Error::FileTooLarge(MAX_FILE_BYTES));
        }
        file.read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(Error::FileTooLarge(MAX_FILE_BYTES)) } else { Ok(bytes) }
}

fn contains(bytes: &[u8], wanted: &[u8]) -> bool {
    memchr::memmem::find(bytes, wanted).is_some()
}

fn print(path: &str, request: &Request) -> Result<()> {
    let bytes = load(path)?;
    if bytes.starts_with(b"PK\x03\x04") {
        office::print(&bytes, request)
    } else if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        Err(office::refuse_compound_file(&bytes))
    } else if contains(&bytes[..bytes.len().min(1024)], b"%PDF-") {
        pdf::print(bytes, request)
    } else {
        Err(Error::NoDocument)
    }
}

fn main() -> ExitCode {
    alice_program::start();
    let Arguments { path, name, request } = match arguments() {
        Ok(Some(arguments)) => arguments,
        Ok(None) => {
            println!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        Err(error) => {
            eprintln!("document-text: {error}. Try document-text --help.");
            return ExitCode::from(2);
        }
    };
    guard::install(name.unwrap_or_else(|| path.clone()));
    match print(&path, &request) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => guard::stop(&error),
    }
}
