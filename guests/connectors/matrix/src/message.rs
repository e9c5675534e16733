//! All that a message shows: its words, its files, and its other parts.

use chat_kit::inbound::{Content, RemoteFile};
use chat_kit::outline::{self, lists};
use chat_kit::quote;
use serde_json::Value;

use crate::words::{Me, Words};

/// MSC3955's mark on a program's message that is not a notice.
pub const AUTOMATED: &str = "org.matrix.msc1767.automated";
/// The starts of the types of event that are not messages: votes, a live location's later positions, and
/// what clients say to each other.
const SIGNALS: [&str; 10] = [
    "m.room.redaction",
    "m.poll.response",
    "org.matrix.msc3381.poll.response",
    "m.beacon",
    "org.matrix.msc3672.beacon",
    "m.key.verification.",
    "m.call.",
    "org.matrix.call.",
    "io.element.call.",
    "org.matrix.dummy_event",
];
/// The types of event that ring.
const CALLS: &str = "m.call.invite m.call.notify m.rtc.notification org.matrix.msc4075.call.notify \
    org.matrix.msc4075.rtc.notification";
/// Details of a part that its sender does not see, or that are shown as its words.
const HIDDEN: &str = "file format formatted_body id info m.id m.mentions m.relates_to msgtype thumbnail_file";

pub fn is_signal(kind: &str) -> bool {
    SIGNALS.iter().any(|start| kind.starts_with(start)) && !lists(CALLS, kind)
}

/// `kind` is the event's type.
pub fn read(kind: &str, content: &Value, me: &Me) -> Content {
    let kind = content["msgtype"].as_str().filter(|_| kind == "m.room.message").unwrap_or(kind);
    let Words { mut text, mentioned, mut extras } = Words::read(content, me);
    // A gallery has its files as items.
    let items = content["itemtypes"].as_array().into_iter().flatten();
    let files: Vec<_> = [content].into_iter().chain(items).filter_map(file).collect();
    match kind {
        "m.text" | "m.notice" => {
            if let Some(command) = quote::typed_command(&text) {
                (text, extras) = (command, Vec::new());
            }
        }
        "m.emote" => text = format!("[action] {text}"),
        _ if lists(CALLS, kind) => text = "[A call, which cannot be answered here]".into(),
        _ if !files.is_empty() => {
            // The body is a caption only if the name is given apart from it.
            if content["filename"].as_str().unwrap_or(&files[0].name) == content["body"] {
                text.clear();
            }
            extras.extend((kind == "m.sticker").then(|| "[sticker]".into()));
            if content.get("org.matrix.msc3245.voice").is_some() {
                let seconds =
                    content["info"]["duration"].as_f64().map(|ms| format!(" of {:.0} s", ms / 1000.0));
                extras.push(format!("[voice message{}]", seconds.unwrap_or_default()));
            }
        }
        _ => {
            // The type is its sender's choice, and must not become a mention.
            let name = kind.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', " ");
            text = outline::line(&name, outline::details(content, |field| lists(HIDDEN, field)));
        }
    }
    if !content.is_object() {
        text = outline::UNREADABLE.into();
    }
    Content { text: outline::paragraphs([text].into_iter().chain(extras)), mentioned, files }
}

fn file(content: &Value) -> Option<RemoteFile> {
    Some(RemoteFile {
        source: content["url"].as_str().filter(|_| content["msgtype"] != "m.text")?.into(),
        name: content["filename"].as_str().or(content["body"].as_str()).unwrap_or("file").into(),
        media_type: media_type(content["info"]["mimetype"].as_str().unwrap_or_default()),
        size: content["info"]["size"].as_u64().unwrap_or(0),
    })
}

fn media_type(declared: &str) -> String {
    let essence = declared.split(';').next().unwrap_or_default().trim();
    if essence.is_empty() { "application/octet-stream" } else { essence }.into()
}
