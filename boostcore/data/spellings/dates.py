"""Dates, times of day and durations in text, as seconds."""

import datetime as dt
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, count, repeat
from operator import attrgetter, sub
from typing import NamedTuple

import numpy as np

from boostcore._table.text_parts import split_at_space
from boostcore.data.readers.seconds import DAY, EPOCH, EPOCH_UTC, scalar_seconds
from boostcore.data.spellings.days import is_day, read_days
from boostcore.data.spellings.spelling import MAX_VALUE_LENGTH, Spelling

_ZONE = r"(?: ?(?:Z|[A-Z]{1,3}T|UTC)\b)?(?: ?[-+]\d\d(?::?\d\d)?\b)?"
# The time of day within a date. It is "9:30:15.5 PM +01:00", any part of that, or "T093015Z".
_TIME_IN_DATE = re.compile(
    rf"(?:T?(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|T(?<=\dT)\d{{2,6}}(?:\.\d+)?"
    rf"| \d\d?(?= ?[AaPp][Mm]\b))(?: ?[AaPp]\.?[Mm]\.?)?{_ZONE}"
)
_TIME_PARTS = re.compile(
    r"[T ]?(?P<time>[\d:.,]+) ?(?:(?P<half>[AaPp])\.?[Mm]\.?)? ?(?P<zone>[A-Z]*) ?(?P<offset>.*)"
)
_DURATION = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?"
    r"(?P<fraction>\.\d+)?"
)
_ISO_FORMAT = "%Y-%m-%d"
# Texts are parsed in blocks, between which Ctrl-C is seen.
_BLOCK = 1 << 14


class Instants(NamedTuple):
    """For each text its seconds since 1970 in UTC, and its offset from UTC. Either may be NaN.

    `ambiguous` is one of the texts whose order of fields could not be told, if any.
    """

    seconds: np.ndarray
    offsets: np.ndarray
    spelling: Spelling
    ambiguous: str | None


class _Parts(NamedTuple):
    """The distinct days and times of some texts, and each text's positions among those."""

    days: list[str]
    times: list[str]
    day_codes: np.ndarray
    time_codes: np.ndarray


def is_date(text: str) -> bool:
    """Tell whether a text is a date in any known spelling, with or without a time of day."""
    day, time = _split(text)
    return is_day(day) and not math.isnan(_read_time(time)[0])


def read_instants(texts: Sequence[str], spelling: Spelling, is_fit: bool = False) -> Instants:
    """Read dates. Those that `spelling` does not cover must speak for themselves."""
    seconds, offsets = np.full((2, len(texts)), np.nan)
    for start in range(0, len(texts), _BLOCK):
        rows = slice(start, start + _BLOCK)
        if spelling.given_format:
            seconds[rows], offsets[rows] = _read_by_format(texts[rows], spelling.given_format)
        else:
            with suppress(TypeError, ValueError):
                seconds[rows], offsets[rows] = _read_iso(texts[rows])
    is_unread = np.isnan(seconds)
    formats = set()
    if not is_unread.all() and not spelling.given_format:
        formats.add(_ISO_FORMAT)
    ambiguous = None
    if is_unread.any():
        # However many the texts are, their days and their times of day are few.
        days, times, day_codes, time_codes = _distinct_parts(
            list(compress(texts, is_unread.tolist()))
        )
        dates, found, ambiguous = read_days(days, spelling.all_formats, is_fit)
        midnights = [scalar_seconds(dates[day])[1] if day in dates else np.nan for day in days]
        whole, fractions, own_offsets = np.array(list(map(_read_time, times)))[time_codes].T
        whole += np.array(midnights)[day_codes] - np.nan_to_num(own_offsets)
        seconds[is_unread], offsets[is_unread] = whole + fractions, own_offsets
        formats |= {_ISO_FORMAT if one == "%Y%m%d" else one for one in found}
    return Instants(seconds, offsets, replace(spelling, formats=tuple(sorted(formats))), ambiguous)


def is_time(text: str) -> bool:
    """Tell whether a text is a time of day or a duration."""
    return not (math.isnan(read_time_of_day(text)) and math.isnan(read_duration(text)))


def read_time_of_day(text: str) -> float:
    """Return the seconds since midnight of a text such as "9:30 PM", or else NaN."""
    day, time = _split(text)
    if day.strip() or not time:
        return math.nan
    whole, fraction, offset = _read_time(time)
    # What looks like an offset, as in "08:00-09:00", is likelier to be the end of a period.
    return math.nan if abs(offset) > 0 else whole + fraction


