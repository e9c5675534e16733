//! `column -t`, as util-linux has it.

use std::io::Write;

use lexopt::prelude::*;
use unicode_width::UnicodeWidthStr;

use crate::{Result, or_stdin, read_text};

pub fn column(mut parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let (mut is_table, mut separators, mut gap, mut files) = (false, None, "  ".to_owned(), Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('t') | Long("table") => is_table = true,
            Short('s') | Long("separator") => separators = Some(parser.value()?.string()?),
            Short('o') | Long("output-separator") => gap = parser.value()?.string()?,
            Value(file) => files.push(file.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    if !is_table {
        return Err("only tables are supported. Add -t".into());
    }
    let texts = or_stdin(files).iter().map(|file| read_text(file)).collect::<Result<Vec<_>>>()?;
    let lines = texts.iter().flat_map(|text| text.split('\n')).filter(|line| !line.trim().is_empty());
    let rows: Vec<Vec<_>> = match &separators {
        Some(separators) => lines.map(|line| line.split(|c| separators.contains(c)).collect()).collect(),
        None => lines.map(|line| line.split([' ', '\t']).filter(|cell| !cell.is_empty()).collect()).collect(),
    };
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
    }
    for row in &rows {
        for (index, width) in widths.iter().enumerate() {
            let cell = row.get(index).copied().unwrap_or_default();
            if index + 1 < widths.len() {
                write!(output, "{cell}{}{gap}", " ".repeat(width - cell.width()))?;
            } else {
                writeln!(output, "{cell}")?;
            }
        }
    }
    Ok(0)
}
