//! `[heartbeat]`.

use std::time::Duration;

use jiff::civil::Time;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::values::Span;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Heartbeat {
    pub enabled: bool,
    pub every: Span,
    pub active_hours: Option<Hours>,
    pub time_zone: Option<Zone>,
    /// The connector that gets the alerts, where that is pinned.
    pub to: Option<String>,
}

impl Default for Heartbeat {
    fn default() -> Self {
        Self {
            enabled: false,
            every: Span(Duration::from_secs(1800)),
            active_hours: None,
            time_zone: None,
            to: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(pub TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        crate::schedule::zone(Some(&name)).map(Self)
    }
}

/// A part of each day, which may run past midnight.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Hours {
    start: Time,
    end: Time,
}

impl Hours {
    pub fn contains(self, time: Time) -> bool {
        let (has_started, has_not_ended) = (self.start <= time, time < self.end);
        if self.start < self.end { has_started && has_not_ended } else { has_started || has_not_ended }
    }
}

impl TryFrom<String> for Hours {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = |text: &str| Time::strptime("%H:%M", text.trim().replace("24:00", "00:00")).ok();
        let hours =
            text.split_once('-').and_then(|(start, end)| Some(Self { start: time(start)?, end: time(end)? }));
        hours.ok_or_else(|| format!("expected hours such as \"08:00-22:00\", found `{text}`"))
    }
}
