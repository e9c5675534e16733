//! `xxd` and `hexdump`.

use std::io::{self, BufRead, BufWriter, Read, Write};

use lexopt::prelude::*;

use crate::{Result, open, or_stdin};

/// A number as C writes it: decimal, hexadecimal or octal.
fn number(text: &str) -> Result<u64> {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }),
    };
    Ok(parsed.ok().filter(|_| !text.starts_with('+')).ok_or(format!("invalid number '{text}'"))?)
}

/// The next `width` bytes, or fewer at the end.
fn row(input: &mut dyn Read, width: u64) -> io::Result<Vec<u8>> {
    let mut row = Vec::new();
    input.take(width).read_to_end(&mut row)?;
    Ok(row)
}

fn digits(bytes: &[u8], upper: bool) -> String {
    let table = if upper { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .map(|half| char::from(table[usize::from(half)]))
        .collect()
}

fn printable(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte.into() } else { '.' }).collect()
}

pub fn xxd(mut parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let (mut plain, mut reverse, mut upper) = (false, false, false);
    let (mut columns, mut group, mut length, mut skip) = (None, 2, u64::MAX, 0);
    let mut files = Vec::new();
    // Its long options have one dash, so they are matched whole.
    let mut arguments = parser.raw_args()?.map(|argument| argument.to_string_lossy().into_owned());
    while let Some(argument) = arguments.next() {
        let mut value = || match &argument[2..] {
            "" | "ols" | "en" | "eek" => number(&arguments.next().unwrap_or_default()),
            attached => number(attached),
        };
        match argument.as_str() {
            "-p" | "-ps" | "-plain" => plain = true,
            "-r" | "-revert" => reverse = true,
            "-u" => upper = true,
            option if option.starts_with("-c") => columns = Some(value()?),
            option if option.starts_with("-g") => group = value()?,
            option if option.starts_with("-l") => length = value()?,
            option if option.starts_with("-s") => skip = value()?,
            option if option.starts_with('-') && option != "-" => {
                return Err(format!("invalid option '{option}'").into());
            }
            _ => files.push(argument),
        }
    }
    let mut file;
    let (mut input, output): (_, &mut dyn Write) = match &or_stdin(files)[..] {
        [input] => (open(input)?, output),
        [input, target] if !reverse || !std::fs::exists(target)? => {
            let input = open(input)?;
            file = BufWriter::new(std::fs::File::create(target)?);
            (input, &mut file)
        }
        _ => return Err("give one input, and redirect the output".into()),
    };
    if reverse {
        if (skip, length) != (0, u64::MAX) {
            return Err("-r takes no -s or -l".into());
        }
        undump(input, plain, output)?;
        output.flush()?;
        return Ok(0);
    }
    let mut offset = io::copy(&mut input.by_ref().take(skip), &mut io::sink())?;
    let columns = match columns {
        Some(0) if plain => u64::MAX,
        None if plain => 30,
        None | Some(0) => 16,
        Some(257..) if !plain => return Err("invalid number of columns (max. 256)".into()),
        Some(columns) => columns,
    };
    let mut input = input.take(length);
    while let bytes @ [_, ..] = &row(&mut input, columns)?[..] {
        if plain {
            writeln!(output, "{}", digits(bytes, upper))?;
            continue;
        }
        let group = if group == 0 { columns } else { group.min(columns) } as usize;
        let groups: Vec<_> = bytes.chunks(group).map(|group| digits(group, upper)).collect();
        let width = 2 * columns as usize + (columns as usize).div_ceil(group) - 1;
        writeln!(output, "{offset:08x}: {:width$}  {}", groups.join(" "), printable(bytes))?;
        offset += columns;
    }
    output.flush()?;
    Ok(0)
}

fn undump(input: Box<dyn BufRead>, plain: bool, output: &mut dyn Write) -> Result<()> {
    let (mut written, mut high) = (0, None);
    for line in input.lines() {
        let line = line?;
        let mut hex = line.as_str();
        if !plain && !line.trim().is_empty() {
            let (offset, rest) = line.split_once(':').ok_or("a line has no offset. Use -p for plain hex")?;
            let gap = u64::from_str_radix(offset.trim(), 16)?
                .checked_sub(written)
                .ok_or("cannot seek backwards")?;
            written += io::copy(&mut io::repeat(0).take(gap), output)?;
            hex = rest.trim_start().split("  ").next().unwrap_or_default();
        }
        for digit in hex.chars().filter(|c| !c.is_whitespace()) {
            let digit = digit.to_digit(16).ok_or_else(|| format!("'{digit}' is no hex digit"))? as u8;
            match high.take() {
                None => high = Some(digit << 4),
                Some(high) => {
                    output.write_all(&[high | digit])?;
                    written += 1;
                }
            }
        }
    }
    Ok(())
}

pub fn hexdump(mut parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let (mut canonical, mut squeeze, mut length, mut skip, mut files) =
        (false, true, u64::MAX, 0, Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('C') | Long("canonical") => canonical = true,
            Short('v') | Long("no-squeezing") => squeeze = false,
            Short('n') | Long("length") => length = number(&parser.value()?.string()?)?,
            Short('s') | Long("skip") => skip = number(&parser.value()?.string()?)?,
            Value(file) => files.push(file.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let mut input: Box<dyn Read> = Box::new(io::empty());
    for file in or_stdin(files) {
        input = Box::new(input.chain(open(&file)?));
    }
    let mut offset = io::copy(&mut input.by_ref().take(skip), &mut io::sink())?;
    let (mut input, mut previous, mut is_repeating) = (input.take(length), Vec::new(), false);
    while let bytes @ [_, ..] = &row(&mut input, 16)?[..] {
        let repeats = squeeze && bytes == previous;
        if repeats {
            output.write_all(if is_repeating { b"" } else { b"*\n" })?;
        } else if canonical {
            let half =
                |half: &[u8]| half.chunks(1).map(|byte| digits(byte, false) + " ").collect::<String>() + " ";
            let hex: String = bytes.chunks(8).map(half).collect();
            writeln!(output, "{offset:08x}  {hex:50}|{}|", printable(bytes))?;
        } else {
            let word = |pair: &[u8]| format!(" {:02x}{:02x}", pair.get(1).unwrap_or(&0), pair[0]);
            writeln!(output, "{offset:07x}{:40}", bytes.chunks(2).map(word).collect::<String>())?;
        }
        (previous, is_repeating) = (bytes.to_vec(), repeats);
        offset += bytes.len() as u64;
    }
    if offset > 0 {
        writeln!(output, "{offset:0width$x}", width = if canonical { 8 } else { 7 })?;
    }
    Ok(0)
}
