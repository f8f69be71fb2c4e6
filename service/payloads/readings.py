"""What a reader hands to the engine."""

from typing import NamedTuple, Protocol

import msgspec
import numpy as np

from ..pipeline.stage import Kind as Kind

OFFLINE = -np.inf  # in place of a value: the series' device said that it is gone


class Source(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Where a series comes from. The first three fields identify it; the rest are hints."""

    topic: str
    key: tuple[str, ...] = ()  # tells apart the devices that share a topic
    path: tuple[str, ...] = ()  # empty for a bare number
    kind: Kind = "measurement"
    unit: str = ""
    device: str = ""  # the name under which an availability message reports on it
    repeat_window: float = 0.0  # seconds within which the same value again is an echo
    on_change: bool = False  # a steady value is never sent again, so silence means little
    gateway: str = ""  # a second name, whose will also takes it down
    cached: bool = False  # a bridge republishes its last reading whenever another field changes

    @property
    def field(self) -> str:
        return ".".join(self.path)


READING = np.dtype(
    [
        ("message", "i8"),  # position in the batch
        ("series", "i8"),
        ("value", "f8"),  # finite, NaN for a missing reading, or OFFLINE
        ("stamp", "f8"),  # the device's own clock in seconds, or NaN
        ("trusted", "?"),  # the stamp is a real epoch time, not zoneless, unset or an uptime
    ],
    align=True,
)


class SeriesTable(Protocol):
    """The series table, as a reader sees it."""

    def __len__(self) -> int: ...

    def find(self, source: Source, create: bool) -> int:
        """The series' number, or -1 if it is absent or refused. It holds until `Reader.forget` names its topic."""

    def source(self, series: int) -> Source:
        """As it was when the series began."""

    def of_device(self, device: str) -> list[int]:
        """The series whose source names this device or gateway."""


class Description(msgspec.Struct, frozen=True, array_like=True):
    """What a source says of itself, in Home Assistant's terms. Empty where it says nothing."""

    unit: str = ""
    device_class: str = ""
    state_class: str = ""
    name: str = ""


class Reading(NamedTuple):
    source: Source
    value: float  # NaN if missing
    time: float | None  # None if the arrival time stands in


class Explanation(NamedTuple):
    readings: list[Reading]
    skipped: list[tuple[str, str]]  # a field, or "" for the whole message, and why
    profile: str  # empty if none applies
