"""A pipeline for one series, called from Python."""

from collections.abc import Iterator
from math import isfinite, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs import Numbers, Times, as_floats, as_times, one_dimensional, same_length
from ..jit import Floats, Records
from .chain import Pipeline
from .spec import Spec
from .stage import SAMPLE, Flag

_CHUNK = 4096  # samples at a time, so that each stage finds them still in the processor's cache
_ONLY_ROW = np.zeros(1, np.int64)
_FLAG_NAMES = np.array([flag.name.lower() for flag in Flag], object)
_FIRST_CURVE_FLAG = int(Flag.CURVE)


class Outputs(NamedTuple):
    """What the daemon would publish, as columns. `slope` and `sigma` are NaN where no stage knows them."""

    ts: Floats
    value: Floats
    raw: Floats
    flag: NDArray[np.object_]  # "ok", "outlier", "step", "capped" or "missing"
    slope: Floats
    sigma: Floats


class Smoother:
    """Smooths one series as its samples come.

    >>> smoother = Smoother("3")
    >>> [smoother.update(t, y) for t, y in enumerate([20, 20, 99, 21])]
    [20.0, nan, 20.0, 21.0]
    >>> smoother.finish().value.tolist()
    [21.0]
    """

    def __init__(self, pipeline: Spec = "auto") -> None:
        self._pipeline = Pipeline(pipeline)
        self._pipeline.table.reserve(1)
        self._sample = _blank_samples(1)

    @property
    def delay(self) -> int:
        """The most samples that an output waits for."""
        return self._pipeline.delay

    def update(self, t: Times, y: float | None) -> float:
        """Take one sample. Return the newest value that it releases, or NaN if it releases none."""
        if not (isinstance(t, (float, int)) and isinstance(y, (float, int)) and isfinite(t)):
            return _newest(self.feed([t], [y]).value)
        sample = self._sample
        raw = sample["raw"]
        raw[0], sample["ts"] = y, t
        if not isfinite(self._pipeline.admit(raw)[0]):
            return nan
        outputs = self._pipeline.run(sample)
        newest = len(outputs) - 1
        while newest >= 0 and outputs["flag"].item(newest) >= _FIRST_CURVE_FLAG:
            newest -= 1
        return outputs["value"].item(newest) if newest >= 0 else nan

    def feed(self, t: Times, y: Numbers) -> Outputs:
        """Take any number of samples. Return in full every output that they release, delayed ones included."""
        t, y = _checked(t, y)
        present = self._present(y)
        return _columns(_joined(self._run(t[present], y[present])))

    def finish(self) -> Outputs:
        """End the series, and return the outputs that were still held. The next sample starts a new series."""
        return _columns(self._finish())

    def _present(self, y: Floats) -> NDArray[np.bool_]:
        return np.isfinite(self._pipeline.admit(y))

    def _run(self, t: Floats, y: Floats) -> Iterator[Records]:
        for start in range(0, len(t), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            samples = _blank_samples(len(t[chunk]))
            samples["ts"], samples["raw"] = t[chunk], y[chunk]
            yield _without_curves(self._pipeline.run(samples))

    def _finish(self) -> Records:
        outputs = self._pipeline.finish(_ONLY_ROW)
        self._pipeline.table.clear(_ONLY_ROW)
        return _without_curves(outputs)

    def _whole(self, t: Floats, y: Floats, *fields: str) -> tuple[NDArray[np.bool_], Floats]:
        """Which samples are present, and these fields of their outputs."""
        present = self._present(y)
        parts = [np.array([outputs[field] for field in fields]) for outputs in self._run(t[present], y[present])]
        last = self._finish()
        return present, np.hstack([*parts, [last[field] for field in fields]])


def smooth(t: Times, y: Numbers, pipeline: Spec = "auto") -> Floats:
    """One value per sample: what the daemon would publish for it. A missing reading gives NaN.

    >>> smooth(range(6), [20, 20, 99, None, 21, 21], "3").tolist()
    [20.0, 20.0, 21.0, nan, 21.0, 21.0]
    """
    t, y = _checked(t, y)
    return _spread(*Smoother(pipeline)._whole(t, y, "value"))[0]


def smooth_details(t: Times, y: Numbers, pipeline: Spec = "auto") -> Outputs:
    """Like `smooth`, with each output in full.

    >>> smooth_details(range(3), [20, None, 21], "3").flag.tolist()
    ['ok', 'missing', 'ok']
    """
    t, y = _checked(t, y)
    present, known = Smoother(pipeline)._whole(t, y, "value", "slope", "sigma", "flag")
    value, slope, sigma = _spread(present, known[:3])
    flag = np.full(len(t), "missing", object)
    flag[present] = _FLAG_NAMES[known[3].astype(int)]
    return Outputs(t.copy(), value, y.copy(), flag, slope, sigma)


def _checked(t: Times, y: Numbers) -> tuple[Floats, Floats]:
    t, y = as_times(t), one_dimensional(as_floats(y, "y"), "y")
    same_length(t=t, y=y)
    return t, y


def _blank_samples(count: int) -> Records:
    samples = np.zeros(count, SAMPLE)
    samples["stamped"] = True
    return samples


def _without_curves(outputs: Records) -> Records:
    published = outputs["flag"] < _FIRST_CURVE_FLAG
    return outputs if published.all() else outputs[published]


def _joined(parts: Iterator[Records]) -> Records:
    return np.concatenate([np.empty(0, SAMPLE), *parts], dtype=SAMPLE)


def _newest(values: Floats) -> float:
    return values.item(-1) if len(values) else nan


def _columns(outputs: Records) -> Outputs:
    columns = Outputs(*(outputs[field].copy() for field in Outputs._fields))
    return columns._replace(flag=_FLAG_NAMES[outputs["flag"]])


def _spread(present: NDArray[np.bool_], known: Floats) -> list[Floats]:
    columns = [np.full(len(present), nan) for _ in known]
    for column, values in zip(columns, known, strict=True):
        column[present] = values
    return columns
