"""The `auto` stage."""

import numpy as np
from numpy.typing import DTypeLike

from ...jit import Records, kernel
from ...table import Columns
from ..stage import Flag, Stage

TRACK = np.dtype([(name, "f8") for name in ("seen", "level", "noise", "doubted")])


@kernel
def _follow(tracks: Records, samples: Records) -> None:
    for sample in samples:
        track = tracks[sample.row]
        track.seen += 1
        miss = sample.value - track.level
        if track.seen == 1:
            track.level = sample.value
        elif track.seen < 4 or abs(miss) <= 5 * track.noise:
            track.level += miss / 2
            track.noise += (abs(miss) - track.noise) / min(track.seen - 1, 32)
            track.doubted = 0
        elif track.doubted:
            track.level, track.doubted, sample.flag = sample.value, 0, Flag.STEP
        else:
            track.doubted, sample.flag = 1, Flag.OUTLIER
        sample.value, sample.slope, sample.sigma = track.level, 0.0, track.noise


class Auto(Stage):
    def layout(self) -> list[DTypeLike]:
        return [TRACK]

    def run(self, state: Columns, samples: Records) -> Records:
        _follow(state[0], samples)
        return samples
