//! Prints a document whole, or the part of it that was asked for.

use crate::block::Block;
use crate::error::{Error, Result};
use crate::guard::{POSITION, Position};

/// The most text in one result, not counting its notes.
const MAX_RESULT_BYTES: usize = 16_000;
/// Pages that have little text still take time to read.
const MAX_PAGES_PER_RESULT: usize = 20;
/// How far flowing text is read past the wanted page, in order to count its pages.
const MAX_PAGES_AHEAD: usize = 10;
const MAX_HEADER_BYTES: usize = MAX_RESULT_BYTES / 4;

#[derive(Default)]
pub struct Request {
    /// `None` for the whole document.
    pub page: Option<usize>,
    pub skip: usize,
    pub sheet: Option<String>,
}

/// A document that has pages of its own, as a PDF and a presentation do.
pub trait Pages {
    /// What a page is called in its heading.
    const NOUN: &str;

    fn count(&self) -> usize;

    /// Pages count from 1.
    fn text(&mut self, page: usize) -> Result<String>;

    /// Whether the pages so far took so much work that a result should end here.
    fn has_done_enough(&self) -> bool {
        false
    }
}

/// Prints as many whole pages as fit, or a part of one that is too long.
pub fn print_pages<P: Pages>(pages: &mut P, request: &Request) -> Result<()> {
    let (first, last, is_paged) = (request.page.unwrap_or(1), pages.count(), request.page.is_some());
    if request.sheet.is_some() {
        return Err(Error::NoSheets);
    }
    if first > last {
        return Err(Error::NoSuchPage { wanted: first, last });
    }
    let mut printed = 0;
    for page in first..=last {
        let can_end_before = is_paged && page > first;
        if can_end_before && (page - first == MAX_PAGES_PER_RESULT || pages.has_done_enough()) {
            println!("[Cut. Read on with page={page}.]");
            break;
        }
        POSITION.set(Some(Position { page, can_end_before }));
        let whole = pages.text(page)?;
        POSITION.set(None);
        let skip = if page == first { request.skip } else { 0 };
        let text = whole.get(skip..).ok_or(Error::BadSkip)?;
        let heading = format!("[{} {page} of {last}{}]", P::NOUN, if skip > 0 { ", continued" } else { "" });
        printed += text.len();
        if !is_paged || printed <= MAX_RESULT_BYTES {
            println!("{heading}\n{text}\n");
        } else if can_end_before {
            println!("[Cut. Read on with page={page}.]");
            break;
        } else {
            let part = start_of(text, MAX_RESULT_BYTES);
            let skip = skip + part.len();
            println!(
                "{heading}\n{part}\n[Cut inside a long page. Read on with page={page} and skip={skip}.]"
            );
            break;
        }
    }
    Ok(())
}

/// At most `max` bytes, up to the end of a line or else of a word.
fn start_of(text: &str, max: usize) -> &str {
    let most = &text[..text.floor_char_boundary(max)];
    let end_at = |mark| most.rfind(mark).filter(|end| *end > max / 2);
    end_at('\n').or_else(|| end_at(' ')).map_or(most, |end| &most[..=end])
}

/// Divides flowing text, such as a Word file's or a workbook's, into pages of [`MAX_RESULT_BYTES`].
pub struct Pager<'a> {
    request: &'a Request,
    page: usize,
    page_bytes: usize,
    /// The lines that start a page which begins inside the current table.
    header: String,
}

impl<'a> Pager<'a> {
    pub fn new(request: &'a Request) -> Result<Self> {
        if request.skip > 0 {
            return Err(Error::BadSkip);
        }
        Ok(Self { request, page: 1, page_bytes: 0, header: String::new() })
    }

    /// Whether the rest of the document can be left unread.
    pub fn is_done(&self) -> bool {
        self.request.page.is_some_and(|wanted| self.page > wanted.saturating_add(MAX_PAGES_AHEAD))
    }

    /// The one sheet that was asked for.
    pub fn sheet(&self) -> Option<&'a str> {
        self.request.sheet.as_deref()
    }

    pub fn set_header(&mut self, header: String) {
        self.header = if header.len() <= MAX_HEADER_BYTES { header } else { String::new() };
    }

    pub fn block(&mut self, block: &Block) {
        let markdown = block.markdown();
        if markdown.trim().is_empty() {
            return;
        }
        let header_end = markdown.match_indices('\n').nth(1).filter(|_| matches!(block, Block::Table(_)));
        let (header, rest) = markdown.split_at(header_end.map_or(0, |(end, _)| end + 1));
        if let Some(header) = header.strip_suffix('\n') {
            self.line(header);
            self.set_header(header.to_owned());
        }
        rest.lines().for_each(|line| self.line(line));
        self.end_block();
    }

    pub fn end_block(&mut self) {
        self.header.clear();
        self.write("");
    }

    pub fn line(&mut self, mut line: &str) {
        const MAX_LINE_BYTES: usize = MAX_RESULT_BYTES - MAX_HEADER_BYTES - 2;
        while self.request.page.is_some() && line.len() > MAX_LINE_BYTES {
            let part = start_of(line, MAX_LINE_BYTES);
            self.short_line(part);
            line = &line[part.len()..];
        }
        self.short_line(line);
    }

    fn short_line(&mut self, line: &str) {
        if self.request.page.is_some() && self.page_bytes + line.len() >= MAX_RESULT_BYTES {
            (self.page, self.page_bytes) = (self.page + 1, 0);
            if !self.header.is_empty() {
                self.write(&self.header.clone());
            }
        }
        self.write(line);
    }

    fn write(&mut self, line: &str) {
        self.page_bytes += line.len() + 1;
        if self.request.page.is_none_or(|wanted| wanted == self.page) {
            println!("{line}");
        }
    }

    /// `outcome` is how the reading ended. An error on a later page is left for the call that asks for that page.
    pub fn finish(self, outcome: Result<()>) -> Result<()> {
        let Some(wanted) = self.request.page else { return outcome };
        let last = self.page;
        if last > wanted {
            let total = if outcome.is_ok() && !self.is_done() { "" } else { "at least " };
            let sheet = if self.request.sheet.is_some() { " and the same sheet" } else { "" };
            println!("[Cut after page {wanted} of {total}{last}. Read on with page={}{sheet}.]", wanted + 1);
            return Ok(());
        }
        outcome?;
        if wanted > last {
            return Err(Error::NoSuchPage { wanted, last });
        } else if last > 1 {
            println!("[Page {last} of {last}.]");
        } else if self.page_bytes == 0 {
            println!("[The document has no text.]");
        }
        Ok(())
    }
}
