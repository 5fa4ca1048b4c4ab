"""Calendar days in text: finding their `strptime` format, and the order of their fields."""

import datetime as dt
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = re.compile(
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember|t)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_FILLER = re.compile(
    r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?"
    r"|(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|at)\b"
)
_QUARTER = re.compile("q([1-4])")
_YEAR_M_MONTH = re.compile(r"(?<=^\d{4})m(?=\d)")
# `strptime` reads the names of months in the process's locale. So each is replaced by its number
# after this sign, which is put in the place of %b in the format too.
_NAMED = "§"
_FIELD = re.compile(rf"{_NAMED}[0-9]{{2}}|[0-9]+")
_LAYOUT = re.compile(r"\{\}(?:[-/., 年月]{0,2}\{\}){0,2}[.月日]?")
_FIELD_SHAPES = {1: "n", 2: "n", 4: "Y", 8: "D"}
# What the fields can mean. Y has four digits, n one or two, D eight, and M is a month's name.
_ORDERS = {
    "Ynn": ["%Y %m %d"],
    "YMn": ["%Y %b %d"],
    "nMY": ["%d %b %Y"],
    "MnY": ["%b %d %Y"],
    "Mnn": ["%b %d %y"],
    "nMn": ["%d %b %y", "%y %b %d"],
    "nnY": ["%d %m %Y", "%m %d %Y"],
    "nnn": ["%d %m %y", "%m %d %y", "%y %m %d"],
    "YM": ["%Y %b"],
    "MY": ["%b %Y"],
    "Mn": ["%b %y"],
    "Yn": ["%Y %m"],
    "nY": ["%m %Y"],
    "D": ["%Y%m%d"],
}
# With any other separator these are decimals, or a month's day without a year.
_SHORT_LAYOUTS = {"Yn": ("{}-{}", "{}/{}", "{}年{}月"), "nY": ("{}-{}", "{}/{}"), "Mn": ("{}-{}",)}
_VERSION_NUMBER = re.compile(r"\d\.\d\.\d\d?|\d\d?\.\d\d?\.\d")
# Outside these years, digits in the shapes that codes have too are taken for codes.
_CODE_SHAPES, _LIKELY_YEARS = ("Yn", "nY", "D"), range(1600, 2200)
# The odds that a year of two digits comes last before any value is seen, and those that decide.
_ODDS_OF_YEAR_LAST, _ODDS_BESIDE_MONTH_NAME, _DECISIVE_ODDS = 5, 1000, 20
# To be taken for the day, the last field needs this many distinct values as well.
_MANY_DAYS = 25
# A few mistyped dates, such as 31/04/21, do not show that the year comes first.
_MIN_READABLE_SHARE = 0.95

Dates = dict[str, dt.date]


class Days(NamedTuple):
    """The texts that could be read, and their formats.

    `ambiguous` is one of the texts whose order of fields could not be told, if any.
    """

    dates: Dates
    formats: tuple[str, ...]
    ambiguous: str | None


def is_day(text: str) -> bool:
    """Tell whether a text is a calendar day, or a month, in any known spelling."""
    return bool(_interpretations(text))


def read_days(texts: Iterable[str], known: Collection[str], is_fit: bool) -> Days:
    """Read distinct texts, by the `known` formats where they have those formats' separators."""
    by_layout: dict[str, dict[str, Dates]] = defaultdict(lambda: defaultdict(dict))
    for text in texts:
        for format_, date in _interpretations(text).items():
            by_layout[re.sub("%[dmYy]", "", format_)][format_][text] = date
    dates: Dates = {}
    formats: list[str] = []
    undecided = []
    for layout in sorted(by_layout):
        for rivals in _rival_formats(by_layout[layout]):
            if chosen := _known_format(rivals, known) or _evident_format(rivals):
                dates |= rivals[chosen]
                formats.append(chosen)
            else:
                undecided.append(rivals)
    ambiguous = None
    orders = {_order(format_) for format_ in formats} if is_fit else set()
    for rivals in undecided:
        # Other cells of the fitted column may have shown its order, with other separators.
        alike = [format_ for format_ in rivals if _order(format_) in orders]
        chosen = alike[0] if alike else max(sorted(rivals), key=lambda one: len(rivals[one]))
        if len(alike) != 1:
            ambiguous = min(rivals[chosen])
        dates |= rivals[chosen]
        formats.append(chosen)
    return Days(dates, tuple(sorted(formats)), ambiguous)


def _rival_formats(readings: dict[str, Dates]) -> list[dict[str, Dates]]:
    """Group the formats of one layout that compete for the same texts."""
    groups: dict[int, dict[str, Dates]] = defaultdict(dict)
    for format_ in sorted(readings):
        groups[format_.find("%Y")][format_] = readings[format_]
    return list(groups.values())


def _order(format_: str) -> str:
    return "".join(re.findall("%(.)", format_.lower()))


