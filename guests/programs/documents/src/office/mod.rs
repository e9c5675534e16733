//! Word, Excel and PowerPoint files, which are zip archives of XML parts.

mod cells;
mod drawing;
mod excel;
mod formula;
mod math;
mod numbering;
mod package;
mod powerpoint;
mod sheet;
mod word;
mod xml;

use package::Package;

use crate::contains;
use crate::error::{Error, Result};
use crate::output::{self, Pager, Request};

/// How much XML is parsed at most. Each fits the default fuel of its caller: a tool for a page, and else the shell.
const MAX_XML_BYTES_FOR_PAGE: u64 = 15_000_000;
const MAX_XML_BYTES: u64 = 45_000_000;

pub fn print(bytes: &[u8], request: &Request) -> Result<()> {
    let max_xml_bytes = if request.page.is_some() { MAX_XML_BYTES_FOR_PAGE } else { MAX_XML_BYTES };
    let package = Package::open(bytes, max_xml_bytes)?;
    let root = package.part("")?;
    let Some(main) = root.related("officeDocument").next() else {
        let is_open_document = contains(&bytes[..bytes.len().min(200)], b"vnd.oasis.opendocument");
        let unsupported = Error::Unsupported("an OpenDocument file", "docx, xlsx, pptx");
        return Err(if is_open_document { unsupported } else { Error::NoDocument });
    };
    if main.ends_with(".bin") {
        return Err(Error::Unsupported("a binary Excel workbook (xlsb)", "xlsx, CSV"));
    }
    let part = package.part(main)?;
    let root_element = package.stream(main, |xml| xml.next_tag())?;
    let write = match root_element.as_ref().map(xml::Element::name) {
        Some("presentation") => return output::print_pages(&mut powerpoint::Slides::open(&part)?, request),
        Some("workbook") => excel::write,
        Some("document") if request.sheet.is_some() => return Err(Error::NoSheets),
        Some("document") => word::write,
        _ => return Err(Error::NoDocument),
    };
    let mut pager = Pager::new(request)?;
    let outcome = write(&part, &mut pager);
    pager.finish(outcome)
}

/// Office's old formats and its encrypted files share one container. The names of its streams tell them apart.
pub fn refuse_compound_file(bytes: &[u8]) -> Error {
    let has =
        |name: &str| contains(bytes, &name.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    if has("EncryptedPackage") {
        Error::Encrypted
    } else if has("__substg1.0_") {
        Error::Unsupported("an Outlook message (msg)", "eml")
    } else if has("PowerPoint Document") {
        Error::Unsupported("in PowerPoint's old format (ppt)", "pptx")
    } else if has("WordDocument") {
        Error::Unsupported("in Word's old format (doc)", "docx")
    } else if has("Workbook") || has("Book\0") {
        Error::Unsupported("in Excel's old format (xls)", "xlsx, CSV")
    } else {
        Error::NoDocument
    }
}
