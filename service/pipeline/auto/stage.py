"""The `auto` stage and its one setting."""

from typing import ClassVar

from numpy.typing import DTypeLike
from pydantic import Field

from ...jit import Records
from ...table import Columns
from ..stage import Stage
from .evidence import WINDOW
from .follow import SERIES, follow
from .network import trained


class Auto(Stage):
    state_version: ClassVar[int] = 4  # new weights give the saved memory another meaning, and need a new version

    burst: int = Field(default=1, ge=1, le=WINDOW // 2)
    """The longest run of like readings that is still a spike. A step waits for as many samples."""

    def layout(self) -> list[DTypeLike]:
        return [SERIES]

    def run(self, state: Columns, samples: Records) -> Records:
        follow(state[0], samples, self.burst, trained())
        return samples