def _known_format(rivals: dict[str, Dates], known: Collection[str]) -> str | None:
    """Return the format that the fit used for such texts, with two or four digits for the year."""
    text = min(next(iter(rivals.values())))
    for format_ in _formats(_simplified(text)):
        if any(one.lower().startswith(format_.lower()) for one in known):
            readable = rivals.get(format_, {})
            for other in rivals.values():
                if contrary := other.keys() - readable.keys():
                    raise ValueError(
                        f"{min(contrary)!r} has its day and month in another order than the "
                        f"fitted format {format_!r}."
                    )
            return format_
    return None


def _evident_format(rivals: dict[str, Dates]) -> str | None:
    """Return the format that the texts themselves speak for, if there is one."""
    rivals = _with_evident_year(rivals)
    if not rivals:
        return None
    n_readable = max(map(len, rivals.values()))
    best = {format_: dates for format_, dates in rivals.items() if len(dates) == n_readable}
    first = next(iter(best))
    if all(dates == best[first] for dates in best.values()):
        return first
    if "." in first:  # No country writes the month first with points.
        return next(one for one in best if one.startswith("%d"))
    # The first of each month over several years, and not the first days of each January.
    monthly = [one for one in best if _count(best[one], "day") == 1 < _count(best[one], "year")]
    return monthly[0] if len(monthly) == 1 else None


def _with_evident_year(rivals: dict[str, Dates]) -> dict[str, Dates]:
    """Keep the formats with a year of two digits in its evident place, or none if it has none.

    Most texts such as 21/03/15 can be read from either end. Days that are taken for years scatter
    the dates over decades, so the reading that keeps them closer together is the likelier.
    """
    first = {format_: dates for format_, dates in rivals.items() if format_.startswith("%y")}
    last = {format_: dates for format_, dates in rivals.items() if format_ not in first}
    if not (first and last):
        return rivals
    ((format_, if_first),) = first.items()
    n_readable = max(map(len, last.values()))
    if len(if_first) < n_readable:
        return last
    if n_readable < _MIN_READABLE_SHARE * len(if_first):
        return first
    if_last = [dates for dates in last.values() if len(dates) == n_readable]
    log_odds = math.log(_ODDS_BESIDE_MONTH_NAME if "%b" in format_ else _ODDS_OF_YEAR_LAST)
    log_odds += max(map(_log_likelihood, if_last)) - _log_likelihood(if_first)
    if abs(log_odds) < math.log(_DECISIVE_ODDS):
        return {}
    if log_odds > 0:
        return last
    return first if _count(if_first, "day") >= _MANY_DAYS else {}


def _log_likelihood(dates: Dates) -> float:
    """Take the dates for draws from their span: from all its days, or from one in each period."""
    start, end = min(dates.values()), max(dates.values())
    n_draws, n_periods = len(dates) - 1, end.year - start.year + 1
    if _count(dates, "month") > 1:
        n_periods = 12 * (end.year - start.year) + end.month - start.month + 1
    are_starts = all(date.day == 1 for date in dates.values())
    are_ends = all((date + dt.timedelta(1)).day == 1 for date in dates.values())
    if are_starts or are_ends:
        return -n_draws * math.log(n_periods)
    # Periods are seldom dated by a day in their middle, so each of them counts double.
    n_possible = 2 * n_periods if _count(dates, "day") == 1 else (end - start).days + 1
    # The first date could have been any day of its month.
    return -n_draws * math.log(n_possible) - math.log(31)


def _count(dates: Dates, field: str) -> int:
    return len({getattr(date, field) for date in dates.values()})


@lru_cache(4096)
def _interpretations(text: str) -> dict[str, dt.date]:
    """Return the date that a text spells in each format that can read it."""
    text, found = _simplified(text), {}
    for format_ in _formats(text):
        try:
            date = dt.datetime.strptime(text, format_.replace("%b", f"{_NAMED}%m")).date()
        except ValueError:
            continue
        if _shape(text) not in _CODE_SHAPES or date.year in _LIKELY_YEARS:
            found[format_] = date
    return found


def _simplified(text: str) -> str:
    """Drop weekdays and filler words, and put numbers for the names of months and for quarters."""
    text = _FILLER.sub("", text.lower())
    text = _MONTH_NAME.sub(lambda name: f"{_NAMED}{_MONTHS.index(name[0][:3]) + 1:02}", text)
    text = _QUARTER.sub(lambda quarter: f"{_NAMED}{3 * int(quarter[1]) - 2:02}", text)
    return " ".join(_YEAR_M_MONTH.sub("-", text).split()).strip(" ,:_@-")


def _shape(text: str) -> str:
    fields = _FIELD.findall(text)
    return "".join("M" if _NAMED in one else _FIELD_SHAPES.get(len(one), "?") for one in fields)


def _formats(text: str) -> list[str]:
    """Return the formats that have a simplified text's fields and separators."""
    layout, shape = _FIELD.sub("{}", text), _shape(text)
    is_laid_out = _LAYOUT.fullmatch(layout) and layout.count("{}") == len(shape)
    if not is_laid_out or layout not in _SHORT_LAYOUTS.get(shape, [layout]):
        return []
    if _VERSION_NUMBER.fullmatch(text) or ("," in layout and "M" not in shape):
        return []
    return [layout.format(*order.split()) for order in _ORDERS.get(shape, [])]
