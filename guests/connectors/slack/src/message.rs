//! All that a Slack message shows: its words, its blocks and attachments, its files, and what it shares.

use alice_sdk::Value;
use chat_kit::inbound::{Content, RemoteFile};
use chat_kit::outline::{self, lists};
use chat_kit::quote;

use crate::words::{Words, items};

/// Slack's own notices, and events that are about a message. A subtype that is newer is a message.
const NOTICES: &str = "assistant_app_thread bot_add bot_disable bot_enable bot_remove channel_archive \
    channel_canvas_updated channel_convert_to_private channel_convert_to_public channel_join channel_leave \
    channel_name channel_posting_permissions channel_purpose channel_topic channel_unarchive ekm_access_denied \
    group_archive group_join group_leave group_name group_purpose group_topic group_unarchive huddle_thread \
    message_deleted message_replied pinned_item reminder_add sh_room_created tabbed_canvas_updated tombstone \
    unpinned_item";
/// Details of a block or an attachment that its sender does not see.
const HIDDEN: &str = "action_id author_icon block_id callback_id color emoji footer_icon id image_bytes \
    image_height image_width mrkdwn_in service_icon style thumb_height thumb_width type verbatim";

pub fn is_notice(message: &Value) -> bool {
    message["subtype"].as_str().is_some_and(|subtype| lists(NOTICES, subtype))
}

fn details(part: &Value) -> Option<Value> {
    outline::details(part, |name| lists(HIDDEN, name))
}

/// Only a person's own words can be a command, and nothing is added to one.
pub fn read(message: &Value, words: &mut Words) -> Content {
    let own = words.of(message);
    let (own, mentioned) = (quote::typed_command(&own).unwrap_or(own), words.mentioned);
    if quote::is_command(&own) {
        return Content {
            text: own,
            mentioned,
            files: items(&message["files"]).iter().filter_map(remote).collect(),
        };
    }
    let mut content = Content { mentioned, ..with_parts(own, message) };
    let mut pieces = vec![content.text];
    for attachment in items(&message["attachments"]) {
        if attachment["is_share"] == true || attachment["is_msg_unfurl"] == true {
            let original = &attachment["message_blocks"][0]["message"];
            let text = words.of(if original["blocks"].is_array() { original } else { attachment });
            let shared = with_parts(text, attachment);
            let source = attachment["from_url"].as_str().unwrap_or_default().to_owned();
            let shown = outline::paragraphs([shared.text_and_file_names(), source]);
            pieces.push(quote::forwarded(attachment["author_name"].as_str(), &shown));
            content.files.extend(shared.files);
        } else {
            // A link's preview holds a web page's words, so it is quoted.
            pieces.push(quote::fenced(&outline::line("attachment", details(attachment))));
        }
    }
    content.text = outline::paragraphs(pieces);
    content
}

/// The words, with the blocks that are not words and with the files.
fn with_parts(words: String, message: &Value) -> Content {
    let (mut pieces, mut files) = (vec![words], Vec::new());
    for block in items(&message["blocks"]).iter().filter(|block| block["type"] != "rich_text") {
        pieces.push(outline::line(block["type"].as_str().unwrap_or("block"), details(block)));
    }
    for file in items(&message["files"]) {
        let Some(remote) = remote(file) else {
            let is_shown = |name: &&String| {
                lists("external_url file_access mode name permalink title url_private", name)
            };
            let shown = file.as_object().into_iter().flatten().filter(|(name, _)| is_shown(name));
            let shown = Value::Object(shown.map(|(name, value)| (name.clone(), value.clone())).collect());
            pieces.push(outline::line("file that cannot be fetched", details(&shown)));
            continue;
        };
        for (field, kind) in [("title", "title of a file"), ("alt_txt", "description of a file")] {
            let text = file[field].as_str().filter(|text| !text.is_empty() && *text != remote.name);
            pieces.extend(text.map(|text| outline::line(kind, Some(text.into()))));
        }
        if file["subtype"] == "slack_audio" {
            let seconds = file["duration_ms"].as_f64().map(|ms| format!(" of {:.0} s", ms / 1000.0));
            pieces.push(format!("[voice message{}]", seconds.unwrap_or_default()));
        }
        files.push(remote);
    }
    Content { text: outline::paragraphs(pieces), mentioned: false, files }
}

/// `None` for a file that is deleted, hidden or kept by another service.
fn remote(file: &Value) -> Option<RemoteFile> {
    let source = file["url_private"].as_str().or(file["url_private_download"].as_str());
    let source = source.filter(|_| file["is_external"] != true && file["mode"] != "external")?;
    let mut media_type = file["mimetype"].as_str().unwrap_or("application/octet-stream").to_owned();
    // Slack names the container of an audio clip, which can be that of a video.
    if file["subtype"] == "slack_audio" {
        media_type = media_type.replace("video/", "audio/");
    }
    let name = file["name"].as_str().unwrap_or("file").into();
    Some(RemoteFile { source: source.into(), name, media_type, size: file["size"].as_u64().unwrap_or(0) })
}
