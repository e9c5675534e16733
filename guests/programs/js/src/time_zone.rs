//! Gives `Date` the time zone that `TZ` names. WASI's libc knows only UTC.

use std::ffi::{c_char, c_int};
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;

static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
    let name = std::env::var("TZ").unwrap_or_default();
    let name = name.trim_start_matches(':');
    // As in libc, a zone that is not known is UTC.
    TimeZone::get(name).or_else(|_| TimeZone::posix(name)).unwrap_or(TimeZone::UTC)
});

/// WASI's `struct tm`.
#[repr(C)]
struct Tm {
    calendar: [c_int; 9],
    gmtoff: c_int,
    zone: *const c_char,
    nanoseconds: c_int,
}

/// Replaces libc's function. It fills in only the offset, which is all that QuickJS reads.
// SAFETY: the signature is that of the C function, and the linker takes no other of this name.
#[unsafe(no_mangle)]
extern "C" fn localtime_r<'a>(seconds: &i64, result: &'a mut std::mem::MaybeUninit<Tm>) -> &'a mut Tm {
    let gmtoff = Timestamp::from_second(*seconds).map_or(0, |moment| ZONE.to_offset(moment).seconds());
    result.write(Tm { calendar: [0; 9], gmtoff, zone: c"".as_ptr(), nanoseconds: 0 })
}
