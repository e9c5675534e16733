//! Local times in the zone that `TZ` names. wasi-libc knows only UTC.

use std::ffi::{CStr, CString, c_char, c_int};
use std::{env, ptr};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// The start of C's `struct tm`: seconds, minutes, hours, day, month from 0, years since 1900, and the days since
/// Sunday and since 1 January.
type Fields = [c_int; 8];

unsafe extern "C" {
    fn strftime(buffer: *mut c_char, size: usize, format: *const c_char, time: *const Fields) -> usize;
}

/// As in glibc, a zone that is not known counts as UTC.
fn zone() -> TimeZone {
    let name = env::var("TZ").unwrap_or_default();
    TimeZone::get(name.trim_start_matches(':')).or_else(|_| TimeZone::posix(&name)).unwrap_or(TimeZone::UTC)
}

#[unsafe(export_name = "jq_localtime_r")]
extern "C" fn local_time(seconds: &i64, fields: &mut Fields) -> *mut Fields {
    let Ok(time) = Timestamp::from_second(*seconds) else { return ptr::null_mut() };
    let time = time.to_zoned_datetime(zone());
    *fields = [
        time.second().into(),
        time.minute().into(),
        time.hour().into(),
        time.day().into(),
        c_int::from(time.month()) - 1,
        c_int::from(time.year()) - 1900,
        time.weekday().to_sunday_zero_offset().into(),
        c_int::from(time.day_of_year()) - 1,
    ];
    fields
}

fn zoned(&[second, minute, hour, day, month, year, ..]: &Fields, zone: TimeZone) -> Option<ZonedDateTime> {
    let [second, minute, hour, day, month] =
        [second, minute, hour, day, month.checked_add(1)?].map(i8::try_from);
    let year = year.checked_add(1900)?.try_into().ok()?;
    let time = DateTime::new(year, month.ok()?, day.ok()?, hour.ok()?, minute.ok()?, second.ok()?, 0);
    time.ok()?.to_zoned_datetime(zone).ok()
}

/// `strftime`, after filling in the directives that depend on the zone.
///
/// # Safety
/// The arguments must be valid for `strftime`.
#[unsafe(export_name = "jq_strftime")]
unsafe extern "C" fn format(
    buffer: *mut c_char,
    size: usize,
    format: *const c_char,
    fields: *const Fields,
    is_local: c_int,
) -> usize {
    let zone = if is_local == 0 { TimeZone::UTC } else { zone() };
    // SAFETY: the caller gives a C string and a `struct tm`.
    let (format, Some(time)) = (unsafe { CStr::from_ptr(format) }, zoned(unsafe { &*fields }, zone)) else {
        return 0;
    };
    let fill = |part: &str| {
        ["%Z", "%z", "%s"]
            .iter()
            .fold(part.to_owned(), |part, name| part.replace(name, &time.strftime(name).to_string()))
    };
    let format = format.to_string_lossy().split("%%").map(fill).collect::<Vec<_>>().join("%%");
    // SAFETY: only the format differs from the caller's arguments, and it is a C string.
    CString::new(format).map_or(0, |format| unsafe { strftime(buffer, size, format.as_ptr(), fields) })
}
