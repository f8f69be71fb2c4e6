"""A time that is spread over columns: year, month and day, and numbers for the time of day."""

from dataclasses import replace

import numpy as np

from ..jit import Bools, Floats
from ..payloads.names import names_a_measurement
from . import clocks, dates
from .clocks import DAY, HOUR, MINUTE, SECOND
from .names import is_date, is_index, is_key, is_part, is_time, role, time_rank, unit_of, words
from .sample import Sample
from .timeline import Timeline

_RANGES = {"%Y": (1700, 2100), "%y": (0, 99), "%m": (1, 12), "%d": (1, 31), "%j": (1, 366)}
_LAYOUTS = ("%Y %j %m %d", "%Y %m %d", "%Y %j", "%d %m %Y", "%m %d %Y")  # of columns whose names say nothing
# Each part, and the grain of the time that it divides. Hours also need no day.
_FINER = {"day": np.inf, "hour": DAY, "minute": HOUR, "second": MINUTE, "fraction": SECOND}
_LEADING = 6  # columns, among which a time of day may stand without a name
_FEWEST_BEATS = 12  # in fewer rows a total may look like a clock by chance


def find_date(sample: Sample, free: list[str]) -> Timeline:
    """From columns of year, month and day. It has no format if day and month could be either way round."""
    found: dict[str, str] = {}
    for part, codes in (("year", ["%Y", "%y"]), ("month", ["%m", "%B"]), ("day", ["%d", "%j"])):
        keys = [key for key in free if key not in found.values() and is_part(sample.names[key], part, or_short=True)]
        if part == "day" and not {"%m", "%B"} & found.keys():
            codes = ["%j"]
        found |= next(({code: key} for code in codes for key in keys if _fits(sample, key, code)), {})
    if len(found) > 1 and (len(found) > 2 or any(is_date(sample.names[key]) for key in found.values())):
        return Timeline(tuple(found.values()), form=" ".join(found))
    for at, key in enumerate(free):
        if sample.is_whole(key, 1970, 2100) and sample.ties([key]).mean() >= 0.5:
            for layout in _LAYOUTS:
                codes = layout.split()
                keys = free[at - codes.index("%Y") :][: len(codes)]
                if key in keys and len(keys) == len(codes) and all(map(_may_be, [sample] * len(keys), keys, codes)):
                    return Timeline(tuple(keys), form=layout if keys[0] == key else None)
    return Timeline()


def _fits(sample: Sample, key: str, code: str) -> bool:
    if code == "%B":
        return sample[key].str.contains(rf"(?i)^\s*{dates.MONTH}\s*$").sum() * 2 > len(sample.rows)
    return sample.is_whole(key, *_RANGES[code])


def _may_be(sample: Sample, key: str, code: str) -> bool:
    creeps = np.mean(np.append(abs(np.diff(sample.numbers(key))) <= 1, True)) > 0.8
    return _fits(sample, key, code) and _says_nothing(sample.names[key]) and bool(creeps)


def _says_nothing(name: str) -> bool:
    """Nothing against a part of the time. A unit does, as in "rest (min)", but not as in "rtc_minute"."""
    has_unit = unit_of(name) and not is_part(words(name)[-1])
    is_other = is_key(name) or is_index(name) or role(name) in ("counter", "identifier")
    return not (has_unit or is_other or names_a_measurement([name]))


def refine(sample: Sample, free: list[str], found: Timeline, given: bool, guess: bool = False) -> Timeline:
    """Add the columns that divide the time further.

    One is found by its name, or by standing next to the time and putting in order the rows that it leaves tied.
    If `given`, the user has said that all of `free` belong to the time. If `guess`, its numbers alone may show it.
    """
    found = replace(found, grain=min(found.grain, _grain(sample, found)))
    for part, grain in _FINER.items():
        if found.grain != grain and (part != "hour" or found.keys):
            continue
        rest, tied = [key for key in free if key not in found.keys], sample.ties(found.keys)
        named = [key for key in rest if (given and found.keys) or _is_named(sample, key, part, found.keys, tied)]
        if part == "hour" and guess:
            named += [key for key in rest[:_LEADING] if _shows_a_clock(sample, key, rest)]
        for key in (*named, *_hinted(sample, rest, part, found.keys, tied)):
            clock = clocks.likeliest(sample[key], clocks.WAYS[part])
            if clock and (key in named or is_ordered(clock.read(sample[key]), tied)):
                found = replace(found, clocks=found.clocks | {key: clock}, grain=clock.grain)
                break
    return found