def read_duration(text: str) -> float:
    """Return the seconds of "1 days 02:03:04" or "26:03:04", or of minutes such as "45:10"."""
    match = len(text) <= MAX_VALUE_LENGTH and _DURATION.fullmatch(text.strip())
    if not match:
        return math.nan
    whole = 60 * int(match["first"]) + int(match["second"])
    if match["third"]:
        whole = 60 * whole + int(match["third"])
    return int(match["days"] or 0) * DAY + whole + float(match["fraction"] or 0)


def _read_iso(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray | float]:
    """Raise unless all texts follow ISO 8601, and either all or none of them have an offset."""
    moments = list(map(dt.datetime.fromisoformat, texts))
    if moments[0].tzinfo is None:
        return _seconds(list(map(sub, moments, repeat(EPOCH)))), math.nan
    seconds = _seconds(list(map(sub, moments, repeat(EPOCH_UTC))))
    offsets = map(dt.timedelta.total_seconds, map(dt.datetime.utcoffset, moments))  # type: ignore
    return seconds, np.fromiter(offsets, np.float64, len(moments))


def _seconds(spans: list[dt.timedelta]) -> np.ndarray:
    days, seconds, microseconds = (
        np.fromiter(map(attrgetter(name), spans), np.int64, len(spans))
        for name in ("days", "seconds", "microseconds")
    )
    return (days * DAY + seconds) + microseconds / 1_000_000


def _read_by_format(texts: Sequence[str], format_: str) -> np.ndarray:
    """Return a row of seconds and a row of offsets."""
    found = np.full((2, len(texts)), np.nan)
    for index, text in enumerate(texts):
        with suppress(ValueError, re.error):
            moment = dt.datetime.strptime(text.strip(), format_)
            found[0, index] = scalar_seconds(moment)[1]
            if (offset := moment.utcoffset()) is not None:
                found[1, index] = offset.total_seconds()
    return found


def _split(text: str) -> tuple[str, str]:
    """Return a text's day and its time of day. Either may be empty."""
    if len(text) > MAX_VALUE_LENGTH:
        return "", ""
    match = _TIME_IN_DATE.search(text)
    return (text[: match.start()] + text[match.end() :], match[0]) if match else (text, "")


def _distinct_parts(texts: list[str]) -> _Parts:
    """Split texts into their days and their times of day."""
    # Most spellings have the time after their first space, which is found far sooner than by
    # searching. That holds for all texts if it holds for the distinct parts.
    if _split(texts[0])[1] == texts[0].partition(" ")[2]:
        with suppress(UnicodeEncodeError):
            parts = _Parts(*split_at_space(texts))
            are_days = all(_split(day) == (day, "") for day in parts.days)
            if are_days and all(_split(time) == ("", time) for time in parts.times):
                return parts
    days: dict[str, int] = defaultdict(count().__next__)
    times: dict[str, int] = defaultdict(count().__next__)
    codes = np.empty((2, len(texts)), np.int32)
    for start in range(0, len(texts), _BLOCK):
        pairs = list(map(_split, texts[start : start + _BLOCK]))
        codes[0, start : start + _BLOCK] = [days[day] for day, _ in pairs]
        codes[1, start : start + _BLOCK] = [times[time] for _, time in pairs]
    return _Parts(list(days), list(times), codes[0], codes[1])


def _read_time(text: str) -> tuple[float, float, float]:
    """Return the whole seconds since midnight, their fraction, and the offset from UTC or NaN.

    An abbreviation such as EST names no one zone, so such a time is taken as it stands.
    """
    if not text:
        return 0, 0, math.nan
    parts = _TIME_PARTS.fullmatch(text)
    assert parts is not None
    clock, offset = parts["time"], parts["offset"]
    if len(clock.partition(":")[0]) == 1:
        clock = "0" + clock
    if not offset and parts["zone"] in ("Z", "UT", "UTC", "GMT"):
        offset = "Z"
    is_end_of_day = clock.rstrip("0:") == "24"
    try:
        time = dt.time.fromisoformat(("00" if is_end_of_day else clock) + offset)
    except ValueError:
        return math.nan, 0, math.nan
    hour = 24 if is_end_of_day else time.hour
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] in "Pp" else 0)
    from_utc = time.utcoffset()
    return (
        3600 * hour + 60 * time.minute + time.second,
        time.microsecond / 1_000_000,
        math.nan if from_utc is None else from_utc.total_seconds(),
    )
