"""The `range` stage: readings that cannot be true count as missing."""

from typing import Self

import numpy as np
from pydantic import FiniteFloat, model_validator

from ..jit import Floats, Records
from ..table import Columns
from .stage import Stage


class Range(Stage):
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    sentinels: tuple[FiniteFloat, ...] = ()

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min is None and self.max is None and not self.sentinels:
            raise ValueError('give min, max or sentinels, as in { stage = "range", min = 0 }')
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("min must be less than max")
        return self

    def admit(self, values: Floats) -> Floats:
        rejected = np.zeros(len(values), bool)
        if self.min is not None:
            rejected |= values < self.min
        if self.max is not None:
            rejected |= values > self.max
        for sentinel in self.sentinels:
            rejected |= values == sentinel
        return np.where(rejected, np.nan, values)

    def run(self, state: Columns, samples: Records) -> Records:
        return samples