def _grain(sample: Sample, found: Timeline) -> float:
    if not found.date:
        return np.inf
    if len(found.date) > 1 or sample.mostly(found.date[0], dates.ONLY_DAY):
        return DAY
    return SECOND if sample.mostly(found.date[0], r"\d:\d\d?:\d|\d{14}") else MINUTE


def _is_named(sample: Sample, key: str, part: str, used: tuple[str, ...], tied: Bools) -> bool:
    name = sample.names[key]
    if is_part(name, part) or (part == "hour" and used and is_time(name) and not is_date(name) and not unit_of(name)):
        return True
    if not is_part(name, part, or_short=True):
        return False
    # "S" may be salinity and "ms" a delay, unless it stands by another such part or puts tied rows in order.
    if part in ("day", "hour"):
        return part == "hour" and any(is_part(sample.names[one], "minute", or_short=True) for one in sample.after(key))
    orders_ties = tied.mean() > 0.25 and is_ordered(sample.values[key], tied)
    return is_part(sample.names[used[-1]], or_short=True) or orders_ties


def _shows_a_clock(sample: Sample, key: str, rest: list[str]) -> bool:
    """Whether it is a time of day, alone or with minutes and seconds in the next columns, that keeps a beat."""
    if not sample.is_numeric(key) or not _says_nothing(sample.names[key]):
        return False
    after = [one for one in sample.after(key, 2) if one in rest and sample.is_whole(one, 0, 59)]
    if len(after) == 2 and sample.is_whole(key, 0, 24) and sample.ties([key]).mean() > 0.5:
        hours, minutes, seconds = (sample.values[one] for one in (key, *after))
        moments = hours * HOUR + minutes * MINUTE + seconds
        return _spans_a_minute(sample.numbers(after[1])) and _keeps_a_beat(moments)
    clock = is_ordered(sample.values[key]) and clocks.packed(sample[key])
    return bool(clock and _keeps_a_beat(clock.read(sample[key])))


def _keeps_a_beat(seconds: Floats) -> bool:
    is_moving = bool(np.count_nonzero(np.diff(seconds)) > max(_FEWEST_BEATS, len(seconds) / 2))
    return is_moving and is_ordered(seconds) and clocks.uneven(seconds) < 0.5


def _spans_a_minute(values: Floats) -> bool:
    """As seconds do, unless they stand still. Readings seldom do either."""
    return not 0 < np.ptp(values) <= 40


def _hinted(sample: Sample, rest: list[str], part: str, used: tuple[str, ...], tied: Bools) -> list[str]:
    """Columns that may be the next part, though no name says so."""
    if not used or part == "fraction":
        return []
    beside = following(sample, used[-1], rest)
    if is_unnamed_part(sample, used[-1]) and beside and sample.is_whole(beside[0], 0, 59):
        values = sample.numbers(beside[0])
        fits = _spans_a_minute(values) if part == "second" else not np.ptp(values)
        return beside if fits or tied.mean() > 0.25 else []
    if part != "hour" or tied.mean() <= 0.6:
        return []
    timely = [key for key in rest if time_rank(sample.names[key]) and not unit_of(sample.names[key])]
    return [key for key in (*beside, *timely) if _may_be_hours(sample, key, rest)]


def _may_be_hours(sample: Sample, key: str, rest: list[str]) -> bool:
    """Small numbers that come again each day may as well number sensors, unless minutes follow."""
    values = sample.numbers(key)
    if not sample.is_whole(key):
        return clocks.uneven(values) < 0.6 and len(np.unique(values)) > 3
    leads_minutes = any(sample.is_whole(after, 0, 59) for after in following(sample, key, rest))
    return leads_minutes or values.max() > 12 or len(np.unique(values)) > max(3, len(values) / 2)


def is_unnamed_part(sample: Sample, key: str) -> bool:
    """For a column of the time. The next may then be one too, whatever it is called."""
    return sample.is_whole(key, 0, 2400) and not is_part(sample.names[key], or_short=True)


def following(sample: Sample, key: str, among: list[str]) -> list[str]:
    """The next column, unless its name speaks against a time."""
    return [one for one in sample.after(key) if one in among and _says_nothing(sample.names[one])]


def is_ordered(values: Floats, tied: Bools | slice = slice(None)) -> bool:
    """Whether the values run one way, among rows that are otherwise tied."""
    steps = np.diff(values, prepend=np.nan)[tied]
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return bool(min(rises, falls) * 9 <= max(rises, falls))
