"""What a reader hands to the engine."""

from typing import Literal, NamedTuple, Protocol

import msgspec
import numpy as np

from ..pipeline.stage import Kind as Kind

OFFLINE = -np.inf  # in place of a value: the series' device said that it is gone
BACK = np.inf  # and that it is back
# The stamp of either has three bytes. The lowest has one of these bits, which tell whose word it is. Where any one of
# several watched devices keeps a series available, the next has the speaker's bit, and the third the bits of them all.
DEVICE, GATEWAY, WATCHED = 1, 2, 4

FULL_TURN = 360.0

# What decided how a field is treated, from the strongest down. Its readings can overrule the last four.
Evidence = Literal["rule", "description", "unit", "profile", "name", "none"]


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
    evidence: Evidence | None = None  # None if it was saved by a release that did not tell
    declared: str = ""  # changes when the source describes it anew, so that the series follows
    private: bool = False  # a secret or a position, which a rule has named
    period: float = FULL_TURN  # of an angle
    rule_key: tuple[str, ...] | None = None  # the `key` that a rule gave its topic
    key_fields: tuple[str, ...] = ()  # of JSON, from which its key is taken, by a rule or unasked
    watched: tuple[str, ...] = ()  # more such names as `device`, from its description. The latest word of theirs counts
    needs_any: bool = False  # or else it is gone only when all of them are

    @property
    def field(self) -> str:
        return ".".join(self.path)

    def stamp_for(self, device: str) -> int:
        """Of this device's word that it is gone or back."""
        if device not in self.watched:
            return GATEWAY if device == self.gateway else DEVICE
        own, everyone = 1 << self.watched.index(device), (1 << len(self.watched)) - 1
        return WATCHED | (own << 8 | everyone << 16) * self.needs_any


READING = np.dtype(
    [
        ("message", "i8"),  # position in the batch
        ("series", "i8"),
        ("value", "f8"),  # finite, NaN for a missing reading, OFFLINE or BACK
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

    def look_up(self, source: Source) -> int:
        """The series' number or -1, and nothing changes."""

    def source(self, series: int) -> Source:
        """As it was when the series began, or was last described anew."""

    def make_room(self, count: int) -> None:
        """So many new series are about to be asked for, and the table is full."""

    def of_device(self, device: str) -> list[int]:
        """The series whose source names this device or gateway."""


class Description(msgspec.Struct, frozen=True, array_like=True):
    """What a source says of itself, in Home Assistant's terms. Empty where it says nothing."""

    unit: str = ""
    device_class: str = ""
    state_class: str = ""
    name: str = ""
    precision: int | None = None  # decimals
    device: str = ""  # its identifier
    device_name: str = ""
    diagnostic: bool = False


class Reading(NamedTuple):
    source: Source
    value: float  # NaN if missing
    time: float | None  # None if the arrival time stands in


class Explanation(NamedTuple):
    readings: list[Reading]
    skipped: list[tuple[str, str]]  # a field, or "" for the whole message, and why
    profile: str  # empty if none applies
