"""Where a file's dates lie on the calendar: their zone, and whether day or month comes first."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from . import dates, zones
from .clocks import DAY, usual_gap
from .hints import DateOrder, FileError, Hints
from .names import words
from .sample import Sample
from .timeline import SHORT_ZONE, Timeline

_ORDERS: dict[DateOrder, str] = {"ymd": r"yy\W?mm?\W?d", "dmy": r"\b(dd?|tt)\Wmm?\W[yj]", "mdy": r"\bmm?\Wdd?\Wy"}
_ZONE = r"\b(utc|gmt|tz) ?off|offset.*(utc|gmt)|\b(time|zeit) ?zone( offset.*| id| name)?$"
_FEW_ZONES = 4  # under a vague name, more are readings or elapsed times


def zone_column(sample: Sample) -> str | None:
    """One that is named as such, or else one that its name or its shape suggests and that holds nothing but zones."""
    if named := [key for key in sample.names if _is_named(sample, key) and sample.filled[key]]:
        return named[0]
    for key, name in sample.names.items():
        if _has_offsets(sample, key) or not {"offset", "tz", "zone"}.isdisjoint(words(name)):
            with suppress(FileError):
                count = len({zones.of_cell(cell) for cell in sample.kinds(key)})
                if count and (_has_offsets(sample, key) or count <= min(_FEW_ZONES, len(sample.rows) / 2)):
                    return key
    return None


def _is_named(sample: Sample, key: str) -> bool:
    return bool(re.search(_ZONE, " ".join(words(sample.names[key]))))


def _has_offsets(sample: Sample, key: str) -> bool:
    return not sample.is_numeric(key) and sample.mostly(key, r"^(UTC|GMT)?[-+]\d\d:(00|30|45)$")


def placed(timeline: Timeline, sample: Sample, hints: Hints, column: str | None) -> Timeline:
    """`column` is that of the zones, if any."""
    heading, doubt = " ".join(map(sample.heading, timeline.keys)), ""
    has_offsets = any(sample.mostly(key, r":\d\d.*(Z|[+-]\d\d:?\d\d)$") for key in timeline.clocks)
    try:
        zone = 0.0 if has_offsets else hints.timezone or zones.named_in(heading)
    except FileError as error:
        zone, doubt = 0.0, str(error)
    timeline = _ordered(replace(timeline, zone=zone or 0.0, doubt=doubt), sample, hints, heading)
    if zone is not None or timeline.grain >= DAY:
        return timeline
    try:
        return _zoned_by_row(timeline, sample, column)
    except FileError as error:
        return replace(timeline, doubt=str(error))


def _ordered(timeline: Timeline, sample: Sample, hints: Hints, heading: str) -> Timeline:
    if timeline.form or timeline.is_count or timeline.is_typed(sample.rows):
        return timeline
    if not timeline.date_cells(sample.rows).str.contains(dates.UNORDERED).any():
        return timeline
    stated = (order for order, pattern in _ORDERS.items() if re.search(pattern, heading.lower()))
    if order := hints.date_order or next(stated, None):
        return replace(timeline, order=order)
    chunks = sample.sheet.rows.chunks
    days = (chunk.select("line", day=timeline.date_cells(chunk)) for chunk in chunks())
    order, doubt = dates.find_order(days, lambda order: map(replace(timeline, order=order).read, chunks()))
    if doubt and timeline.grain >= DAY:  # with no time of day it may be no date at all, but a version such as 1.2.10
        raise FileError(doubt)
    return replace(timeline, order=order, doubt=doubt or timeline.doubt)


def _zoned_by_row(timeline: Timeline, sample: Sample, column: str | None) -> Timeline:
    if timeline.date and sample.mostly(timeline.date[0], SHORT_ZONE):
        zoned = replace(timeline, zone_key=timeline.date[0])
        zoned.read(sample.rows)  # fails if a name stands for several offsets
        return zoned
    if not column:
        return timeline
    # Bare numbers under "offset" or "zone" may be anything, and count only if the spacing of rows bears them out.
    is_sure = _is_named(sample, column) or not sample.is_numeric(column)
    try:
        sign = _sign(timeline, column, sample, usual=int(is_sure))
    except FileError as error:
        if is_sure:
            raise FileError(f"in {sample.names[column]!r}, {error}") from None
        return timeline
    return replace(timeline, zone_key=column, zone_sign=sign) if sign else timeline


def _sign(plain: Timeline, column: str, sample: Sample, usual: int) -> int:
    """1 if the offsets count east, -1 if west as in JavaScript, and 0 if the times are in UTC already.

    Where the offset changes, only the right one keeps the rows evenly spaced.
    """
    has_places = any("/" in cell for cell in sample.kinds(column))
    signs, matters = {1} if has_places else {1, 0, -1}, False
    for chunk in sample.sheet.rows.chunks():
        written = plain.read(chunk).to_numpy()
        offsets = (written - replace(plain, zone_key=column).read(chunk).to_numpy()).round()
        gap, changes = usual_gap(written), np.diff(offsets)
        matters |= bool((abs(offsets) > 0).any())
        at = abs(changes) > 0
        misses = {sign: np.diff(written)[at] - sign * changes[at] - gap for sign in signs}
        signs = {sign for sign in signs if ((abs(misses[sign]) < abs(gap) / 10) & (abs(gap) <= abs(changes[at]))).all()}
    return matters * (signs.pop() if len(signs) == 1 else usual)
