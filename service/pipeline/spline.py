"""The `spline` stage: a smoothing spline over each series' sliding window."""

from collections.abc import Sequence
from functools import cached_property
from math import inf, isfinite, nan
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, ValidationInfo, field_validator, model_validator

from ..jit import Floats, Ints, Record, Records, inline, kernel
from ..options import Duration
from ..spline.curve import solve
from ..spline.window import RULES, WINDOW, append, capacity, estimate, move_on, refit
from ..table import Columns
from .stage import SAMPLE, Flag, Stage

_RECENT = 32  # changes from one sample to the next that show how far a reading may stray
_STRAY = 2.5  # times their upper quartile: about four deviations of normal noise
_FEWEST_TO_FLAG = 8
_AS_DURATION = {"window": "max_age", "refit_every": "refit_period", "lam": "bandwidth"}


@inline
def _cleaned(sample: Record, y: Floats, end: int) -> float:
    """The reading, or what earlier stages made of it if that shows it to be an outlier.

    Their output itself would not do: its noise is correlated, which REML and GCV take for signal.
    """
    removed, recent = abs(sample.unfiltered - sample.value), min(end - 1, _RECENT)
    if removed == 0 or end == 0:
        return float(sample.unfiltered)
    as_large = 0
    for i in range(end - recent, end):
        as_large += _STRAY * abs(y[i] - y[i - 1]) >= removed
    if 4 * as_large > recent:
        return float(sample.unfiltered)
    if recent >= _FEWEST_TO_FLAG:
        sample.flag = Flag.OUTLIER
    return float(sample.value)


@kernel
def _smooth(
    options: Records, windows: Records, history: Floats, held: Records, samples: Records, ended: bool
) -> tuple[int, int, int]:
    """Take samples in, or if `ended` give out one held sample for each. Outputs overwrite the first samples.

    Return how many were taken and given. After a refit whose curve is wanted, stop and return its row; else -1.
    """
    rules, slots, given = options[0], held.shape[1], 0
    for taken, sample in enumerate(samples):
        row = sample.row
        window, t, y = windows[row], history[row, 0], history[row, 1]
        if not ended:
            append(window, rules, t, y, sample.t, _cleaned(sample, y, window.end))
            held[row, (window.seen - 1) % slots] = sample
        ready = ended or window.waiting > rules.lag
        if ready:
            move_on(window, rules, t, y)
        refitting = window.seen >= window.due_count
        if refitting:
            refit(window, rules, t, y)
        if ready:
            samples[given] = held[row, (window.seen - 1 - window.waiting) % slots]
            output = samples[given]
            output.row = row  # a series may be restored to another row
            value, slope, sigma = estimate(window, t, y)
            if isfinite(value + slope):  # readings near the largest float overflow, and pass as they are
                output.value, output.slope, output.sigma = value, slope, sigma if isfinite(sigma) else 0.0
            else:
                output.slope = output.sigma = 0.0
            given += 1
        if refitting and rules.curve and not ended:
            return taken + 1, given, row
    return len(samples), given, -1


class Spline(Stage):
    window: Annotated[int, Field(ge=4, le=100_000)] = 256
    max_age: Duration | None = None
    refit_every: Annotated[int, Field(ge=1, le=1_000_000_000)] | None = None  # samples
    refit_period: Duration | None = None
    select: Literal["reml", "gcv"] = "reml"
    lam: Annotated[float, Field(ge=0)] | None = None
    bandwidth: Duration | None = None
    lag: Annotated[int, Field(ge=0)] = 0
    curve: bool = False

    @field_validator(*_AS_DURATION, mode="before")
    @classmethod
    def _refuse_durations(cls, value: object, field: ValidationInfo) -> object:
        if isinstance(value, str) and value[:1].isdigit() and value[-1].isalpha():
            raise ValueError(f"this is a plain number: give a duration as {_AS_DURATION[str(field.field_name)]}")
        return value

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if (self.lam is not None) + (self.bandwidth is not None) + (self.select != "reml") > 1:
            raise ValueError("select, lam and bandwidth each set the smoothness: give only one of them")
        if self.lag >= self.window:
            raise ValueError(f"lag must be less than window, which is {self.window}")
        return self

    @property
    def delay(self) -> int:
        return self.lag

    def check_place(self, before: Sequence[Stage], after: Sequence[Stage]) -> None:
        if self.curve and after:
            raise ValueError('"spline" must be the last stage to publish its curve')

    def layout(self) -> list[DTypeLike]:
        slots = self.window if self.curve else self.lag + 1
        return [WINDOW, (float, (2, capacity(self.window))), (SAMPLE, (slots,))]

    def run(self, state: Columns, samples: Records) -> Records:
        return self.run_with_curves(state, samples, [])

    def run_with_curves(self, state: Columns, samples: Records, curves: list[Records]) -> Records:
        windows, history, held = state
        parts: list[Records] = []
        while True:
            taken, given, row = _smooth(self._rules, windows, history, held, samples, False)
            outputs = samples if given == len(samples) else samples[:given]
            if row < 0:
                return np.concatenate([*parts, outputs], dtype=SAMPLE) if parts else outputs
            parts.append(outputs)
            curves.append(_curve(row, windows[row], history[row], held[row]))
            samples = samples[taken:]

    def finish(self, state: Columns, rows: Ints) -> Records:
        windows, history, held = state
        samples = np.zeros(windows["waiting"][rows].sum(), SAMPLE)
        samples["row"] = np.repeat(rows, windows["waiting"][rows])
        _smooth(self._rules, windows, history, held, samples, True)
        return samples

    @cached_property
    def _rules(self) -> Records:
        rules = np.zeros(1, RULES)
        max_age = self.max_age or inf
        rules["size"], rules["max_age"], rules["lag"], rules["curve"] = self.window, max_age, self.lag, self.curve
        rules["refit_every"] = self.refit_every or (self.window if self.refit_period else max(self.window // 8, 1))
        rules["refit_period"] = min(self.refit_period or inf, max_age / 8)
        rules["lam"], rules["bandwidth"] = nan if self.lam is None else self.lam, self.bandwidth or nan
        rules["gcv"] = self.select == "gcv"
        return rules


def _curve(row: int, window: Record, history: Floats, held: Records) -> Records:
    """The points of a window that has just been refitted."""
    count, end, seen = window["refitted"], window["end"], window["seen"]
    t, y = history[:, end - count : end]
    w = np.ones(count)
    curve = solve(t, y, w, window["lam"])
    points = held.take(np.arange(seen - count, seen), mode="wrap")
    with np.errstate(all="ignore"):
        fitted, sigma = y - curve.residual, np.sqrt(window["variance"] / (w + curve.certainty))
    for field, values, otherwise in ("value", fitted, y), ("slope", curve.slope, 0.0), ("sigma", sigma, 0.0):
        points[field] = np.where(np.isfinite(values), values, otherwise)
    points["row"] = row
    return points
