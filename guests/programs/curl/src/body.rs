//! What a request carries: data, a form or a file.

use std::io::Read;

use url::form_urlencoded::byte_serialize;

use crate::error::{Error, Result, Status};

/// The types that curl gives a form's files by their names.
const MEDIA_TYPES: [(&str, &str); 10] = [
    (".gif", "image/gif"),
    (".jpg", "image/jpeg"),
    (".jpeg", "image/jpeg"),
    (".png", "image/png"),
    (".svg", "image/svg+xml"),
    (".txt", "text/plain"),
    (".htm", "text/html"),
    (".html", "text/html"),
    (".pdf", "application/pdf"),
    (".xml", "application/xml"),
];

#[derive(Default)]
pub enum Body {
    #[default]
    None,
    Data(Vec<u8>),
    /// Each part has its headers.
    Form(Vec<Vec<u8>>),
    /// The name is empty for standard input.
    Upload {
        name: String,
        bytes: Vec<u8>,
    },
}

/// `-` is standard input.
pub fn read_input(path: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if path == "-" {
        std::io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        std::fs::read(path)
    };
    read.map_err(|error| Status::CannotRead.because(format!("Failed to read '{path}': {error}")))
}

fn mixed() -> Error {
    Status::Usage.because("use only one of data (-d), a form (-F) and an upload (-T)")
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Body {
    pub fn add_data(&mut self, option: &str, value: &str) -> Result<()> {
        let piece = match (option, value.strip_prefix('@')) {
            ("--data-urlencode", _) => url_encode(value)?,
            ("--data-raw", _) | (_, None) => value.into(),
            ("--data-binary" | "--json", Some(path)) => read_input(path)?,
            (_, Some(path)) => read_input(path)?.into_iter().filter(|byte| !b"\r\n".contains(byte)).collect(),
        };
        match self {
            Self::None => *self = Self::Data(piece),
            Self::Data(data) => {
                data.extend((option != "--json" && !data.is_empty()).then_some(b'&').into_iter().chain(piece))
            }
            _ => return Err(mixed()),
        }
        Ok(())
    }

    /// Adds `NAME=TEXT`, `NAME=@FILE` or `NAME=<FILE`, which `;type=` and `;filename=` may follow.
    pub fn add_field(&mut self, field: &str, is_literal: bool) -> Result<()> {
        let unsupported =
            || Status::Usage.because(format!("cannot read the form field '{field}'; try --form-string"));
        let (name, value) = field.split_once('=').ok_or_else(unsupported)?;
        let (mut media_type, mut sent_name) = (None, None);
        let content = if is_literal {
            value.into()
        } else {
            let mut pieces = value.split(';').map(str::trim);
            let first = pieces.next().unwrap_or_default();
            let (mark, word) = first.split_at(usize::from(first.starts_with(['@', '<'])));
            let word =
                unquote(word).filter(|word| mark != "@" || !word.contains(',')).ok_or_else(unsupported)?;
            sent_name = (mark == "@").then(|| file_name(word));
            for piece in pieces {
                match piece.split_once('=') {
                    Some(("type", given)) => media_type = Some(given),
                    Some(("filename", given)) => sent_name = Some(unquote(given).ok_or_else(unsupported)?),
                    _ => return Err(unsupported()),
                }
            }
            let guess = |name: &str| {
                MEDIA_TYPES
                    .iter()
                    .find(|(end, _)| name.to_lowercase().ends_with(end))
                    .map(|(_, known)| *known)
            };
            media_type = media_type.or(sent_name.and_then(guess));
            if mark == "@" {
                media_type =
                    media_type.or(guess(word)).or((word != "-").then_some("application/octet-stream"));
            }
            if mark.is_empty() { word.into() } else { read_input(word)? }
        };
        let escape = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let mut head = format!("Content-Disposition: form-data; name=\"{}\"", escape(name));
        head.extend(sent_name.map(|name| format!("; filename=\"{}\"", escape(name))));
        head.extend(media_type.map(|media_type| format!("\r\nContent-Type: {media_type}")));
        let part = [head.as_bytes(), b"\r\n\r\n", &content].concat();
        match self {
            Self::None => *self = Self::Form(vec![part]),
            Self::Form(parts) => parts.push(part),
            _ => return Err(mixed()),
        }
        Ok(())
    }

    pub fn set_upload(&mut self, path: &str) -> Result<()> {
        if !matches!(self, Self::None) {
            return Err(mixed());
        }
        *self = Self::Upload {
            name: if path == "-" { "" } else { file_name(path) }.into(),
            bytes: read_input(path)?,
        };
        Ok(())
    }

    /// The bytes to send, and their content type.
    pub fn encode(&self) -> (Vec<u8>, Option<String>) {
        match self {
            Self::None => (Vec::new(), None),
            Self::Data(data) => (data.clone(), Some("application/x-www-form-urlencoded".into())),
            Self::Upload { bytes, .. } => (bytes.clone(), None),
            Self::Form(parts) => {
                let boundary = format!("{:->24}{:016x}", "", wasip2::random::random::get_random_u64());
                let mut bytes = Vec::new();
                for part in parts {
                    bytes.extend([b"--", boundary.as_bytes(), b"\r\n", part, b"\r\n"].concat());
                }
                bytes.extend(format!("--{boundary}--\r\n").bytes());
                (bytes, Some(format!("multipart/form-data; boundary={boundary}")))
            }
        }
    }
}

/// Removes the quotes around a word. Returns `None` if they are not plain.
fn unquote(word: &str) -> Option<&str> {
    match word.strip_prefix('"') {
        Some(rest) => rest.strip_suffix('"').filter(|inside| !inside.contains(['"', '\\'])),
        None => Some(word),
    }
}

/// Reads `TEXT`, `=TEXT`, `NAME=TEXT`, `@FILE` or `NAME@FILE`.
fn url_encode(value: &str) -> Result<Vec<u8>> {
    let (name, content) = match (value.split_once('='), value.split_once('@')) {
        (Some((name, text)), _) => (name, text.into()),
        (None, Some((name, path))) => (name, read_input(path)?),
        (None, None) => ("", value.into()),
    };
    let encoded = byte_serialize(&content).collect::<String>().replace('*', "%2A").replace("%7E", "~");
    Ok(if name.is_empty() { encoded } else { format!("{name}={encoded}") }.into())
}
