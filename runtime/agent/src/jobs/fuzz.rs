//! Fuzzes the readers of schedules, in zones whose clocks change in odd ways.

use std::time::Duration;

use alice_store::{ChatId, Conversation, Job, Schedule};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::times::{local, next_run, parse_at, parse_cron, parse_every};
use crate::fuzzer::{Random, fuzz};

/// Each just before its clocks change: by an hour, by half of one, at midnight, and by a whole day.
const PLACES: [(&str, &str); 6] = [
    ("UTC", "2028-02-28T23:59:59.5Z"),
    ("America/New_York", "2030-03-10T06:30:00Z"),
    ("America/New_York", "2030-11-03T05:10:00Z"),
    ("Australia/Lord_Howe", "2030-04-06T14:40:00Z"),
    ("America/Santiago", "2025-09-07T03:00:00Z"),
    ("Pacific/Apia", "2011-12-30T08:00:00Z"),
];

fn place(text: &str) -> (TimeZone, Timestamp) {
    let (zone, now) = Random::of(text).pick(&PLACES);
    (TimeZone::get(zone).unwrap(), now.parse().unwrap())
}

/// The first few runs. Each is later than the last, and is the same when it is sought from just before it.
fn runs(schedule: Schedule, zone: &TimeZone, now: Timestamp) -> Vec<Timestamp> {
    let job = Job {
        id: String::new(),
        prompt: String::new(),
        schedule,
        time_zone: zone.iana_name().unwrap().into(),
        to: None,
        origin: Conversation::new(ChatId::new("cron", "default"), true),
        asked: None,
        created_at: now,
        due_at: None,
        failures: 0,
        last_error: None,
        at_as_written: None,
        clock_corrections: 0,
        scope: Default::default(),
        paused: false,
    };
    let times: Vec<_> = std::iter::successors(Some(now), |last| next_run(&job, *last)).take(5).collect();
    for pair in times.windows(2) {
        assert!(pair[0] < pair[1] && !local(pair[1], zone).is_empty(), "{pair:?} in {zone:?}");
        let just_before = pair[0].max(pair[1] - Duration::from_millis(1));
        assert_eq!(next_run(&job, just_before), Some(pair[1]), "after {just_before} in {zone:?}");
    }
    times[1..].into()
}

#[test]
fn a_time_is_in_the_future_and_comes_once() {
    let examples =
        ["2031-01-31T09:00", "2031-03-09T02:30-05:00[America/New_York]", "2:30", "in 20m", "1d 2h"];
    fuzz(
        2000,
        &examples,
        &["9999", "-009999", "12-31", "T23:59:60", "Z", "+25:59", "years", "24:00"],
        |text| {
            let (zone, now) = place(text);
            let Ok(schedule) = parse_at(text, now, &zone) else { return false };
            assert_eq!(runs(schedule, &zone, now).len(), 1);
            true
        },
    );
}

#[test]
fn an_interval_keeps_its_pace() {
    fuzz(
        1500,
        &["90s", "30m", "2h", "1d", "1.5 days 2min"],
        &["ms", "ns", "w", "month", "y", "24h", " 1"],
        |text| {
            let Ok(schedule) = parse_every(text, Duration::from_secs(1)) else { return false };
            let (zone, now) = place(text);
            let runs = runs(schedule, &zone, now);
            assert_eq!(runs.len(), 4);
            // Days and months follow the calendar instead.
            let max = Duration::from_secs(if zone.iana_name() == Some("UTC") { 28 * 86_400 } else { 86_400 });
            if let Some(interval) = humantime::parse_duration(text).ok().filter(|interval| *interval < max) {
                let taken = runs[3].duration_since(now).unsigned_abs();
                assert!(taken.abs_diff(4 * interval) < Duration::from_millis(4), "{runs:?} in {zone:?}");
            }
            true
        },
    );
}

#[test]
fn an_interval_just_over_a_day_is_not_a_whole_day() {
    let now = PLACES[0].1.parse().unwrap();
    let runs = runs(Schedule::Every("24h 5ms".into()), &TimeZone::UTC, now);
    assert_eq!(runs[0], now + Duration::from_millis(86_400_005));
}

#[test]
fn a_cron_schedule_moves_on_and_keeps_its_minute() {
    let examples =
        ["0 9 * * 1-5", "30 2 * * *", "*/15 * * * *", "0 0 1,15 JAN-MAR *", "45 1 * * SUN", "@daily"];
    fuzz(600, &examples, &["L", "W", "#2", "?", "/2", "-", ",1", "2", "7", "23", "31", "59"], |text| {
        let Ok(schedule) = parse_cron(text) else { return false };
        let (zone, now) = place(text);
        let minute = text.split_whitespace().next().and_then(|field| field.parse::<i8>().ok());
        for run in runs(schedule, &zone, now) {
            // A time that the clocks skip runs as the gap ends.
            let ends_gap = zone.to_offset(run) != zone.to_offset(run - Duration::from_secs(1));
            let time = run.to_zoned(zone.clone());
            assert!(
                time.second() == 0 && (ends_gap || minute.is_none_or(|minute| time.minute() == minute)),
                "{time}"
            );
        }
        true
    });
}
