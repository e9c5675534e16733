//! A page's form fields, comments and links.

use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name};
use hayro_interpret::hayro_syntax::page::Page;

/// How far a field's `Parent` is followed, since it may form a circle.
const MAX_FIELD_DEPTH: usize = 16;
/// The characters of PDFDocEncoding from 0x80 on, as far as they differ from Latin-1.
const HIGH_CHARACTERS: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub fn notes(page: &Page) -> Vec<String> {
    let mut notes = Vec::new();
    for annotation in page.raw().get::<Array>("Annots").iter().flat_map(Array::filter_iter::<Dict>) {
        notes.extend(note(&annotation).filter(|note| !notes.contains(note)));
    }
    notes
}

fn note(annotation: &Dict) -> Option<String> {
    match annotation.get::<Name>("Subtype")?.as_str() {
        "Widget" => field(annotation),
        "Link" => Some(format!("Link: {}", text(&annotation.get("A")?, "URI")?)),
        "FileAttachment" => Some("A file is attached here, which is not read.".into()),
        "Popup" => None,
        _ => {
            let author = text(annotation, "T").map(|name| format!(" by {name}")).unwrap_or_default();
            Some(format!("Comment{author}: {}", text(annotation, "Contents")?))
        }
    }
}

fn field(widget: &Dict) -> Option<String> {
    let chain = std::iter::successors(Some(widget.clone()), |field| field.get("Parent"));
    let chain: Vec<Dict> = chain.take(MAX_FIELD_DEPTH).collect();
    let name = ["TU", "T"].iter().find_map(|key| chain.iter().find_map(|field| text(field, key)))?;
    let value = chain.iter().find_map(|field| {
        let state = || field.get::<Name>("V").map(|state| state.as_str().to_owned());
        let choices = || {
            let choices = field.get::<Array>("V")?.filter_iter::<object::String>();
            Some(choices.map(|choice| decode(&choice)).collect::<Vec<_>>().join(", "))
        };
        text(field, "V").or_else(state).or_else(choices)
    })?;
    Some(format!("Field \"{name}\": {value}"))
}

/// A text that is not blank.
pub fn text(dict: &Dict, key: &str) -> Option<String> {
    Some(decode(&dict.get::<object::String>(key)?).trim().replace('\r', "\n")).filter(|text| !text.is_empty())
}

pub fn decode(bytes: &[u8]) -> String {
    match bytes {
        [0xFE, 0xFF, rest @ ..] => {
            let units: Vec<_> = rest.as_chunks().0.iter().map(|pair| u16::from_be_bytes(*pair)).collect();
            String::from_utf16_lossy(&units)
        }
        [0xEF, 0xBB, 0xBF, rest @ ..] => String::from_utf8_lossy(rest).into_owned(),
        _ => {
            let high = |byte: u8| HIGH_CHARACTERS.chars().nth(byte.checked_sub(0x80)?.into());
            bytes.iter().map(|byte| high(*byte).unwrap_or(char::from(*byte))).collect()
        }
    }
}
