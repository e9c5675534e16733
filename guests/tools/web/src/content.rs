//! A response's body as text, in pages.

use std::io::Read;

use alice_sdk::Result;
use alice_sdk::http::Response;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// No more of a body than this is read.
pub const LARGEST: usize = 5_000_000;
const PAGE: usize = 16_000;
/// How much of a body's start is looked at to tell what it is.
const SAMPLE: usize = 4096;

pub struct Content {
    pub media_type: String,
    /// `None` if the body is binary.
    pub text: Option<String>,
    pub is_html: bool,
    /// Whether there was more than [`LARGEST`].
    pub is_cut: bool,
    size: usize,
}

impl Content {
    pub fn read(response: Response) -> Result<Self> {
        let header = response.headers.get("content-type").unwrap_or_default().to_ascii_lowercase();
        let media_type = header.split(';').next().unwrap_or_default().trim().to_owned();
        let mut bytes = Vec::new();
        response.body.take(LARGEST as u64 + 1).read_to_end(&mut bytes)?;

        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(SAMPLE)]).to_ascii_lowercase();
        let is_html = match media_type.as_str() {
            "" => start.contains("<html") || start.contains("<!doctype html"),
            known => matches!(known, "text/html" | "application/xhtml+xml"),
        };
        let named =
            Encoding::for_bom(&bytes).map(|(encoding, _)| encoding).or(label_after(&header, "charset"));
        let is_wide = named.is_some_and(|encoding| !encoding.is_ascii_compatible());
        let is_binary = start.starts_with("%pdf-") || (start.contains('\0') && !is_wide);
        let text = (!is_binary).then(|| {
            let encoding = named.or_else(|| declared(&start, is_html)).unwrap_or_else(|| guess(&bytes));
            encoding.decode(&bytes).0.into_owned()
        });
        Ok(Self { media_type, text, is_html, is_cut: bytes.len() > LARGEST, size: bytes.len().min(LARGEST) })
    }

    pub fn describe(&self) -> String {
        let kind = if self.media_type.is_empty() { "an unknown type" } else { &self.media_type };
        format!("{}{} bytes of {kind}", if self.is_cut { "over " } else { "" }, self.size)
    }
}

/// The encoding that the document names in a `<meta>` tag or an XML declaration.
fn declared(start: &str, is_html: bool) -> Option<&'static Encoding> {
    let mut tags = start.split('<').filter_map(|rest| rest.split('>').next());
    let encoding = tags.find_map(|tag| match tag {
        _ if is_html && tag.starts_with("meta") => label_after(tag, "charset"),
        _ if start.starts_with("<?xml") && tag.starts_with("?xml") => label_after(tag, "encoding"),
        _ => None,
    });
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    encoding.map(Encoding::output_encoding)
}

fn label_after(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start_matches([' ', '=', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', ';', '"', '\'', '/']).next()?.as_bytes())
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let Some(error) = str::from_utf8(bytes).err().filter(|error| error.error_len().is_some()) else {
        return UTF_8;
    };
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(
        &bytes[error.valid_up_to().saturating_sub(SAMPLE)..bytes.len().min(error.valid_up_to() + PAGE)],
        false,
    );
    detector.guess(None, Utf8Detection::Deny)
}

/// Splits text at line ends where it can. There is always at least one page.
pub fn pages(mut text: &str) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > PAGE {
        let most = text.floor_char_boundary(PAGE);
        let end = text[..most].rfind('\n').filter(|end| *end > PAGE / 2).map_or(most, |end| end + 1);
        pages.push(&text[..end]);
        text = &text[end..];
    }
    pages.push(text);
    pages
}
