"""Readings that a file marks as no readings: by a column of quality beside them, or by a number such as -9999."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ..jit import Bools, Floats
from ..payloads.behaviour import HABIT
from ..payloads.notation import BAD_STATUS
from ..payloads.vocabulary import VOCABULARY
from . import numbers, trends
from .names import words
from .sample import Sample
from .spool import as_text

_VALIDITY = re.compile(r"valid(ity|e|o|ez|ité)?|g(ü|ue)ltig(keit)?|geldig(heid)?")
_QUALITY = re.compile("|".join([*VOCABULARY.quality_fields, r"qualit\w+|kwaliteit|calidad"]))
_FLAG = re.compile("status|flag|qc|invalid|missing")
_FILLERS = {"is", "data", "code", "value", "opc", "sensor", "reading"}
_BAD = r"bad|invalid|not ?valid|ung(ü|ue)ltig|(err(or|eur)?|fehler|fail(ed|ure)?|faulty?)(\PL|$)"
_NO, _YES = "|(fal(se|sch|so)|faux|onwaar|n|no[nk]?|nein|nee)$", "|(true|y|yes)$"
_OPC_GOOD, _OPC_UNCERTAIN = 192, 64
_MOST_CODES = 8
_FEW_CODES = 3

# Rows of one digit and the limits of 16 bits, also in tenths and hundredths; and some negative codes.
_LIMITS = np.append(np.divide.outer([9999, 99999, 999999, 8888, 32767, 32768, 65535], [1, 10, 100]), [99.9, 999])
_FAMILIAR = np.array([*_LIMITS, *-_LIMITS, -99, -100, -127, -200, -999.25, -6999, -7999])
_SURE = -999  # a familiar code this low is no reading even alone, where 999 or -127 may be a spike
_MOST_MARKERS = 3  # more unfamiliar round numbers than these are a coarse sensor's readings


@dataclass
class Quality:
    """A column that says which readings failed."""

    key: str
    covers: str | None  # a column, or None for all
    bad: str = _BAD  # how its words for a failure start
    good: tuple[float, float] = (-np.inf, np.inf)  # the range of its other codes
    voided: int = field(default=0, init=False)  # rows so far
    kept: dict[str, int] = field(default_factory=dict, init=False)  # rows so far, for each of its other words

    def voids(self, chunk: pl.DataFrame, absent: Sequence[str]) -> Bools:
        """`absent` are the user's words for a failure."""
        (codes,), (is_word,) = numbers.read(chunk, {self.key: numbers.Notation()})
        bad = "|".join([self.bad, *(f"{pl.escape_regex(word.strip())}$" for word in absent)])
        cells = as_text(chunk[self.key]).str.strip_chars()
        said = cells.str.contains(f"(?i)^({bad})").fill_null(False).to_numpy() & is_word
        if len(self.kept) <= _MOST_CODES:
            for word, count in cells.filter(is_word & ~said).value_counts().iter_rows():
                self.kept[word] = self.kept.get(word, 0) + count
        void: Bools = said | (codes < self.good[0]) | (codes > self.good[1])
        void |= (codes >= BAD_STATUS[0]) & (codes < BAD_STATUS[1])
        self.voided += int(void.sum())
        return void

    def rare_words(self, rows: int) -> list[str]:
        """They may mean a failure too, which only the user can tell."""
        rare = [word for word, count in self.kept.items() if count * 5 < rows]
        return sorted(rare) if len(self.kept) <= _MOST_CODES else []


def qualities(sample: Sample, taken: set[str]) -> list[Quality]:
    """One named after another column covers that. So does each of several, for the column before it."""
    split = {key: [word for word in words(name) if word not in _FILLERS] for key, name in sample.names.items()}
    by_name = {tuple(found): key for key, found in split.items()}
    marks = []
    for before, (key, found) in zip([None, *split], split.items(), strict=False):
        telling = [word for word in found if any(kind.fullmatch(word) for kind in (_VALIDITY, _QUALITY, _FLAG))]
        rest = tuple(word for word in found if word not in telling)
        fits = telling and key not in taken and (not rest or rest in by_name)
        if fits and (quality := _judged(Quality(key, by_name[rest] if rest else None), telling, sample)):
            marks.append((quality, before))
    plain = [sample.names[mark.key] for mark, _ in marks if not mark.covers]
    repeated = len(set(plain)) < len(plain)
    return [replace(mark, covers=mark.covers or before) if repeated else mark for mark, before in marks]


