"""Tukey's filters as stages. Each holds a sample back until it has seen enough of what follows."""

from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import DTypeLike
from pydantic import AfterValidator

from .. import ring
from ..filters.hanning import hanning_at
from ..filters.median import checked_width, median_at, middle
from ..filters.notation import split
from ..filters.repeated import narrow
from ..jit import Floats, Ints, Records, inline, kernel
from ..table import Columns
from .stage import SAMPLE, Flag, Stage

PROGRESS = np.dtype([("seen", "i8"), ("sent", "i8"), ("previous", "f8")])

_HANNING, _MEDIAN, _REPEATED = range(3)


@inline
def _decide(rule: int, values: Floats, at: int, delay: int, previous: float, ended: bool) -> tuple[float, bool]:
    """The output for `values[at]`, or NaN if it must wait; and whether the look-ahead ran out."""
    ahead = delay if ended else len(values) - 1 - at
    if rule == _HANNING:
        return hanning_at(values, at) if ahead else np.nan, False
    if at == 0:
        return values[0], False
    if rule == _MEDIAN:
        return median_at(values, at, delay, previous) if ahead >= min(at, delay) else np.nan, False
    _, low, high = narrow(values, at, 0, ahead, -np.inf, np.inf)
    return middle(low, previous, high) if low == high or ahead == delay else np.nan, low < high


@kernel
def _filter(
    rule: int, progress: Records, held: Records, rings: Floats, samples: Records, ended: bool, out: Records
) -> int:
    """Take in each sample, or end its series. Write what that makes ready to `out`, and return how much it is."""
    count, slots = 0, held.shape[1]
    for sample in samples:
        row = sample.row
        series = progress[row]
        if not ended:
            held[row, series.seen % slots] = sample
            ring.push(rings[row], series.seen, sample.value)
            series.seen += 1
        values = ring.contents(rings[row], series.seen)
        while series.sent < series.seen:
            at = len(values) - (series.seen - series.sent)
            value, capped = _decide(rule, values, at, slots - 1, series.previous, ended)
            if np.isnan(value):
                break
            out[count] = held[row, series.sent % slots]
            out[count].row = row  # a series may be restored to another row
            out[count].value = series.previous = value
            if capped:
                out[count].flag = Flag.CAPPED
            series.sent += 1
            count += 1
    return count


class _Windowed(Stage):
    rule: ClassVar[int]

    def layout(self) -> list[DTypeLike]:
        return [PROGRESS, (SAMPLE, (self.delay + 1,)), ring.layout(2 * self.delay + 1)]

    def run(self, state: Columns, samples: Records) -> Records:
        # Only 3R can give out more samples than it is given, so the others work in place.
        backlog = min(len(samples), len(state[0])) * self.delay
        out = np.empty(len(samples) + backlog, SAMPLE) if self.rule == _REPEATED else samples
        return self._advance(state, samples, False, out)

    def finish(self, state: Columns, rows: Ints) -> Records:
        ends = np.zeros(len(rows), SAMPLE)
        ends["row"] = rows
        return self._advance(state, ends, True, np.empty(len(rows) * self.delay, SAMPLE))

    def _advance(self, state: Columns, samples: Records, ended: bool, out: Records) -> Records:
        progress, held, rings = state
        return out[: _filter(self.rule, progress, held, rings, samples, ended, out)]


class Hanning(_Windowed):
    rule = _HANNING

    @property
    def delay(self) -> int:
        return 1

    @property
    def label(self) -> str:
        return "H"


class Median(_Windowed):
    rule = _MEDIAN
    width: Annotated[int, AfterValidator(checked_width)] = 3

    @property
    def delay(self) -> int:
        return self.width // 2

    @property
    def label(self) -> str:
        digits = str(self.width)
        return digits if split(digits) == [digits] else f"0{digits}"


class RepeatedMedian(_Windowed):
    """Exact, unless the input alternates for longer than the look-ahead: then it stays near its last output."""

    rule = _REPEATED

    @property
    def delay(self) -> int:
        return 32

    @property
    def label(self) -> str:
        return "3R"
