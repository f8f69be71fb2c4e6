"""What one call to the engine found and decided: enough to repeat its effect without the messages."""

import msgspec
import numpy as np

from ..jit import Ints, Records, kernel
from ..payloads.readings import Source
from .arrays import Array, copy_by_name
from .corrections import Correction
from .group import Group
from .numbering import Count
from .records import CHANGED, ROW_BITS, ROW_MASK

# What subscribers have been told of a series. Another release may filter differently, so a replay does not decide it.
OUTCOME = np.dtype(
    [("serial", "i8"), ("seq", "i8"), ("presence", "u1"), ("health", "u1"), ("published", "?"), ("value", "f8")]
)


class Added(msgspec.Struct):
    serial: int
    source: Source
    topic: str


class Readings(msgspec.Struct):
    values: Array
    # These have an entry for each message.
    arrivals: memoryview
    qos: bytes
    retained: bytes
    first: int = 0  # the position in the batch from which they count


class Facts(msgspec.Struct, omit_defaults=True):
    now: float
    disconnected_seconds: float
    learnt: bytes = b""  # by the reader, about the sources
    added: list[Added] = []
    readings: Readings | None = None
    outcomes: Array | None = None  # one for each reading, or else for each series whose timer ran out
    evicted: list[int] = []  # serials
    ended: bool = False  # the outcomes are of series whose held samples were let out
    skipped: int = 0  # by every seq
    owed: list[Correction] = []
    counts: dict[str, Count] = {}  # by Sparkplug node
    earlier: list["Facts"] = []  # parts of the same call, each of which ended where some series' number changed

    @property
    def is_empty(self) -> bool:
        of_series = self.added or self.outcomes or self.evicted or self.skipped
        return not (of_series or self.learnt or self.owed or self.counts or self.earlier)


@kernel
def _note(group: int, statuses: Records, all_series: Records, numbers: Ints, outcomes: Records) -> None:
    for i, number in enumerate(numbers):
        if number >> ROW_BITS == group:
            outcome, status, series = outcomes[i], statuses[number & ROW_MASK], all_series[number & ROW_MASK]
            outcome.serial, outcome.seq, outcome.presence = status.serial, status.seq, status.presence
            outcome.health, outcome.published, outcome.value = series.health, series.published, series.value


def note_outcomes(groups: list[Group], numbers: Ints) -> Array:
    outcomes = np.empty(len(numbers), OUTCOME)
    for group in groups:
        _note(group.number, group.statuses, group.series, numbers, outcomes)
    return Array.of(outcomes)


def impose_outcomes(groups: list[Group], numbers: Ints, outcomes: Records) -> None:
    for group in groups:
        mine = numbers >> ROW_BITS == group.number
        rows, own = numbers[mine] & ROW_MASK, outcomes[mine]
        for column in (group.statuses, group.series):
            copy_by_name(column, rows, own)
        group.marks[rows] |= CHANGED
