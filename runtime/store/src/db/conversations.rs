//! The list of conversations: their titles, and searching them.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::clock::from_millis;
use crate::db::chats::ChatId;
use crate::db::{Db, Tx};
use crate::error::Result;
use crate::search;

const MAX_LISTED: u32 = 1000;
/// A title that is made from the first message is cut to this.
const MAX_MADE_TITLE_CHARS: usize = 60;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ConversationQuery {
    pub connector: Option<String>,
    /// Words that must all be in one message, or a part of the title or the chat's id.
    pub query: String,
    pub offset: u32,
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedConversation {
    #[serde(flatten)]
    pub id: ChatId,
    pub updated_at: Timestamp,
    pub title: Option<String>,
    /// The part of its latest message that matches the query.
    pub excerpt: Option<String>,
}

fn title_key(chat: &ChatId) -> String {
    format!("title/{chat}")
}

/// The start of a message on one line, cut between words where it has any.
fn title_from(message: &str) -> Option<String> {
    let line = message.split_whitespace().collect::<Vec<_>>().join(" ");
    let Some((end, _)) = line.char_indices().nth(MAX_MADE_TITLE_CHARS) else {
        return Some(line).filter(|line| !line.is_empty());
    };
    Some(format!("{}…", &line[..line[..end].rfind(' ').filter(|&space| space > end / 2).unwrap_or(end)]))
}

impl Db<'_> {
    /// The name that the owner gave a chat, or else the start of its first message.
    pub fn title(&self, chat: &ChatId) -> Result<Option<String>> {
        if let Some(given) = self.meta(&title_key(chat))? {
            return Ok(Some(given));
        }
        let query = "SELECT substr(text, 1, 1000) FROM transcript
                     WHERE connector = ? AND chat = ? AND role = 'user' AND text != '' ORDER BY seq LIMIT 1";
        Ok(self.value::<String>(query, [&chat.connector, &chat.chat])?.as_deref().and_then(title_from))
    }

    /// One page of the conversations that match, the most recent first.
    pub fn conversations(&self, wanted: &ConversationQuery) -> Result<Vec<ListedConversation>> {
        let (query, matches) = (search::fold(wanted.query.trim()), self.latest_matches(&wanted.query)?);
        let limit = wanted.limit.unwrap_or(MAX_LISTED).min(MAX_LISTED) as usize;
        let mut chats = self.sql.prepare_cached(
            "SELECT connector, chat, updated_at, doc ->> '$'
             FROM chats LEFT JOIN meta ON key = 'title/' || connector || '/' || chat
             WHERE ?1 IS NULL OR connector = ?1 ORDER BY updated_at DESC, connector, chat",
        )?;
        let (mut rows, mut to_skip, mut page) =
            (chats.query([&wanted.connector])?, wanted.offset, Vec::new());
        while page.len() < limit
            && let Some(row) = rows.next()?
        {
            let (id, given): (_, Option<String>) =
                (ChatId { connector: row.get(0)?, chat: row.get(1)? }, row.get(3)?);
            let is_named = || given.iter().chain([&id.chat]).any(|name| search::fold(name).contains(&query));
            if !(query.is_empty() || matches.contains_key(&id) || is_named()) {
                continue;
            }
            if to_skip > 0 {
                to_skip -= 1;
                continue;
            }
            let text =
                self.value::<String>("SELECT text FROM transcript WHERE seq = ?", [matches.get(&id)])?;
            page.push(ListedConversation {
                updated_at: from_millis(row.get(2)?),
                title: self.title(&id)?,
                excerpt: text.map(|text| search::excerpt(&text, &wanted.query)),
                id,
            });
        }
        Ok(page)
    }

    /// For each chat, the number of its latest message that has every word of `query`.
    fn latest_matches(&self, query: &str) -> Result<HashMap<ChatId, i64>> {
        let Some(expression) = search::every_word(query) else { return Ok(HashMap::new()) };
        let query = "SELECT connector, chat, max(seq)
                     FROM transcript_index CROSS JOIN transcript ON seq = transcript_index.rowid
                     WHERE transcript_index MATCH ? GROUP BY connector, chat";
        let rows = self.rows(query, [expression], |row| {
            Ok((ChatId { connector: row.get(0)?, chat: row.get(1)? }, row.get(2)?))
        })?;
        Ok(rows.into_iter().collect())
    }
}

impl Tx<'_> {
    /// An empty title brings back the one that is made from the first message.
    pub fn set_title(&mut self, chat: &ChatId, title: &str) -> Result<()> {
        if title.is_empty() {
            self.delete_meta(&title_key(chat))
        } else {
            self.set_meta(&title_key(chat), &title)
        }
    }

    /// Takes the message that was recorded at `since`, and all after it, out of the search index.
    pub fn unindex_messages(&mut self, chat: &ChatId, since: Timestamp) -> Result<()> {
        let query =
            "SELECT min(seq) FROM transcript WHERE connector = ? AND chat = ? AND role = 'user' AND at >= ?";
        let first =
            self.value::<Option<i64>>(query, params![chat.connector, chat.chat, since.as_millisecond()])?;
        let Some(first) = first.flatten() else { return Ok(()) };
        let condition = format!("connector = ? AND chat = ? AND seq >= {first}");
        self.delete_indexed("transcript", &condition, &[&chat.connector, &chat.chat]).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::title_from;

    #[test]
    fn a_title_is_one_short_line_in_any_script() {
        assert_eq!(title_from(" Plan\n the  week ").unwrap(), "Plan the week");
        assert_eq!(title_from(&"seven77 ".repeat(20)).unwrap(), format!("{}…", ["seven77"; 7].join(" ")));
        assert_eq!(title_from(&"茶".repeat(61)).unwrap(), format!("{}…", "茶".repeat(60)));
        assert_eq!(title_from(" \n"), None);
    }
}
