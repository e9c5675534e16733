"""Local time by `TZ`, which WASI's C library ignores, and clocks that start with the run."""

import gc
import io
import os
import struct
import sys
import time
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Any

from . import archive
from .patching import Function, adapts, put, replaces

_ZONES = f"{archive.BUNDLED}/tzdata/zoneinfo"
_started = 0


def start() -> None:
    global _started
    _started = time.monotonic_ns()


@adapts("zoneinfo")
def _zoneinfo(zoneinfo: Any) -> None:
    zoneinfo.reset_tzpath([_ZONES])


@cache
def _zone() -> tzinfo | None:
    """`None` stands for UTC, in which the originals are right."""
    name = os.environ.get("TZ", "").removeprefix(":").removeprefix("/usr/share/zoneinfo/")
    if name in ("", "UTC", "Etc/UTC"):
        return None
    from zoneinfo import ZoneInfo

    if f"{_ZONES}/{name}" in archive.files:
        return ZoneInfo(name)
    # A rule such as EST5EDT,M3.2.0,M11.1.0 is read as the footer of a zone file that has no transitions.
    empty = b"TZif2" + struct.pack(">15x6l", 0, 0, 0, 0, 1, 4) + struct.pack(">lbb4s", 0, 0, 0, b"UTC")
    try:
        return ZoneInfo.from_file(io.BytesIO(empty * 2 + f"\n{name}\n".encode()))
    except ValueError:
        # As in glibc, an unknown zone is UTC.
        return None


@replaces(time, "localtime")
def _localtime(original: Function, seconds: float | None = None, /) -> Any:
    if not (zone := _zone()):
        return original(seconds)
    moment = datetime.fromtimestamp((time.time() if seconds is None else seconds) // 1, zone)
    offset = int((moment.utcoffset() or timedelta()).total_seconds())
    return time.struct_time((*moment.timetuple(), moment.tzname(), offset))


@replaces(time, "mktime")
def _mktime(original: Function, fields: Any, /) -> float:
    seconds: float = original((*fields[:8], 0))
    if not (zone := _zone()):
        return seconds
    moment = (datetime(1970, 1, 1) + timedelta(seconds=seconds)).replace(tzinfo=zone)
    saving = (moment.dst() or timedelta()).total_seconds()
    if fields[8] == 0:
        return moment.timestamp() + saving
    if fields[8] > 0 and not saving:
        return moment.timestamp() - (time.timezone - time.altzone)
    return moment.timestamp()


@replaces(time, "ctime")
def _ctime(_: Function, seconds: float | None = None, /) -> str:
    return time.asctime(time.localtime(seconds))


@replaces(time, "asctime")
def _asctime(original: Function, fields: Any = None, /) -> Any:
    return original(time.localtime() if fields is None else fields)


@replaces(time, "strftime")
def _strftime(original: Function, format: str, fields: Any = None, /) -> Any:
    fields = time.localtime() if fields is None else fields
    if "%z" in format or "%Z" in format or "%s" in format:
        offset, name = getattr(fields, "tm_gmtoff", None) or 0, getattr(fields, "tm_zone", None)
        values = {
            "%z": f"{'-' if offset < 0 else '+'}{abs(offset) // 3600:02}{abs(offset) // 60 % 60:02}",
            "%Z": name or time.tzname[fields[8] > 0],
            "%s": str(int(time.mktime(fields))),
        }
        parts = format.split("%%")
        for code, value in values.items():
            parts = [part.replace(code, value) for part in parts]
        format = "%%".join(parts)
    return original(format, fields)


def _zone_constant(name: str) -> object:
    """The module `time`'s `__getattr__`, so that the zone is loaded only when it is asked for."""
    if name not in _CONSTANTS:
        raise AttributeError(f"module 'time' has no attribute {name!r}")
    year = time.gmtime().tm_year
    seasons = (time.localtime(datetime(year, month, 1).timestamp()) for month in (1, 7))
    winter, summer = sorted(seasons, key=lambda season: season.tm_gmtoff)
    is_seasonal = int(winter.tm_gmtoff != summer.tm_gmtoff)
    values = ((winter.tm_zone, summer.tm_zone), -winter.tm_gmtoff, -summer.tm_gmtoff, is_seasonal)
    vars(time).update(zip(_CONSTANTS, values, strict=True))
    return vars(time)[name]


def forget_zone() -> None:
    _zone.cache_clear()
    for name in _CONSTANTS:
        vars(time).pop(name, None)


def _adapt_datetime() -> None:
    """`datetime` asks the C library itself. Its classes refuse `setattr`, so this edits their dicts."""
    of_date, of_datetime = (gc.get_referents(vars(kind))[0] for kind in (date, datetime))
    plain: dict[str, Any] = dict(of_datetime)

    def fromtimestamp(cls: Any, timestamp: float, tz: tzinfo | None = None) -> Any:
        if tz is None and (zone := _zone()):
            return plain["fromtimestamp"](cls, timestamp, zone).replace(tzinfo=None)
        return plain["fromtimestamp"](cls, timestamp, tz)

    def now(cls: Any, tz: tzinfo | None = None) -> Any:
        if tz is None and (zone := _zone()):
            return plain["now"](cls, zone).replace(tzinfo=None)
        return plain["now"](cls, tz)

    def aware(moment: Any) -> Any:
        return moment.replace(tzinfo=_zone()) if moment.utcoffset() is None and _zone() else moment

    def timestamp(self: Any) -> Any:
        return plain["timestamp"](aware(self))

    def astimezone(self: Any, tz: tzinfo | None = None) -> Any:
        moment = plain["astimezone"](aware(self), tz or _zone())
        if tz is None and _zone():
            return moment.replace(tzinfo=timezone(moment.utcoffset(), moment.tzname()), fold=0)
        return moment

    of_datetime.update(now=classmethod(now), fromtimestamp=classmethod(fromtimestamp))
    of_datetime.update(timestamp=timestamp, astimezone=astimezone)
    of_date["fromtimestamp"] = classmethod(lambda cls, timestamp: cls(*time.localtime(timestamp)[:3]))
    of_date["today"] = classmethod(lambda cls: cls.fromtimestamp(time.time()))
    sys._clear_internal_caches()


_CONSTANTS = ("tzname", "timezone", "altzone", "daylight")
_adapt_datetime()
vars(time)["__getattr__"] = _zone_constant
put(time, "tzset", forget_zone)
# WASI has no clock for processor time, so these count from the start of the run.
put(time, "process_time_ns", lambda: time.monotonic_ns() - _started)
put(time, "process_time", lambda: time.process_time_ns() / 1e9)
put(os, "times", lambda: os.times_result((time.process_time(), 0.0, 0.0, 0.0, time.monotonic())))
