//! Reading a file, for the model or for the chat.

use std::io::{self, BufRead, Read};

use alice_sdk::{Failure, Result, ToolOutput, fs, tool};
use viewer::{IMAGE_FORMATS, MAX_IMAGE_BYTES, Part, Source};

use crate::output::{LIMIT, count, size};
use crate::text::{self, IF_UTF16, Opened, TextFile};

const MAX_ATTACHMENT_BYTES: u64 = 10_000_000;

/// Reads a text, PDF, docx, xlsx or pptx file, or looks at an image.
#[tool(read_only)]
pub fn read_file(
    path: &str,
    /// First line to read. -20 reads the last 20 lines.
    start_line: Option<i64>,
    /// Last line to read.
    end_line: Option<i64>,
    /// First page or slide to read of a document.
    page: Option<usize>,
    /// Only this sheet of a workbook.
    sheet: Option<String>,
    /// Bytes to skip, to continue a cut line or page.
    skip: Option<u64>,
    /// Only to correct a wrong guess.
    encoding: Option<String>,
) -> Result<ToolOutput> {
    match Opened::of(path, text::given(encoding)?)? {
        Opened::Text(_) if page > Some(1) => {
            Err(Failure::invalid(format!("{path} is text, which has no pages. Use startLine.")))
        }
        Opened::Text(file) => read_text(path, file, start_line, end_line, skip).map(ToolOutput::new),
        Opened::NotText(start)
            if viewer::is_document(&start) && !matches!(start_line, None | Some(0 | 1)) =>
        {
            Err(Failure::invalid(format!(
                "{path} is a document, which has pages. Use page in place of startLine."
            )))
        }
        Opened::NotText(start) => view(path, &start, Part { page, sheet, skip }),
    }
}

/// Reads a file that is not text, and whose first bytes are `start`.
fn view(path: &str, start: &[u8], part: Part) -> Result<ToolOutput> {
    let bytes = fs::metadata(path)?.size;
    let shown = if viewer::image_type(start).is_some() {
        if bytes > MAX_IMAGE_BYTES {
            let (size, largest) = (size(bytes), size(MAX_IMAGE_BYTES));
            return Err(Failure::quota(format!(
                "{path} is an image of {size}, over the limit of {largest}."
            )));
        }
        viewer::show_image(path, fs::read(path)?)
    } else if viewer::may_be_document(start) {
        part.read(path, Source::File(&fs::absolute(path)?))?.map(ToolOutput::new)
    } else {
        None
    };
    shown.ok_or_else(|| {
        let (kind, size) = (mime_guess::from_path(path).first_or_octet_stream(), size(bytes));
        let hint = match viewer::image_type(start) {
            Some(_) => "It starts as an image does, but is damaged.",
            None if kind.type_() == "image" => IMAGE_FORMATS,
            None => IF_UTF16,
        };
        let advice = "It cannot be read as text, but send_file can send it to the chat";
        Failure::invalid(format!("{path} is a binary file ({kind}, {size}). {advice}. {hint}"))
    })
}

fn read_text(
    path: &str,
    mut file: TextFile,
    start_line: Option<i64>,
    end_line: Option<i64>,
    skip: Option<u64>,
) -> Result<String> {
    let mut first = start_line.filter(|line| *line != 0).unwrap_or(1);
    let last = end_line.filter(|line| !matches!(line, 0 | -1));
    if last.is_some_and(|last| last < first || (last < 0) != (first < 0)) {
        return Err(Failure::invalid(
            "endLine must not be before startLine, and both must count from the same end of the file.",
        ));
    }
    if first < 0 {
        first = -(file.seek_to_last(first.unsigned_abs())? as i64);
    }
    let mut reader = file.into_reader()?;
    let passed = skip_lines(&mut reader, first.max(1) as u64 - 1)?;
    let skip = skip.unwrap_or(0);
    io::copy(&mut reader.by_ref().take(skip), &mut io::sink())?;
    if reader.fill_buf()?.is_empty() {
        return match (passed, skip) {
            (0, 0) => Ok("(The file is empty.)".into()),
            (_, 0) => {
                let lines = count(passed as usize, "line");
                Err(Failure::invalid(format!("{path} has only {lines}. Give a smaller startLine.")))
            }
            _ => Err(Failure::invalid(format!("{path} ends before that. Give a smaller skip."))),
        };
    }
    let lines = lines_that_fit(&mut reader, first, last, skip)?;
    Ok(lines + &text::note(reader.caveat()))
}

/// Passes over lines, and returns how many there were.
fn skip_lines(reader: &mut impl BufRead, wanted: u64) -> io::Result<u64> {
    let (mut passed, mut inside_line) = (0, false);
    while passed < wanted {
        let block = reader.fill_buf()?;
        let Some(last) = block.last() else { return Ok(passed + u64::from(inside_line)) };
        let (lines, length) = (bytecount::count(block, b'\n') as u64, block.len());
        if passed + lines >= wanted {
            (passed..wanted).try_for_each(|_| reader.skip_until(b'\n').map(drop))?;
            return Ok(wanted);
        }
        (passed, inside_line) = (passed + lines, *last != b'\n');
        reader.consume(length);
    }
    Ok(passed)
}

/// The lines from `first` to `last` that fit, and how to get the others.
fn lines_that_fit(mut reader: impl BufRead, first: i64, last: Option<i64>, skip: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut note = String::new();
    for line in first..=last.unwrap_or(i64::MAX) {
        let start = bytes.len();
        if reader.by_ref().take((LIMIT + 1 - start) as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        if bytes.len() <= LIMIT {
            continue;
        }
        if start > 0 {
            bytes.truncate(start);
            note = format!("[Cut. Read on with startLine={line}, or search with grep.]");
        } else {
            let starts_character = |at: &usize| bytes[*at] & 0xC0 != 0x80;
            bytes.truncate((LIMIT - 3..=LIMIT).rfind(starts_character).unwrap_or(LIMIT));
            let skip = skip + bytes.len() as u64;
            note = format!("\n[Cut inside a long line. Read on with startLine={line} and skip={skip}.]");
        }
        break;
    }
    Ok(format!("{}{note}", String::from_utf8_lossy(&bytes)))
}

/// Sends a file to the chat as an attachment.
#[tool(read_only)]
pub fn send_file(path: &str) -> Result<ToolOutput> {
    let bytes = fs::metadata(path)?.size;
    if bytes > MAX_ATTACHMENT_BYTES {
        let (size, largest) = (size(bytes), size(MAX_ATTACHMENT_BYTES));
        return Err(Failure::quota(format!("{path} is {size}, over the limit of {largest}. Send a part.")));
    }
    let (data, whole_path) = (fs::read(path)?, fs::absolute(path)?);
    let name = whole_path.rsplit('/').next().unwrap_or(path);
    let kind = mime_guess::from_path(name).first_or_octet_stream();
    let text = format!("Attached {name} ({}) to the reply.", size(bytes));
    Ok(ToolOutput::new(text).attach(name, kind.essence_str(), data))
}
