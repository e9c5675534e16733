//! Dates as Git reads and prints them.

use gix_date::Time;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};

use crate::args::unsupported;
use crate::error::{Error, Result};

fn local_zone() -> TimeZone {
    let name = std::env::var("TZ").unwrap_or_default();
    TimeZone::get(&name).or_else(|_| TimeZone::posix(&name)).unwrap_or(TimeZone::UTC)
}

fn local_now() -> ZonedDateTime {
    Timestamp::now().to_zoned_datetime(local_zone())
}

pub fn now() -> Time {
    let now = local_now();
    Time::new(now.timestamp().as_second(), now.offset().seconds())
}

/// Returns seconds since 1970.
pub fn parse(text: &str) -> Result<i64> {
    let time = gix_date::parse(text, Some(local_now()));
    time.map(|time| time.seconds).map_err(|_| Error::Fatal(format!("cannot read the date '{text}'")))
}

/// `style` is a value of `--date`.
pub fn format(time: Time, style: &str) -> Result<String> {
    let (name, custom) = style.split_once(':').unwrap_or((style, ""));
    let local = name.strip_suffix("-local").or((name == "local").then_some("default"));
    let instant = Timestamp::from_second(time.seconds).map_err(Error::other)?;
    let offset = match local {
        Some(_) => local_zone().to_offset(instant),
        None => Offset::from_seconds(time.offset).map_err(Error::other)?,
    };
    let pattern = match local.unwrap_or(name) {
        "default" if local.is_some() => "%a %b %-d %H:%M:%S %Y",
        "default" => "%a %b %-d %H:%M:%S %Y %z",
        "iso" | "iso8601" => "%Y-%m-%d %H:%M:%S %z",
        "iso-strict" | "iso8601-strict" if offset == Offset::UTC => "%Y-%m-%dT%H:%M:%SZ",
        "iso-strict" | "iso8601-strict" => "%Y-%m-%dT%H:%M:%S%:z",
        "rfc" | "rfc2822" => "%a, %-d %b %Y %H:%M:%S %z",
        "short" => "%Y-%m-%d",
        "raw" => "%s %z",
        "unix" => "%s",
        // jiff and the C library print these differently.
        "format" if !["%c", "%x", "%X", "%r", "%Z"].iter().any(|field| custom.contains(field)) => custom,
        "relative" => return Ok(relative(Timestamp::now().as_second() - time.seconds)),
        _ => return Err(unsupported(&format!("--date={style}"))),
    };
    jiff::fmt::strtime::format(pattern, &instant.to_zoned_datetime(offset.to_time_zone()))
        .map_err(Error::other)
}

fn relative(seconds: i64) -> String {
    let count = |number: i64, unit: &str| format!("{number} {unit}{}", if number == 1 { "" } else { "s" });
    let minutes = (seconds + 30) / 60;
    let hours = (minutes + 30) / 60;
    let days = (hours + 12) / 24;
    let months = (days * 24 + 365) / 730;
    let age = match days {
        _ if seconds < 0 => return "in the future".into(),
        _ if seconds < 90 => count(seconds, "second"),
        _ if minutes < 90 => count(minutes, "minute"),
        _ if hours < 36 => count(hours, "hour"),
        ..14 => count(days, "day"),
        14..70 => count((days + 3) / 7, "week"),
        70..365 => count((days + 15) / 30, "month"),
        365..1825 if months % 12 == 0 => count(months / 12, "year"),
        365..1825 => format!("{}, {}", count(months / 12, "year"), count(months % 12, "month")),
        _ => count((days + 183) / 365, "year"),
    };
    age + " ago"
}
