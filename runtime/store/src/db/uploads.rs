//! The files that people have sent in each chat, under names that are unique in that chat.

use std::path::{Path, PathBuf};

use alice_documents::{Attachment, LineKind};
use rusqlite::{Connection, params};

use crate::db::chats::ChatId;
use crate::db::media::media_path;
use crate::db::sessions::Record;
use crate::db::{Db, Tx};
use crate::error::Result;
use crate::jsonl;
use crate::names::{numbered_name, plain_name};

pub struct Upload {
    /// The id of its attachment.
    pub id: String,
    /// One path component, which no other file of the chat has.
    pub name: String,
    /// The name before a number was put in to make it unique.
    pub sent_as: String,
    /// Where its bytes are stored.
    pub path: PathBuf,
}

impl Db<'_> {
    /// The latest `limit` of a chat's files that are still stored, the latest first.
    pub fn uploads(&self, chat: &ChatId, limit: u32) -> Result<Vec<Upload>> {
        let query = "SELECT media, name, sent_as FROM uploads
                     WHERE connector = ? AND chat = ? AND EXISTS (SELECT 1 FROM media WHERE id = uploads.media)
                     ORDER BY seq DESC LIMIT ?";
        self.rows(query, params![chat.connector, chat.chat, limit], |row| {
            let (id, name, sent_as) = <(String, String, String)>::try_from(row)?;
            Ok(Upload { path: media_path(self.data, &id), id, name, sent_as })
        })
    }
}

impl Tx<'_> {
    /// Gives a stored file a name in a chat. A file that has one there keeps it.
    pub fn add_upload(&mut self, chat: &ChatId, file: &Attachment) -> Result<()> {
        add(self, chat, file)
    }
}

fn add(db: &Db, ChatId { connector, chat }: &ChatId, file: &Attachment) -> Result<()> {
    let exists = |column: &str, value: &str| -> Result<bool> {
        let query = format!("SELECT 1 FROM uploads WHERE connector = ? AND chat = ? AND {column} = ?");
        Ok(db.value::<bool>(&query, params![connector, chat, value])?.is_some())
    };
    if exists("media", &file.id)? {
        return Ok(());
    }
    let sent_as = plain_name(&file.name);
    let query = "SELECT max(number) FROM uploads WHERE connector = ? AND chat = ? AND sent_as = ?";
    let last = db.value::<Option<u32>>(query, [connector, chat, &sent_as])?.flatten();
    let mut number = last.unwrap_or(0) + 1;
    while exists("name", &numbered_name(&sent_as, number))? {
        number += 1;
    }
    let row = params![connector, chat, file.id, sent_as, number, numbered_name(&sent_as, number)];
    db.sql.prepare_cached("INSERT INTO uploads VALUES (NULL, ?, ?, ?, ?, ?, ?)")?.execute(row)?;
    Ok(())
}

/// Names the files that were sent before the table existed: those in the sessions, then those still queued.
/// What cannot be read is skipped, so that the home still opens and the integrity check can report it.
pub(crate) fn add_earlier(sql: &Connection) -> Result<()> {
    let Some(data) = sql.path().and_then(|path| Path::new(path).parent()) else { return Ok(()) };
    let db = Db { sql, data };
    let add_if_stored = |chat: &ChatId, file: &Attachment| {
        db.attachment(&chat.connector, &file.id)
            .ok()
            .flatten()
            .map_or(Ok(()), |stored| add(&db, chat, &stored))
    };
    let query = "SELECT connector, chat FROM chats WHERE connector IN (SELECT connector FROM media)";
    for chat in db.rows(query, [], |row| Ok(ChatId { connector: row.get(0)?, chat: row.get(1)? }))? {
        let lines = jsonl::read(&data.join(chat.session_file())).into_iter().flatten().map_while(Result::ok);
        for record in
            lines.filter_map(|line| Record::parse(&line)).filter(|record| record.kind == LineKind::User)
        {
            record.attachments.iter().try_for_each(|file| add_if_stored(&chat, file))?;
        }
    }
    for turn in db.all_open_turns().unwrap_or_default() {
        turn.message.attachments.iter().try_for_each(|file| add_if_stored(turn.chat(), file))?;
    }
    Ok(())
}
