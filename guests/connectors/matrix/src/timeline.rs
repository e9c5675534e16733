//! Finds all of a room's new events, of which a sync gives only the latest.

use alice_sdk::{Result, log};
use chat_kit::SendError;
use serde::Deserialize;

use crate::api::{self, Api, in_room, patiently};
use crate::event::Event;

const PAGE: &str = "100";
/// How far she reads back when she has no position in a room, in events.
const MAX_READ_BACK: usize = 1000;
/// Of what was said while an invitation waited, only the last day is answered.
const MAX_WAIT_MS: i64 = 86_400_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Timeline {
    pub events: Vec<Event>,
    /// There are earlier events that it leaves out.
    pub limited: bool,
    prev_batch: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Page {
    chunk: Vec<Event>,
    end: Option<String>,
}

pub struct Reader<'a> {
    pub api: &'a Api,
    pub me: &'a str,
    pub room: &'a str,
    /// When she first listened on this account.
    pub began_ms: i64,
}

type Take<'a> = &'a mut dyn FnMut(&Event) -> Result<()>;

impl Reader<'_> {
    /// Passes on, in order, the events since the last sync. In a room that she has just joined, those are the
    /// events since she was invited, because people write before she is there.
    pub fn read(&self, timeline: Timeline, since: Option<&str>, take: Take) -> Result<()> {
        let Timeline { events, limited, prev_batch } = timeline;
        let join = events.iter().rposition(|event| event.new_membership(self.me) == Some("join"));
        match (join, since) {
            (Some(join), _) if events[join].earlier_membership() == Some("invite") => {
                let from_ms = self.began_ms.max(events[join].time_ms - MAX_WAIT_MS);
                self.read_back(events, prev_batch, from_ms, take)
            }
            (Some(join), _) => {
                events[join..].iter().filter(|event| event.time_ms >= self.began_ms).try_for_each(take)
            }
            (None, None) => self.read_back(events, prev_batch.filter(|_| limited), self.began_ms, take),
            (None, Some(since)) => {
                if let Some(until) = prev_batch.filter(|_| limited) {
                    self.read_gap(since, &until, take)?;
                }
                events.iter().try_for_each(take)
            }
        }
    }

    fn read_gap(&self, since: &str, until: &str, take: Take) -> Result<()> {
        let mut from = Some(since.to_owned());
        while let Some(token) = from {
            let page = self.page(&[("dir", "f"), ("from", &token), ("to", until)])?;
            page.chunk.iter().try_for_each(&mut *take)?;
            from = page.end.filter(|end| *end != token && end != until);
        }
        Ok(())
    }

    /// Starts at her invitation, or at `from_ms` if that is later.
    fn read_back(
        &self,
        latest: Vec<Event>,
        mut earlier: Option<String>,
        from_ms: i64,
        take: Take,
    ) -> Result<()> {
        let is_start =
            |event: &Event| event.time_ms < from_ms || event.new_membership(self.me) == Some("invite");
        let mut newest_first: Vec<_> = latest.into_iter().rev().collect();
        while let Some(token) = earlier.take()
            && newest_first.len() < MAX_READ_BACK
            && !newest_first.iter().any(is_start)
        {
            let page = self.page(&[("dir", "b"), ("from", &token)])?;
            newest_first.extend(page.chunk);
            earlier = page.end.filter(|end| *end != token);
        }
        let count = newest_first.iter().position(is_start).unwrap_or(newest_first.len());
        newest_first[..count].iter().rev().try_for_each(take)
    }

    fn page(&self, query: &[(&str, &str)]) -> Result<Page> {
        let request = self.api.request("GET", &in_room(self.room, "messages")).query("limit", PAGE);
        let request = query.iter().fold(request, |request, (key, value)| request.query(key, value));
        match patiently(|| api::read(request.clone().send()?)) {
            Err(SendError::Refused { message, .. }) => {
                log!("What was said in {} meanwhile cannot be read. {message}", self.room);
                Ok(Page::default())
            }
            page => Ok(page?),
        }
    }
}
