"""Finds the field that tells a topic's devices apart, whatever it is called: its few values untangle the readings."""

from itertools import pairwise
from statistics import median_low
from typing import Literal, NamedTuple
from zlib import crc32

import msgspec

_MOST_TOPICS = 20_000
_MOST_OPEN = 128  # inquiries, each of which keeps its topic off the fast path
_MOST_ROWS = 40
_MOST_FIELDS = 8  # suspects, and readings, of one topic
_ODDS = 1000  # against chance

Look = Literal["id", "identifier", "text", "number"]  # of a field that may be a key, from the likeliest down
_LOOKS: tuple[Look, ...] = ("id", "identifier", "text", "number")


class Suspect(NamedTuple):
    look: Look
    text: str | None  # None if no key has such a value, as with a fraction

    @property
    def mark(self) -> int:
        """Tells a few values apart, and is too short to give one away."""
        return crc32((self.text or "").encode(errors="replace")) & 0xFFFF


class Row(msgspec.Struct, array_like=True):
    marks: dict[str, int]
    readings: dict[str, float]


class Inquiry(msgspec.Struct, omit_defaults=True):
    """It opens when a suspect changes, and closes with a key, or by clearing the suspects that changed."""

    first: dict[str, int]  # the suspects, and their marks in the topic's first message
    rows: list[Row] = []  # the messages since it opened
    key: str | None = None


class Keys:
    def __init__(self, inquiries: dict[str, Inquiry]) -> None:
        self.inquiries: dict[str, Inquiry] = {}
        self.news: dict[str, Inquiry | None] = {}  # until they are fetched
        self._open: dict[str, None] = {}  # the longest unheard first
        for topic, inquiry in inquiries.items():
            self.put(topic, inquiry)

    def put(self, topic: str, inquiry: Inquiry | None) -> None:
        self.inquiries.pop(topic, None)
        self._open.pop(topic, None)
        if inquiry:
            self.inquiries[topic] = inquiry
            if inquiry.rows:
                self._open[topic] = None

    def forget(self, topic: str) -> None:
        if (inquiry := self.inquiries.get(topic)) and inquiry.key is None:
            self._change(topic, None)

    def hear(self, topic: str, suspects: dict[str, Suspect], readings: dict[str, float]) -> None:
        """Take the evidence of one message."""
        marks = {field: one.mark for field, one in sorted(suspects.items()) if one.text is not None}
        if not (inquiry := self.inquiries.get(topic)):
            if len(self.inquiries) < _MOST_TOPICS:
                likeliest = sorted(marks, key=lambda field: _LOOKS.index(suspects[field].look))[:_MOST_FIELDS]
                self._change(topic, Inquiry({field: marks[field] for field in likeliest}))
            return
        if inquiry.key is not None:
            return
        first = {field: mark for field, mark in inquiry.first.items() if field in marks or field not in suspects}
        row = Row({field: marks[field] for field in first if field in marks}, {})
        rows = inquiry.rows
        if rows or _changed(first, [row]):
            row.readings = dict(sorted(readings.items())[:_MOST_FIELDS])
            rows = [*rows, row]
        changed = [field for field in _changed(first, rows) if field in marks]
        changed.sort(key=lambda field: _LOOKS.index(suspects[field].look))
        if key := next((field for field in changed if _is_key(field, suspects[field], rows)), None):
            self._change(topic, Inquiry({key: first[key]}, key=key))
        elif len(rows) >= _MOST_ROWS or (rows and not _changed(first, rows)):
            self._close(topic, Inquiry(first, rows))
        elif rows or first != inquiry.first:
            self._change(topic, Inquiry(first, rows))
            if len(self._open) > _MOST_OPEN:
                oldest = next(iter(self._open))
                self._close(oldest, self.inquiries[oldest])

    def _close(self, topic: str, inquiry: Inquiry) -> None:
        cleared = _changed(inquiry.first, inquiry.rows)
        self._change(topic, Inquiry({field: mark for field, mark in inquiry.first.items() if field not in cleared}))

    def _change(self, topic: str, inquiry: Inquiry | None) -> None:
        self.put(topic, inquiry)
        self.news.pop(topic, None)
        self.news[topic] = inquiry


def _changed(first: dict[str, int], rows: list[Row]) -> list[str]:
    return [field for field, mark in first.items() if any(row.marks.get(field, mark) != mark for row in rows)]


def _is_key(field: str, suspect: Suspect, rows: list[Row]) -> bool:
    rows = [row for row in rows if field in row.marks]
    marks = [row.marks[field] for row in rows]
    turns, kinds = sum(before != after for before, after in pairwise(marks)), len(set(marks))
    if turns < kinds:  # no value has come back
        return False
    is_resent = rows[-1] in rows[:-1] and 2 * kinds > len(rows)
    if suspect.look == "id" and not is_resent and (kinds <= 4 or not (suspect.text or "").isdecimal()):
        return True  # a message's id never comes back, unless it is a count that wraps
    if 5 * turns < len(rows):  # it changes as seldom as a status does
        return False
    if suspect.look == "number" and (2 * kinds > len(rows) or 3 * turns < len(rows)):
        return False
    names = {name for row in rows for name in row.readings} - {field}
    runs = [[(row.marks[field], row.readings[name]) for row in rows if name in row.readings] for name in names]
    votes = [_untangles(run, suspect.look) for run in runs if len({value for _, value in run}) > 1]
    # A number may be a reading or a mode, which some others follow. Only devices that are polled take strict turns.
    is_doubtful = suspect.look == "number" and turns < len(rows) - 1
    return any(votes) and 2 * sum(votes) >= len(votes) + is_doubtful


def _untangles(run: list[tuple[int, float]], look: Look) -> bool:
    """Whether a reading steps much further from one mark to the next than within a mark."""
    last: dict[int, float] = {}
    within = []
    for mark, value in run:
        if mark in last:
            within.append(abs(value - last[mark]))
        last[mark] = value
    between = [abs(after - before) for (one, before), (other, after) in pairwise(run) if one != other]
    if len(within) < (5 if look == "number" else 2) or not between:
        return False
    if not (moves := sorted(filter(None, within))):  # a label that is computed from the reading looks like this too
        return look in ("id", "identifier") and len(within) >= 8 and median_low(between) > 0
    move = moves[-1 - len(moves) // 8]  # a few may be spikes
    if look == "number":  # it may be a coarser copy of the reading, whose neighbouring values would lie close
        return min(between) > 10 * move
    return bool(median_low(between) / move > max(3, _ODDS ** (1 / len(within))))
