//! Shows documents and images to the model, for `read_file` and `web_fetch`. A file's first bytes say what it is.

use alice_sdk::programs::Command;
use alice_sdk::{Failure, Result, ToolOutput};
use imagesize::ImageType;
use memchr::memmem;

/// The default of `policy.max_upload`, which the host applies too.
pub const MAX_IMAGE_BYTES: u64 = 20 << 20;
/// Follows a message that refuses a picture in another format.
pub const IMAGE_FORMATS: &str = "Only PNG, JPEG, GIF, WebP and BMP images can be shown.";

const PROGRAM: &str = "document-text";
/// The program's exit status for a file that is no document.
const NO_DOCUMENT: u8 = 3;
const ZIP: &[u8] = b"PK\x03\x04";
/// The container of Office's old formats, and of its encrypted files.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

/// Whether a file that starts so is a PDF or an Office file. Some PDFs are all ASCII, but no text tool suits them.
pub fn is_document(start: &[u8]) -> bool {
    let has = |mark: &str| memmem::find(start, mark.as_bytes()).is_some();
    // Readers accept bytes before a PDF's header. A text that only mentions the header is no PDF.
    let is_pdf = memmem::find(&start[..start.len().min(1024)], "%PDF-".as_bytes()).is_some_and(|at| {
        start[..at].trim_ascii().is_empty() || start.contains(&0) && !start.starts_with(ZIP) && has("endobj")
    });
    let is_office =
        start.starts_with(ZIP) && ["[Content_Types].xml", "_rels/", "docProps/"].into_iter().any(has);
    is_pdf || is_office || start.starts_with(COMPOUND_FILE)
}

/// Whether it is worth asking [`Part::read`]. Only a zip archive's end lists all that is in it.
pub fn may_be_document(start: &[u8]) -> bool {
    start.starts_with(ZIP) || is_document(start)
}

pub enum Source<'a> {
    /// An absolute path.
    File(&'a str),
    Bytes(&'a [u8]),
}

/// The part of a document that a call asks for.
pub struct Part {
    pub page: Option<usize>,
    pub sheet: Option<String>,
    pub skip: Option<u64>,
}

impl Part {
    /// Its text, and how to read on. `None` if the file is no document. An error calls the file `name`.
    pub fn read(&self, name: &str, source: Source) -> Result<Option<String>> {
        let (path, input) = match source {
            Source::File(path) => (path, &[][..]),
            Source::Bytes(bytes) => ("-", bytes),
        };
        let (page, skip) = (self.page.unwrap_or(1).max(1).to_string(), self.skip.unwrap_or(0).to_string());
        let mut arguments = vec!["--name", name, "--page", &page, "--skip", &skip, path];
        if let Some(sheet) = self.sheet.as_deref().filter(|sheet| !sheet.is_empty()) {
            arguments.extend(["--sheet", sheet]);
        }
        let output = Command::new(PROGRAM, arguments).output(input)?;
        match output.status {
            0 => Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().into())),
            NO_DOCUMENT => Ok(None),
            _ => {
                let message = String::from_utf8_lossy(&output.stderr);
                Err(Failure::invalid(
                    message.strip_prefix(PROGRAM).unwrap_or(&message).trim_matches([':', ' ', '\n']),
                ))
            }
        }
    }
}

/// The media type of an image that starts so, if the host can show it.
pub fn image_type(start: &[u8]) -> Option<&'static str> {
    // A text can start with "BM" or "GIF8", but has no zero byte.
    Some(match imagesize::image_type(start).ok().filter(|_| start.contains(&0))? {
        ImageType::Bmp => "image/bmp",
        ImageType::Gif => "image/gif",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Png => "image/png",
        ImageType::Webp => "image/webp",
        _ => return None,
    })
}

/// A result that comes with the image. `None` if it is none that the host can show, or its header is broken.
pub fn show_image(name: &str, bytes: Vec<u8>) -> Option<ToolOutput> {
    let (media_type, size) = (image_type(&bytes)?, imagesize::blob_size(&bytes).ok()?);
    let text = format!("{name} is an image ({media_type}, {} by {} pixels).", size.width, size.height);
    let file_name = name.rsplit('/').next().filter(|last| !last.is_empty()).unwrap_or("image");
    Some(ToolOutput::new(text).show(file_name, media_type, bytes))
}
