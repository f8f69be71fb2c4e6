"""A simulated sensor's samples, with what `auto` should make of each."""

from typing import NamedTuple

from .dice import Array


class Recording(NamedTuple):
    t: Array
    readings: Array
    truth: Array
    noise: Array  # its deviation; for a sensor with none, the size of error that begins to matter
    hold: Array  # 1 to hold the reading back, 0 to take it, NaN where either will do
    unknowable: Array  # the truth has just jumped, which one reading cannot prove
    exact: bool  # a reading that is no fault is the truth

    def at(self, index: Array | slice) -> "Recording":
        return Recording(*(column[index] for column in self[:-1]), self.exact)
