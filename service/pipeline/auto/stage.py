"""The `auto` stage and its one setting."""

from numpy.typing import DTypeLike
from pydantic import Field

from ...jit import Records
from ...table import Columns
from ..stage import Stage
from .follow import follow
from .series import SERIES, WINDOW


class Auto(Stage):
    burst: int = Field(default=1, ge=1, le=WINDOW // 2)
    """The longest run of like readings that is still a spike. A step waits for as many samples."""

    def layout(self) -> list[DTypeLike]:
        return [SERIES]

    def run(self, state: Columns, samples: Records) -> Records:
        follow(state[0], samples, self.burst)
        return samples
