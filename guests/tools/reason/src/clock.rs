//! A moment in a time zone, from the zone database that is built in.

use std::time::SystemTime;

use alice_sdk::{Failure, Result, ToolOutput, json};
use jiff::Timestamp;
use jiff::tz::TimeZoneDatabase;

pub fn tell(moment: SystemTime, zone_name: &str) -> Result<ToolOutput> {
    let zone = TimeZoneDatabase::bundled().get(zone_name).map_err(|_| {
        Failure::invalid(format!(
            "{zone_name} is not a time zone. Use a name such as America/New_York or UTC."
        ))
    })?;
    let local = Timestamp::try_from(moment)?.to_zoned(zone);
    let name = local.time_zone().iana_name().unwrap_or(zone_name);
    let text = format!("{} in {name} (UTC{})", local.strftime("%A %Y-%m-%d %H:%M:%S"), local.strftime("%:z"));
    let time = local.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string();
    Ok(ToolOutput::new(text).with_data(json!({ "time": time, "timeZone": name })))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(time: &str, zone: &str) -> Result<String> {
        Ok(tell(time.parse::<Timestamp>()?.into(), zone)?.text)
    }

    #[test]
    fn zones_follow_summer_time_and_cross_midnight() {
        let told = |time, zone| text(time, zone).unwrap();
        assert_eq!(
            told("2024-07-01T12:00Z", "europe/paris"),
            "Monday 2024-07-01 14:00:00 in Europe/Paris (UTC+02:00)"
        );
        assert_eq!(
            told("2024-01-01T23:30Z", "Europe/Paris"),
            "Tuesday 2024-01-02 00:30:00 in Europe/Paris (UTC+01:00)"
        );
    }

    #[test]
    fn an_unknown_zone_gets_an_example() {
        assert!(text("2024-07-01T12:00Z", "Paris").unwrap_err().message.contains("America/New_York"));
    }
}
