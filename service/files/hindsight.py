"""A second look at a pipeline's outputs: splines from step to step, fitted without the outliers."""

from itertools import pairwise

import numpy as np

from ..jit import Records
from ..pipeline.stage import SAMPLE, Flag
from ..spline.smoothing import smoothing_spline

_BLOCK = 2048  # samples settled by one fit
_MARGIN = 512  # those that it sees on either side
_FEWEST = 4  # readings between steps; fewer stand as they are


class Hindsight:
    def __init__(self) -> None:
        self._held: dict[int, tuple[Records, int]] = {}  # by series: samples, and how many of them have left already

    def revise(self, outputs: Records, last: bool) -> Records:
        """Take outputs of any series, and return those whose value is now settled: all of them, if `last`."""
        outputs = outputs[np.argsort(outputs["row"], kind="stable")]
        rows, starts = np.unique(outputs["row"], return_index=True)
        fresh = dict(zip(rows.tolist(), np.split(outputs, starts[1:]), strict=False))
        settled = [outputs[:0]]
        for row in (self._held | fresh) if last else fresh:
            samples, gone = self._held.get(row, (outputs[:0], 0))
            samples = np.concatenate([samples, fresh.get(row, outputs[:0])], dtype=SAMPLE)
            while len(samples) > (end := gone + _BLOCK) + _MARGIN:
                settled.append(_refitted(samples[: end + _MARGIN])[gone:end])
                samples, gone = samples[end - _MARGIN :], _MARGIN
            if last:
                settled.append(_refitted(samples)[gone:])
            self._held[row] = samples, gone
        return np.concatenate(settled, dtype=SAMPLE)


def _refitted(samples: Records) -> Records:
    samples = samples.copy()
    t, raw, value, flag = (samples[name] for name in ("t", "raw", "value", "flag"))
    for step in np.flatnonzero(flag == Flag.STEP):
        # A step's first readings were doubted until another confirmed them.
        level, at = raw[step], step
        while at and flag[at - 1] == Flag.OUTLIER and abs(raw[at - 1] - level) < abs(raw[at - 1] - value[at - 1]) / 2:
            flag[at], flag[at - 1] = Flag.OK, Flag.STEP
            at -= 1
    for start, end in pairwise(np.union1d(np.flatnonzero(flag == Flag.STEP), [0, len(samples)])):
        kept = start + np.flatnonzero(flag[start:end] != Flag.OUTLIER)
        if len(kept) >= _FEWEST and t[kept[0]] < t[kept[-1]]:
            value[start:end] = smoothing_spline(t[kept], raw[kept])(t[start:end].clip(t[kept[0]], t[kept[-1]]))
        else:
            value[kept] = raw[kept]
    return samples
