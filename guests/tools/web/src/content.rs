//! A response's body as text, in pages.

use std::io::Read;

use alice_sdk::http::Response;
use alice_sdk::{Failure, Result};
use charset::{Charset, Encoding, WESTERN};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use url::Url;

/// No more of a page than this is read.
pub const MAX_BODY_BYTES: usize = 5_000_000;
/// A document or an image is of no use in part, so more of it is read. This is under the default `limits.http_body`.
pub const MAX_FILE_BYTES: usize = 25_000_000;
const PAGE: usize = 16_000;
/// How much of a body's start is looked at to tell what it is.
const SAMPLE: usize = 4096;

pub struct Content {
    pub media_type: String,
    /// `None` if the body is binary.
    pub text: Option<String>,
    /// What a result must say about its encoding.
    pub caveat: Option<String>,
    pub is_html: bool,
    /// Whether there was more than is read.
    pub is_cut: bool,
    pub bytes: Vec<u8>,
}

impl Content {
    pub fn read(response: Response, url: &Url, given: Option<&'static Encoding>) -> Result<Self> {
        let header = response.headers.get("content-type").unwrap_or_default().to_ascii_lowercase();
        let media_type = header.split(';').next().unwrap_or_default().trim().to_owned();
        let (bytes, is_cut) = body_of(response)?;

        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(SAMPLE)]).to_ascii_lowercase();
        let is_html = match media_type.as_str() {
            "" => start.contains("<html") || start.contains("<!doctype html"),
            known => matches!(known, "text/html" | "application/xhtml+xml"),
        };
        let stated = given.or(label_after(&header, "charset")).or_else(|| declared(&start, is_html));
        let charset = Charset::of(&bytes, stated, country(url)).filter(|_| !is_file(&bytes));
        let (text, caveat) = charset
            .map(|charset| {
                let (text, had_errors) = charset.decode(&bytes);
                (text.into_owned(), charset.caveat(had_errors))
            })
            .unzip();
        Ok(Self { media_type, text, caveat: caveat.flatten(), is_html, is_cut, bytes })
    }

    pub fn describe(&self) -> String {
        let kind = if self.media_type.is_empty() { "an unknown type" } else { &self.media_type };
        format!("{}{} bytes of {kind}", if self.is_cut { "over " } else { "" }, self.bytes.len())
    }
}

/// Whether a body that starts so may be a document or an image.
pub fn is_file(start: &[u8]) -> bool {
    viewer::may_be_document(start) || viewer::image_type(start).is_some()
}

/// The body, and whether it is cut. Some servers compress it although nobody asked them to.
fn body_of(response: Response) -> Result<(Vec<u8>, bool)> {
    let coding = response.headers.get("content-encoding").unwrap_or_default().trim().to_ascii_lowercase();
    let mut body: Box<dyn Read> = match coding.as_str() {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(response.body)),
        "deflate" => Box::new(ZlibDecoder::new(response.body)),
        "br" | "zstd" | "compress" => {
            return Err(Failure::failed(format!(
                "The server compressed it with {coding}, which cannot be read here."
            )));
        }
        _ => Box::new(response.body),
    };
    let mut bytes = Vec::new();
    body.by_ref().take(SAMPLE as u64).read_to_end(&mut bytes)?;
    let max = if is_file(&bytes) { MAX_FILE_BYTES } else { MAX_BODY_BYTES };
    body.take((max + 1 - bytes.len()) as u64).read_to_end(&mut bytes)?;
    let is_cut = bytes.len() > max;
    bytes.truncate(max);
    Ok((bytes, is_cut))
}

/// The hint for a guess at the encoding: the address's country, if it has one.
fn country(url: &Url) -> &str {
    let last = url.domain().and_then(|domain| domain.rsplit('.').next());
    last.filter(|last| last.len() == 2).unwrap_or(WESTERN)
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
