"""Dates and times of day, written as text. A cell's shape suggests a format, and polars reads by it."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from ..jit import Floats
from .hints import DATE_ORDERS, DateOrder, FileError

Zone = str | float  # a name, or seconds east of Greenwich
_Reader = Callable[[DateOrder], Iterator[pl.Series]]

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_MARK = r"(?:[-/.年月]|\. )"
_UNORDERED = rf"\d\d?{_MARK}\d\d?{_MARK}(?:\d{{4}}|\d\d)"

DAY = (
    rf"(?i:{_WEEKDAY},? )?(?i:\d{{4}}{_MARK}\d\d?{_MARK}\d\d?|{_UNORDERED}"
    rf"|\d\d?[-./ ]+{MONTH}[-./, ]+\d{{2,4}}|{MONTH}\.? +\d\d?,? \d{{4}})"
)
NO_DAY = r"(?:1899-12-3[01]|1900-01-01)[ T]"  # what spreadsheets and databases put before a bare time of day
CLOCK = r"\d\d?:\d\d?"
# A date, a time of day or both, within a line of text.
_WHOLE_CLOCK = r"\d+:\d\d?(?::\d\d?(?:[.:]\d+)?)?(?: ?(?i:[ap]m)\b)?(?:Z\b|[+-]\d\d:?\d\d\b)?"
MOMENT = rf"(?:{DAY}(?:(?:T|_| +| at ){_WHOLE_CLOCK})?|{_WHOLE_CLOCK}(?: {DAY})?)"
PACKED_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_MIDNIGHT = r"[ T](0?0:00(:00(\.0+)?)?(Z|[+-]\d\d:?\d\d)?|12:00(:00)? ?(?i:am))"
ONLY_DAY = rf"^\s*({DAY}[.日]?\s*({_MIDNIGHT})?|{PACKED_DAY})$"
_START = rf"^\s*(?:{_WHOLE_CLOCK}[ ,-]+)?"  # a date may follow its time of day
_SPACED_DAY = r"\d\d? \d\d? (?:19|20|21)\d\d"
# Whole cells: those whose day and month could be either way round, and all that hold a date.
UNORDERED = rf"{_START}(?:[A-Za-z]+,? )?({_UNORDERED}|{_SPACED_DAY})"
DATED = (
    rf"{_START}(?:(?:{DAY}|{_SPACED_DAY})[.日]?(?:$|[\sT_,]|[-:]\d\d[-:]\d\d)"
    r"|(?:19|20)\d\d-(?:0[1-9]|1[0-2])$"
    rf"|{PACKED_DAY}(?:[- ]{CLOCK}|(?:[-T_ :]?[0-2]\d[0-5]\d|[-T_ :][0-2]\d)[0-5]\dZ?$)"
    rf"|(?i:{_WEEKDAY} {MONTH}) +\d\d? {CLOCK}.* \d{{4}}$)"  # as C and date(1) write it
)
# 20240131, with or without an hour and a minute, is a date only in a column that is known to hold times.
READABLE = rf"{DATED}|^\s*{PACKED_DAY}(?:(?:[01]\d|2[0-3])(?:[0-5]\d)?)?$"

# Rarer spellings, and the usual ones that they become.
_RESPELLINGS = [
    (r"(?i)([ap])\.\s?m\.", "${1}m"),
    (r"(:\d\d.*[+-]\d\d:?\d\d)\s*(\[.*\]|\(.*\)|[A-Z]{3,5})$", "${1}"),  # the zone's name after its offset
    (r"(\d:\d\d:\d\d)(?:,(\d+)|:(\d{3})\b)", "${1}.${2}${3}"),
]
# What is known by its shape, wherever it stands in a cell whose digits are all written as 0.
_SHAPES = [
    (r"(0(?::00|0{5})[.0]* ?(?:[AP]M )?(?:UTC|GMT)?)[+-]00(?::?00)?$", r"\1%#z"),
    (r"(?<!0)0?0:0?0:0?0", "%H:%M:%S"),
    (r"(?<!0)0?0:0?0(?!0)", "%H:%M"),
    (rf"(?i)\b{_WEEKDAY}", "%A"),
    (rf"(?i)\b{MONTH}", "%B"),
]
_FRACTIONS = [(r"%S\.000(?!0)", "%S.%3f"), (r"%S\.0{6}(?!0)", "%S.%6f"), (r"%S\.0+", "%S%.f")]  # the last is slow
# How the other numbers are taken, from the left.
_NUMBERS = {"y": "0000|00", "m": "00?", "d": "00?", "H": "00?", "M": "00", "S": "00"}
# Any other word might change the meaning, as a foreign "PM" would.
_UNDERSTOOD = re.compile(r"(?:%[#.36]?[A-Za-z]|[\W_TZh年月日]|at|Uhr|klo?|UTC|[A-Z]{2,4}T\b|GMT)*")
# What a format may leave out: the codes that would give it, and what stands in.
_UNSAID = [
    ("YyGgFDcx", "%Y", 2000),
    ("mbBhjUWVFDcx", "%m", 1),
    ("dejUWVFDcx", "%d", 1),
    ("HIklTRrXc", "%H", 0),
    ("MTRrXc", "%M", 0),
]
_MOST_FORMATS = 40
_EVENER = 4  # times, for the spacing of rows to settle the order of a date
_CALENDAR = (-1e10, 7.2e9)  # about 1650 to 2200. A format for four-digit years also reads 24 as the year 24


def looks_dated(cell: str) -> bool:
    return bool(re.match(DATED, cell) or re.match(CLOCK, cell))


def is_readable(cell: str) -> bool:
    return bool(_format(respelled(pl.Series([cell]))[0], "dmy"))


def respelled(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    examples = cells.gather_every(1 + len(cells) // 200)
    for rare, usual in _RESPELLINGS:
        if examples.str.contains(rare).any():
            cells = cells.str.replace(rare, usual)
    return cells


def to_seconds(cells: pl.Series, order: DateOrder | None, zone: Zone = 0.0, later: Floats | None = None) -> pl.Series:
    """Epoch seconds, or null. A column may mix formats. For `zone` and `later`, see `by_format`."""
    seconds = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    cells = respelled(cells)
    if (ends_day := cells.str.contains("[ T]24:00")).any():
        cells = cells.str.replace("([ T])24:00", "${1}00:00")
        later = ends_day.fill_null(False).to_numpy() * 86400.0 + (0 if later is None else later)
    pending = pl.DataFrame({"cell": cells}).with_row_index().drop_nulls()
    tried: set[str] = set()
    while len(tried) < _MOST_FORMATS and len(pending):
        examples = pending["cell"].head(100).unique(maintain_order=True)
        form = next((form for cell in examples if (form := _format(cell, order)) and form not in tried), None)
        if not form:
            if len(dated := pending.filter(pl.col("cell").str.contains(READABLE))) == len(pending):
                break
            pending = dated
            continue
        tried.add(form)
        found = by_format(pending["cell"], form, zone, None if later is None else later[pending["index"]])
        read = found.is_not_null()
        seconds.scatter(pending["index"].filter(read), found.filter(read))
        pending = pending.filter(~read)
    return seconds


def by_format(cells: pl.Series, form: str, zone: Zone = 0.0, later: Floats | None = None) -> pl.Series:
    """Epoch seconds, or null. `zone` is for times that name none, and `later` is seconds to add on the wall clock."""
    if mark := re.search("([.,:])%f", form):  # in Python that is any fraction, and in polars nanoseconds
        cells = cells if mark[1] == "." else cells.str.replace(rf"{mark[1]}(\d+\D*)$", ".${1}")
        form = form.replace(mark[0], "%.f")
    if not has_codes(form, "s+"):
        for codes, code, value in _UNSAID:
            if not has_codes(form, codes):
                cells, form = cells + f"|{value}", f"{form}|{code}"
    try:
        moments = cells.str.to_datetime(form.replace("%f", "%6f"), time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        raise FileError(f"--time-format: {str(error).splitlines()[0]}") from None
    return in_seconds(moments, 0.0 if re.search(r"(?<!%)Z(\||$)|UTC|GMT|%s", form) else zone, later)


def has_codes(form: str, codes: str) -> bool:
    return bool(re.search(f"%[-_0]?[{codes}]", form))


def in_seconds(moments: pl.Series, zone: Zone, later: Floats | None = None) -> pl.Series:
    if later is not None:
        moments = moments.dt.cast_time_unit("us") + pl.Series(np.round(later * 1e6), nan_to_null=True).cast(
            int, strict=False
        ).cast(pl.Duration("us"))
    zone = 0.0 if getattr(moments.dtype, "time_zone", None) else zone
    if isinstance(zone, str):
        moments, zone = moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null"), 0.0
    return on_calendar(moments.dt.epoch("us").to_numpy() / 1e6 - zone)


def on_calendar(seconds: Floats) -> pl.Series:
    if len(seconds) and _CALENDAR[0] < seconds.min() <= seconds.max() < _CALENDAR[1]:  # quick, and nearly always so
        return pl.Series(seconds)
    return pl.Series(np.where((seconds > _CALENDAR[0]) & (seconds < _CALENDAR[1]), seconds, np.nan), nan_to_null=True)


def _format(cell: str, order: DateOrder | None) -> str | None:
    """The numbers that no shape explains are those of the date, in its order, and then those of the time of day."""
    if "%" in cell or not re.match(READABLE, cell):
        return None
    form = _substituted(re.sub(r"\d", "0", cell), *_SHAPES, *_FRACTIONS)
    codes = "dy" if "%B" in form else "ymd" if re.match(r"[^0]*0000", form) else order
    if not codes:
        return None
    for code in codes + "HMS" * ("%H" not in form):
        if number := re.search(_NUMBERS[code], form):
            form = form.replace(number[0], "%Y" if number[0] == "0000" else f"%{code}", 1)
    form = _substituted(form, *_FRACTIONS, (r"(?i)%H(.*?)\s*[ap]m\b", r"%I\1 %p"))
    return form if _UNDERSTOOD.fullmatch(form) else None


def _substituted(form: str, *shapes: tuple[str, str]) -> str:
    for shape, codes in shapes:
        form = re.sub(shape, codes, form, count=1)
    return form


def find_order(chunks: Iterable[pl.DataFrame], times: _Reader) -> tuple[DateOrder, str]:
    """Whether day or month comes first in the chunks' column `day`. The evidence may lie anywhere in the file.

    `times` reads the whole file by an order. If every order gives the same gaps, one is returned with the doubt.
    """
    found = (chunk.with_columns(pl.col("day").str.extract(UNORDERED, 1)) for chunk in chunks)
    days = pl.concat(part.drop_nulls().unique("day", keep="first") for part in found).sort("line")
    days = days.with_columns(to_seconds(days["day"], order).alias(order) for order in DATE_ORDERS)
    # 13/06/12 could be in 2013, but not if the next day's rows would then be a year later.
    spans = (
        days.select(pl.col(*DATE_ORDERS).max() - pl.col(*DATE_ORDERS).min()).fill_null(float("inf")).row(0, named=True)
    )
    orders = DATE_ORDERS if spans["ymd"] < min(spans["dmy"], spans["mdy"]) else DATE_ORDERS[:2]
    days = days.filter(pl.coalesce(orders).is_not_null())
    fitting = [order for order in orders if not days[order].has_nulls()]
    if not fitting:
        misfits = [days.filter(pl.col(order).is_null()).row(0) for order in orders[:2]]
        both = " and ".join(f"{text!r} on line {line}" for line, text, *_ in misfits)
        raise FileError(f"the dates disagree on where the day stands, as in {both}: use --date-order dmy or mdy")
    differing = days.filter(pl.min_horizontal(fitting) != pl.max_horizontal(fitting))
    if differing.is_empty():
        return fitting[0], ""
    line, text, *_ = differing.row(0)
    doubt = f"line {line}: the date {text!r} is ambiguous: use --date-order {' or '.join(fitting)}"
    if all(_is_shifted(times(fitting[0]), times(order)) for order in fitting[1:]):
        return fitting[0], doubt
    (least, best), (next_least, _), *_ = sorted((_unevenness(times(order)), order) for order in fitting)
    if not least <= _EVENER <= next_least / least:
        raise FileError(doubt)
    return best, ""


def _is_shifted(times: Iterable[pl.Series], others: Iterable[pl.Series]) -> bool:
    shifts = ((one - other).drop_nulls().round().unique() for one, other in zip(times, others, strict=True))
    return pl.concat(shifts).n_unique() == 1


def _unevenness(times: Iterable[pl.Series]) -> float:
    """The mean gap between rows, in usual gaps. The wrong order makes a month of each midnight."""
    gaps = np.diff(np.unique(np.concatenate([(part.drop_nulls() // 60).unique() for part in times])))
    return max(float(gaps.mean() / np.quantile(gaps, 0.5, method="lower")), 1) if len(gaps) else 1