def _judged(quality: Quality, telling: list[str], sample: Sample) -> Quality | None:
    """With the codes that mean a failure. None for a measurement, such as the quality of the air or a flow Q."""
    codes, counts = np.unique(sample.numbers(quality.key), return_counts=True)
    if not sample.filled[quality.key] or len(codes) > _MOST_CODES or (codes % 1).any():
        return None
    usual = codes[counts.argmax()] if len(codes) else None
    if any(map(_VALIDITY.fullmatch, telling)):
        return replace(quality, bad=_BAD + _NO, good=(1, 1 if usual in (0, 1) else np.inf))
    if {"invalid", "missing"}.intersection(telling):
        return replace(quality, bad=_BAD + _YES, good=(0, 0))
    if _OPC_GOOD in codes and any(map(_QUALITY.fullmatch, telling)):
        return replace(quality, good=(_OPC_UNCERTAIN, np.inf))
    if telling in (["q"], ["good"]) and len(codes):  # a flow, or a count of good parts
        return None
    if any(map(_QUALITY.fullmatch, telling)):  # where most rows have 0, that is the code for "no fault"
        return replace(quality, bad=_BAD + _NO, good=(1 if usual and len(codes) <= _FEW_CODES else -np.inf, np.inf))
    return quality


@np.errstate(over="ignore")
def markers(grids: Callable[[], Iterable[tuple[pl.Series, Floats]]], count: int) -> dict[float, Bools]:
    """The numbers that stand for an outage, each with those of the `count` series in which it does.

    Such a number lies far from readings that vary. It comes in most columns at once, or is familiar and lasts.
    `grids` gives the rows' entities and their readings.
    """
    suspects: dict[float, set[int]] = defaultdict(set)  # with the series that hold them
    for entity, grid in grids():
        if (telling := _suspects(grid)[1]).any():
            series = trends.by_column(entity, grid.shape[1])[telling]
            for value, one in set(zip(grid[telling].tolist(), series.tolist(), strict=True)):
                suspects[value].add(one)
    low, high, habits = np.full(count, np.inf), np.full(count, -np.inf), np.zeros(count, HABIT)
    for entity, grid in grids() if suspects else ():
        grid[np.logical_or(*_suspects(grid))] = np.nan
        trends.observe(habits, entity, grid)
        series, values = trends.by_column(entity, grid.shape[1])[~np.isnan(grid)], grid[~np.isnan(grid)]
        np.minimum.at(low, series, values)
        np.maximum.at(high, series, values)
    varies, found = habits["rises"] + habits["falls"] + habits["resets"] >= 3, {}
    for value, held in suspects.items():
        gap, is_familiar = np.maximum(low - value, value - high), value in _FAMILIAR
        is_far = (gap > np.maximum(high - low, abs(value) / 10)) | ((value <= -99) & (low >= 0))
        if (is_far & (varies | (is_familiar and value <= _SURE)))[list(held)].sum() >= 2 - is_familiar:
            # A humidity may stand at 99.9, whatever that number means in another column.
            found[value] = gap >= 0 if value < 0 else (gap * 10 > high - low) & (varies | (value >= 999))
    familiar = {value: series for value, series in found.items() if value in _FAMILIAR}
    return found if len(found) - len(familiar) <= _MOST_MARKERS else familiar


def _suspects(grid: Floats) -> tuple[Bools, Bools]:
    """The cells that hold a familiar code, and those that point to an outage."""
    low, high = np.fmin.reduce(grid, axis=None), np.fmax.reduce(grid, axis=None)
    familiar = np.isin(grid, _FAMILIAR[(low <= _FAMILIAR) & (high >= _FAMILIAR)])  # few are in reach, which saves time
    telling = _in_most_columns(grid, familiar) | (familiar & (grid <= _SURE))
    telling[1:] |= familiar[1:] & (grid[1:] == grid[:-1])
    return familiar, telling


def _in_most_columns(grid: Floats, familiar: Bools) -> Bools:
    """The cells of a round number that is its row's extreme. 0 and 100 are real: all is off, or at full load."""
    found = np.zeros(grid.shape, bool)
    if grid.shape[1] > 1:
        negative, hundreds = (grid < 0) & (np.rint(grid) == grid), (grid > 100) & (np.rint(grid / 100) * 100 == grid)
        for extreme, is_round in ((np.fmin, negative), (np.fmax, hundreds)):
            shared = (is_round | familiar) & (grid == extreme.reduce(grid, axis=1, keepdims=True))
            found |= shared & (shared.sum(axis=1, keepdims=True) >= max(2, grid.shape[1] / 2))
    return found
