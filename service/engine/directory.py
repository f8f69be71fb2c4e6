"""The series table: which series exist, and in which lane and row each one lives."""

from collections.abc import Callable, Iterator

import numpy as np

from ..jit import Ints
from ..notices import Notices
from ..payloads import first_rule
from ..payloads.readings import Kind, Source
from .facts import Added
from .lane import Lane
from .naming import output_topic
from .records import CHANGED, ROW_BITS, ROW_MASK
from .saving import load, save
from .settings import EngineSettings, Rule

Identity = tuple[str, tuple[str, ...], tuple[str, ...]]

_OWN_LEVELS = 8  # what a series' topics may add to the input's depth
_SUFFIXES = ("", *(f"~{number}" for number in range(2, 10)))  # for series that would share an output topic


def _identity(source: Source) -> Identity:
    return source.topic, source.key, source.path


def _wills(source: Source) -> set[str]:
    return {source.device, source.gateway} - {""}


class Directory:
    def __init__(self, settings: EngineSettings, notices: Notices) -> None:
        self.prefix = settings.output.prefix
        self.lanes: list[Lane] = []
        self.numbers: dict[str, int] = {}  # by output topic
        self.born = 0
        self.skipped = 0  # numbers that a new series' seq starts after
        self.outdated: set[int] = set()  # series whose rule now reads differently, and that have not been read since
        self.added: list[Added] = []  # in the engine's latest call
        self.removed: list[Source] = []  # since the last snapshot began
        self.before_change: Callable[[Ints], None] | None = None  # lets a snapshot under way save series first
        self._settings, self._notices = settings, notices
        self._lane_by_treatment: dict[tuple[int, Kind], Lane] = {}
        self._by_identity: dict[Identity, int] = {}
        self._by_device: dict[str, dict[int, None]] = {}  # ordered sets

    def __len__(self) -> int:
        return len(self.numbers)

    def locate(self, number: int) -> tuple[Lane, int]:
        return self.lanes[number >> ROW_BITS], number & ROW_MASK

    def source(self, series: int) -> Source:
        lane, row = self.locate(series)
        return lane.sources[row]

    def lanes_of(self, numbers: Ints) -> list[Lane]:
        if len(self.lanes) == 1 and len(numbers):  # the usual case, for each batch
            return self.lanes
        return [self.lanes[lane] for lane in np.flatnonzero(np.bincount(numbers >> ROW_BITS)).tolist()]

    def by_lane(self, numbers: Ints) -> Iterator[tuple[Lane, Ints]]:
        """The distinct rows of each lane among these series."""
        for lane in self.lanes_of(numbers):
            yield lane, np.unique(numbers[numbers >> ROW_BITS == lane.number]) & ROW_MASK

    def lane(self, rule: int, kind: Kind) -> Lane:
        """The lane for a position among the rules, or -1 for no rule."""
        if (rule, kind) not in self._lane_by_treatment:
            lane = Lane(len(self.lanes), self._settings, self._settings.rules[rule] if rule >= 0 else Rule(), kind)
            self._lane_by_treatment[rule, kind] = lane
            self.lanes.append(lane)
        return self._lane_by_treatment[rule, kind]

    def lane_for(self, source: Source) -> Lane:
        rules = self._settings.rules
        return self.lane(first_rule(rules, source.topic, source.field) if rules else -1, source.kind)

    def of_device(self, device: str) -> list[int]:
        """Outdated series are left to expire: their numbers may change before the batch in hand is taken in."""
        return [number for number in self._by_device.get(device, ()) if number not in self.outdated]

    def find(self, source: Source, create: bool) -> int:
        if (number := self.look_up(source)) < 0:
            return self._create(source) if create else -1
        if number in self.outdated:
            lane, row = self.locate(number)
            return self.enter(Added(int(lane.watches["serial"][row]), source, lane.topics[row]))
        return number

    def look_up(self, source: Source) -> int:
        """The number of a source's series, or -1."""
        return self._by_identity.get(_identity(source), -1)

    def by_serial(self) -> dict[int, int]:
        """A series' number changes with a restart, but its serial never does."""
        return {
            serial: lane.number << ROW_BITS | row
            for lane in self.lanes
            for row, serial in enumerate(lane.watches["serial"].tolist())
        }

    def enter(self, added: Added) -> int:
        """Start a series. If it exists, move it to the lane that suits what is now known of its source."""
        source, saved = added.source, None
        if (number := self.look_up(source)) >= 0:
            lane, row = self.locate(number)
            saved = save(lane, np.array([row]))
            self.remove(np.array([number]))
        lane, row = self.locate(number := self.add(source, added.topic))
        if saved:
            load(lane, np.array([row]), saved)
        record = lane.watches[row]
        record["serial"], record["seq"] = added.serial, record["seq"] or self.skipped
        record["repeat_window"], record["on_change"] = source.repeat_window, source.on_change
        record["cached"] = source.cached
        lane.marks[row] = CHANGED
        self.born = max(self.born, added.serial)
        self.added.append(added)
        return number

    def add(self, source: Source, topic: str) -> int:
        """Give a series a blank row."""
        lane = self.lane_for(source)
        number = lane.number << ROW_BITS | lane.add(source, topic)
        self.numbers[topic] = self._by_identity[_identity(source)] = number
        for device in _wills(source):
            self._by_device.setdefault(device, {})[number] = None
        return number

    def remove(self, numbers: Ints) -> None:
        if self.before_change:
            self.before_change(numbers)
        for lane, rows in self.by_lane(numbers):
            for row in rows.tolist():
                source, number = lane.sources[row], self.numbers.pop(lane.topics[row])
                self.removed.append(source)
                self.outdated.discard(number)
                del self._by_identity[_identity(source)]
                for device in _wills(source):
                    del self._by_device[device][number]
                    if not self._by_device[device]:
                        del self._by_device[device]
            lane.remove(rows)

    def _create(self, source: Source) -> int:
        limits, refuse = self._settings.limits, self._notices.refuse
        if len(self) >= limits.series:
            refuse("series_limit", source.topic, f"there are already limits.series = {limits.series}", source.field)
            return -1
        wanted = output_topic(self.prefix, source)
        if len(wanted.encode()) > 2 * limits.topic_bytes or wanted.count("/") >= limits.topic_levels + _OWN_LEVELS:
            why = "its output topic would be far past limits.topic_bytes or limits.topic_levels"
            refuse("output_topic", source.topic, why, source.field)
            return -1
        topic = next((wanted + suffix for suffix in _SUFFIXES if wanted + suffix not in self.numbers), None)
        if topic is None:
            refuse("output_topic", source.topic, f"{len(_SUFFIXES)} other series want {wanted!r}", source.field)
            return -1
        if topic != wanted:
            refuse("topic_taken", source.topic, f"another series has {wanted!r}, so this gets {topic!r}", source.field)
        return self.enter(Added(self.born + 1, source, topic))
