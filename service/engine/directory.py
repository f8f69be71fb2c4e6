"""The series table: which series exist, and in which lane and row each one lives."""

from collections.abc import Callable, Iterator

import numpy as np

from ..jit import Ints
from ..notices import Notices
from ..payloads import first_rule
from ..payloads.readings import Kind, Source
from .intake import ROW_BITS, ROW_MASK
from .lane import Lane
from .naming import output_topic
from .records import CHANGED
from .settings import EngineSettings, Rule

Identity = tuple[str, tuple[str, ...], tuple[str, ...]]

_OWN_LEVELS = 8  # what a series' topics may add to the input's depth


def _identity(source: Source) -> Identity:
    return source.topic, source.key, source.path


class Directory:
    def __init__(self, settings: EngineSettings, notices: Notices) -> None:
        self.lanes: list[Lane] = []
        self.numbers: dict[str, int] = {}  # by output topic
        self.born = 0
        self.removed: list[Source] = []  # since the last snapshot began
        self.before_change: Callable[[Ints], None] | None = None  # lets a snapshot under way save series first
        self._settings, self._notices = settings, notices
        self._lane_by_treatment: dict[tuple[int, Kind], Lane] = {}
        self._renamed: dict[Identity, str] = {}  # series whose natural output topic was taken
        self._by_device: dict[str, list[int]] = {}

    def __len__(self) -> int:
        return len(self.numbers)

    def locate(self, number: int) -> tuple[Lane, int]:
        return self.lanes[number >> ROW_BITS], number & ROW_MASK

    def by_lane(self, numbers: Ints) -> Iterator[tuple[Lane, Ints]]:
        """The distinct rows of each lane among these series."""
        for lane in self.lanes:
            if len(rows := np.unique(numbers[numbers >> ROW_BITS == lane.number]) & ROW_MASK):
                yield lane, rows

    def lane(self, rule: int, kind: Kind) -> Lane:
        """The lane for a position among the rules, or -1 for no rule."""
        if (rule, kind) not in self._lane_by_treatment:
            lane = Lane(len(self.lanes), self._settings, self._settings.rules[rule] if rule >= 0 else Rule(), kind)
            self._lane_by_treatment[rule, kind] = lane
            self.lanes.append(lane)
        return self._lane_by_treatment[rule, kind]

    def of_device(self, device: str) -> list[int]:
        return self._by_device.get(device, [])

    def find(self, source: Source, create: bool) -> int:
        topic, number = self.look_up(source)
        if number < 0:
            return self._create(source, topic) if create else -1
        lane, row = self.locate(number)
        return self._restart(number, source) if lane.watches["reset"][row] else number

    def look_up(self, source: Source) -> tuple[str, int]:
        """The output topic that this source has or would like, and its series' number or -1."""
        identity = _identity(source)
        topic = self._renamed.get(identity) or output_topic(self._settings.output.prefix, source)
        if (number := self.numbers.get(topic, -1)) >= 0:
            lane, row = self.locate(number)
            if _identity(lane.sources[row]) != identity:
                return topic, -1
        return topic, number

    def add(self, source: Source, topic: str, renamed: bool) -> int:
        """Give a series a row of zeros."""
        rules = self._settings.rules
        lane = self.lane(first_rule(rules, source.topic, source.field) if rules else -1, source.kind)
        number = self.numbers[topic] = lane.number << ROW_BITS | lane.add(source, topic)
        if renamed:
            self._renamed[_identity(source)] = topic
        if source.device:
            self._by_device.setdefault(source.device, []).append(number)
        return number

    def remove(self, number: int) -> None:
        if self.before_change:
            self.before_change(np.array([number]))
        lane, row = self.locate(number)
        source = lane.sources[row]
        self.removed.append(source)
        del self.numbers[lane.topics[row]]
        self._renamed.pop(_identity(source), None)
        if source.device:
            if others := [other for other in self._by_device[source.device] if other != number]:
                self._by_device[source.device] = others
            else:
                del self._by_device[source.device]
        lane.remove(row)

    def is_renamed(self, source: Source) -> bool:
        return bool(self._renamed) and _identity(source) in self._renamed

    def _create(self, source: Source, wanted: str) -> int:
        limits, refuse = self._settings.limits, self._notices.refuse
        if len(self) >= limits.series:
            refuse("series_limit", source.topic, f"there are already limits.series = {limits.series}", source.field)
            return -1
        if len(wanted.encode()) > 2 * limits.topic_bytes or wanted.count("/") >= limits.topic_levels + _OWN_LEVELS:
            why = "its output topic would be far past limits.topic_bytes or limits.topic_levels"
            refuse("output_topic", source.topic, why, source.field)
            return -1
        topic, attempt = wanted, 1
        while topic in self.numbers:
            attempt += 1
            topic = f"{wanted}~{attempt}"
        if attempt > 1:
            refuse("topic_taken", source.topic, f"another series has {wanted!r}, so this gets {topic!r}", source.field)
        self.born += 1
        return self._start(source, topic, attempt > 1, serial=self.born, settle_at=np.inf, expire_at=np.inf)

    def _restart(self, number: int, source: Source) -> int:
        """A changed rule may read a series differently, so it moves to the lane that now suits it."""
        lane, row = self.locate(number)
        kept = {name: lane.watches[name][row] for name in ("serial", "seq", "presence", "settle_at", "expire_at")}
        topic, renamed = lane.topics[row], self.is_renamed(source)
        self.remove(number)
        return self._start(source, topic, renamed, **kept)

    def _start(self, source: Source, topic: str, renamed: bool, **watch: float) -> int:
        number = self.add(source, topic, renamed)
        lane, row = self.locate(number)
        for name, value in (*watch.items(), ("repeat_window", source.repeat_window)):
            lane.watches[name][row] = value
        lane.marks[row] = CHANGED
        return number
