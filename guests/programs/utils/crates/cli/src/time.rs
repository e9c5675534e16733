//! Times in the zone that `TZ` names.

use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;

pub fn zone() -> TimeZone {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
        let name = std::env::var("TZ").unwrap_or_default();
        match name.trim_start_matches(':') {
            "" | "UTC" => TimeZone::UTC,
            name => TimeZone::get(name).or_else(|_| TimeZone::posix(name)).unwrap_or(TimeZone::UTC),
        }
    });
    ZONE.clone()
}

pub fn strftime(format: &str, time: Timestamp, zone: TimeZone) -> Result<String> {
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    Ok(BrokenDownTime::from(&time.to_zoned_datetime(zone)).to_string_with_config(&config, format)?)
}

pub fn local(format: &str, time: SystemTime) -> Result<String> {
    strftime(format, time.try_into()?, zone())
}

/// Seconds since 1970. An earlier time counts as 0, which is the earliest that WASI can store.
pub fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs())
}

pub fn from_seconds(seconds: u64) -> Result<SystemTime> {
    Ok(Timestamp::from_second(seconds.try_into()?)?.try_into()?)
}
