//! A PDF's pages. Only the pages that are printed are parsed.

mod annotations;
mod collector;
mod grid;
mod layout;
mod span;
mod table;

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::bufread::ZlibDecoder;
use hayro_interpret::hayro_syntax::object::{Array, Dict, Stream};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{Filter, LoadPdfError, Pdf};
use hayro_interpret::kurbo::Rect;
use hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, InterpreterWarning, TransformExt, interpret_page,
};
use memchr::memmem;

use self::collector::Collector;
use crate::block::{self, Block};
use crate::contains;
use crate::error::{Error, Result};
use crate::output::{self, Pages, Request};

/// The most drawing instructions on one page, in bytes. A page of text has about 10,000.
const MAX_CONTENT_BYTES: usize = 8_000_000;
/// Once its pages have had this many bytes of instructions, or drawn this many things, a result ends.
const CONTENT_BYTES_PER_RESULT: usize = 2_000_000;
const DRAWN_PER_RESULT: usize = 100_000;
/// An image that covers this share of its page is mentioned, and one that covers this much may be a scan.
const MIN_IMAGE_SHARE: f64 = 0.03;
const MIN_SCAN_SHARE: f64 = 0.5;

pub fn print(bytes: Vec<u8>, request: &Request) -> Result<()> {
    // The parser would make what it can of a cut file, and not say what is missing.
    let last_index = memmem::rfind(&bytes, b"startxref").or_else(|| memmem::rfind(&bytes, b"%%EOF"));
    if last_index.is_none_or(|index| contains(&bytes[index..], b" obj")) {
        return Err(Error::Truncated);
    }
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Error::Encrypted,
        LoadPdfError::Invalid => Error::damaged("its pages cannot be found"),
    })?;
    if pdf.pages().is_empty() {
        return Err(Error::damaged("its pages cannot be found"));
    }
    let mut reader = Reader { pdf: &pdf, cache: InterpreterCache::new(), content_bytes: 0, drawn: 0 };
    output::print_pages(&mut reader, request)
}

struct Reader<'a> {
    pdf: &'a Pdf,
    cache: InterpreterCache<'a>,
    content_bytes: usize,
    drawn: usize,
}

impl Reader<'_> {
    /// What the file has, or lacks, beside its pages.
    fn notes_on_file(&self) -> Vec<String> {
        let (xref, mut notes) = (self.pdf.xref(), Vec::new());
        let catalog: Dict = xref.get(xref.root_id()).unwrap_or_default();
        let section = |name: &str| catalog.get::<Dict>(name).unwrap_or_default();
        if let Some(stated) = section("Pages").get::<usize>("Count").filter(|stated| *stated > self.count()) {
            notes.push(format!(
                "The file is damaged: only {} of its {stated} pages can be found.",
                self.count()
            ));
        }
        if section("Names").contains_key("EmbeddedFiles") {
            notes.push("The file has other files attached, which are not read.".into());
        }
        if section("AcroForm").contains_key("XFA") {
            notes.push("The file is an XFA form, whose fields may be missing here.".into());
        }
        notes
    }
}

impl Pages for Reader<'_> {
    const NOUN: &'static str = "Page";

    fn count(&self) -> usize {
        self.pdf.pages().len()
    }

    fn has_done_enough(&self) -> bool {
        self.content_bytes > CONTENT_BYTES_PER_RESULT || self.drawn > DRAWN_PER_RESULT
    }

    fn text(&mut self, number: usize) -> Result<String> {
        let page = &self.pdf.pages()[number - 1];
        let is_sound = has_sound_content(page)?;
        let content_bytes = page.page_stream().map_or(0, <[u8]>::len);
        if content_bytes > MAX_CONTENT_BYTES {
            return Err(Error::TooComplex);
        }
        let lacks_font = Arc::new(AtomicBool::new(false));
        let flag = lacks_font.clone();
        let warning_sink = Arc::new(move |warning| {
            flag.fetch_or(matches!(warning, InterpreterWarning::UnsupportedFont), Ordering::Relaxed);
        });
        let settings = InterpreterSettings { warning_sink, ..InterpreterSettings::default() };
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let transform = page.initial_transform(true).to_kurbo();
        let mut found = Collector::default();
        interpret_page(
            page,
            &mut Context::new(transform, bounds, &self.cache, self.pdf.xref(), settings),
            &mut found,
        );
        self.content_bytes += content_bytes;
        self.drawn += found.drawn;

        let mut notes = if number == 1 { self.notes_on_file() } else { Vec::new() };
        if !is_sound {
            notes.push("This page is damaged, so text may be missing or wrong.".into());
        }
        if lacks_font.load(Ordering::Relaxed) {
            notes.push("A font on this page cannot be read, so text may be missing or wrong.".into());
        }
        if is_sound || found.glyphs > 0 {
            notes.extend(notes_on_content(&found, bounds.area()));
        }
        notes.extend(annotations::notes(page));
        let mut blocks = layout::blocks(found.spans, &found.rules);
        blocks.push(Block::Text(notes.iter().map(|note| format!("[{note}]")).collect::<Vec<_>>().join("\n")));
        Ok(block::join(&blocks, "\n\n"))
    }
}

/// What is on a page and not in its text.
fn notes_on_content(found: &Collector, page_area: f64) -> Vec<String> {
    let mut notes = Vec::new();
    let image_share = found.image_area / page_area;
    let pictures = match found.glyphs {
        0 if found.image_area > 0.0 => {
            "This page has no text, only an image. It may be a scan, which needs OCR."
        }
        0 if found.drawn > 0 => "This page has no text. It is blank, or has only drawings.",
        0 => "This page is blank.",
        _ if image_share > MIN_SCAN_SHARE && found.has_invisible_text => {
            "This page is a scan. Its text comes from OCR, and may have mistakes."
        }
        _ if image_share > MIN_SCAN_SHARE => {
            "Most of this page is an image or a scan. Any text in that is not read."
        }
        _ if image_share > MIN_IMAGE_SHARE => "This page also has images, which are not read.",
        _ => "",
    };
    if !pictures.is_empty() {
        notes.push(pictures.into());
    }
    if found.undecodable > 0 {
        let (undecodable, all) = (found.undecodable, found.glyphs);
        notes.push(format!(
            "{undecodable} of this page's {all} characters cannot be decoded, because their font does not say \
             which letters they are. \u{fffd} stands for them."
        ));
    }
    notes
}

/// Whether a page's instructions unpack whole. The parser keeps the start of a broken stream, and says nothing.
fn has_sound_content(page: &Page) -> Result<bool> {
    let streams: Vec<Stream> = match page.raw().get::<Array>("Contents") {
        Some(parts) if parts.filter_iter::<Stream>().count() < parts.raw_iter().count() => return Ok(false),
        Some(parts) => parts.filter_iter().collect(),
        None => match page.raw().get("Contents") {
            None if page.raw().get_ref("Contents").is_some() => return Ok(false),
            stream => stream.into_iter().collect(),
        },
    };
    let mut room = MAX_CONTENT_BYTES as u64;
    for stream in streams {
        let packed = stream.raw_data();
        if !matches!(stream.filters()[..], [Filter::FlateDecode]) {
            if stream.decoded_data().is_err() {
                return Ok(false);
            }
        } else if !packed.is_empty() {
            let unpacked = io::copy(&mut ZlibDecoder::new(&*packed).take(room + 1), &mut io::sink());
            let Ok(length) = unpacked else { return Ok(false) };
            room = room.checked_sub(length).ok_or(Error::TooComplex)?;
        }
    }
    Ok(true)
}
