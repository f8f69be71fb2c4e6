"""A second look at a pipeline's outputs: splines from step to step, fitted without the outliers."""

from itertools import pairwise

import numpy as np

from ..jit import Records
from ..pipeline.stage import Flag
from ..spline.smoothing import smoothing_spline

_BLOCK = 2048  # samples settled by one fit
_MARGIN = 512  # those that it sees on either side
_FEWEST = 4  # readings between steps; fewer stand as they are
_SETTLED = -1  # in place of the cell of a sample that stays only as a margin

_HELD = np.dtype([("row", "i4"), ("flag", "u1"), ("t", "f8"), ("raw", "f8"), ("value", "f8"), ("tag", "i8")])


class Hindsight:
    def __init__(self) -> None:
        self._held = np.empty(0, _HELD)  # by series, then in order
        self._fresh: list[Records] = []
        self._fresh_count = 0

    def revise(self, outputs: Records, last: bool) -> Records:
        """Take outputs of any series, and return those whose value is now settled: all of them, if `last`."""
        self._fresh.append(np.rec.fromarrays([outputs[name] for name in _HELD.names or ()], _HELD))
        self._fresh_count += len(outputs)
        # Waiting until the held samples have doubled keeps the cost of sorting them in proportion.
        return self._settle(last) if last or self._fresh_count > len(self._held) else self._held[:0]

    def _settle(self, last: bool) -> Records:
        held = np.concatenate([self._held, *self._fresh], dtype=_HELD)
        self._held, self._fresh, self._fresh_count = held[:0], [], 0
        held = held.take(np.argsort(held["row"], kind="stable"))
        edges = np.flatnonzero(np.diff(held["row"], prepend=-1, append=-1))
        cells, needed = held["tag"], np.ones(len(held), bool)
        settled = [held[:0]]
        for start, end in pairwise(edges.tolist()):
            at = start + (_MARGIN if cells[start] == _SETTLED else 0)
            while end > at + _BLOCK + _MARGIN:
                settled.append(_refitted(held[start : at + _BLOCK + _MARGIN])[at - start :][:_BLOCK])
                at += _BLOCK
                needed[start : at - _MARGIN], cells[start:at], start = False, _SETTLED, at - _MARGIN
            if last:
                settled.append(_refitted(held[start:end])[at - start :])
        self._held = held.compress(needed & (not last))
        return np.frombuffer(b"".join(part.tobytes() for part in settled), _HELD)  # np.concatenate is slow on records


def _refitted(samples: Records) -> Records:
    samples = samples.copy()
    t, raw, value, flag = (samples[name] for name in ("t", "raw", "value", "flag"))
    steps = (flag == Flag.STEP.value).nonzero()[0].tolist()
    for index, at in enumerate(steps):
        # A step's first readings were doubted until another confirmed them.
        level = raw[at]
        while at and flag[at - 1] == Flag.OUTLIER and abs(raw[at - 1] - level) < abs(raw[at - 1] - value[at - 1]) / 2:
            flag[at], flag[at - 1] = Flag.OK, Flag.STEP
            steps[index] = at = at - 1
    for start, end in pairwise([0, *steps, len(samples)]):
        doubted = flag[start:end] == Flag.OUTLIER.value
        kept = start + (~doubted).nonzero()[0]
        if len(kept) < _FEWEST or t[kept[0]] == t[kept[-1]]:
            value[kept] = raw[kept]
            continue
        spline = smoothing_spline(t[kept], raw[kept])
        value[kept] = spline.fitted
        if len(kept) < end - start:
            value[start:end][doubted] = spline(t[start:end][doubted].clip(t[kept[0]], t[kept[-1]]))
    return samples
