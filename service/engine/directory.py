"""The series table: which series exist, and in which group and row each one lives."""

from collections.abc import Callable, Collection, Iterator, Set

import numpy as np
from msgspec.structs import replace

from ..jit import Ints
from ..notices import Notices
from ..payloads import first_rule
from ..payloads.behaviour import Verdict, prior_of
from ..payloads.readings import FULL_TURN, Kind, Source
from .archive import Archive
from .facts import Added
from .footprint import Footprint
from .group import Group
from .records import CHANGED, ROW_BITS, ROW_MASK, Trust
from .routes import Route, Routes
from .saving import load, save, shorten_rings
from .settings import EngineSettings, Rule
from .templates import Template

Identity = tuple[str, tuple[str, ...], tuple[str, ...]]

_ROOM = 0.01  # of the series limit is made at a time, since the search takes long
_OWN_LEVELS = 8  # what a series' topics may add to the input's depth
SUFFIXES = ("", *(f"~{number}" for number in range(2, 10)))  # for series that would share an output topic


def _identity(source: Source) -> Identity:
    return source.topic, source.key, source.path


def _wills(source: Source) -> set[str]:
    return {source.device, source.gateway, *source.watched} - {""}


class Directory:
    def __init__(self, settings: EngineSettings, notices: Notices) -> None:
        self.prefix = settings.output.prefix
        self.routes = Routes(settings)
        self.groups: list[Group] = []
        self.archive = Archive(settings)
        self.numbers: dict[str, int] = {}  # by output topic
        self.elsewhere: Set[str] = frozenset()  # output topics and quantities that another partition of a cluster has
        self.born = 0
        self.skipped = 0  # numbers that a new series' seq starts after
        self.outdated: set[int] = set()  # series whose rule now reads differently, and that have not been read since
        self.moved: dict[int, tuple[str, Footprint]] = {}  # the old output topic and footprint, after other settings
        self.revisions = 0  # how often a series has been started or described anew
        self.added: list[Added] = []  # in the engine's latest call
        self.removed: list[Source] = []  # since the last snapshot began
        self.before_change: Callable[[Ints], None] | None = None  # lets a snapshot under way save series first
        self.before_revision: Callable[[], None] = lambda: None  # lets the readings in hand be taken in first
        self.evict: Callable[[Ints], None] = self.remove
        self._young: set[int] = set()  # all series with a single sample, and some that have had more since
        self._settings, self._notices = settings, notices
        self._group_by_treatment: dict[tuple[int, Kind, float, Template | None], Group] = {}
        self._by_identity: dict[Identity, int] = {}
        self._by_device: dict[str, dict[int, None]] = {}  # ordered sets

    def __len__(self) -> int:
        return len(self.numbers)

    def locate(self, number: int) -> tuple[Group, int]:
        return self.groups[number >> ROW_BITS], number & ROW_MASK

    def source(self, series: int) -> Source:
        group, row = self.locate(series)
        return group.sources[row]

    def groups_of(self, numbers: Ints) -> list[Group]:
        if len(self.groups) == 1 and len(numbers):  # the usual case, for each batch
            return self.groups
        return [self.groups[group] for group in np.flatnonzero(np.bincount(numbers >> ROW_BITS)).tolist()]

    def by_group(self, numbers: Ints) -> Iterator[tuple[Group, Ints]]:
        """The distinct rows of each group among these series."""
        for group in self.groups_of(numbers):
            yield group, np.unique(numbers[numbers >> ROW_BITS == group.number]) & ROW_MASK

    def group(self, rule: int, kind: Kind, period: float = FULL_TURN, mirror: Route | None = None) -> Group:
        """The group for a position among the rules, or -1 for no rule."""
        if (treatment := (rule, kind, period, mirror and mirror.template)) not in self._group_by_treatment:
            route = self.routes.into(self._settings.rules[rule] if rule >= 0 else Rule(), mirror)
            self.groups.append(Group(len(self.groups), self._settings, route, kind, self.archive, period))
            self._group_by_treatment[treatment] = self.groups[-1]
        return self._group_by_treatment[treatment]

    def group_for(self, source: Source) -> Group:
        rules = self._settings.rules
        rule = first_rule(rules, source.topic, source.field, source.key) if rules else -1
        mirror = self.routes.mirror_of(source.topic) if self.routes.has_mirrors else None
        return self.group(rule, source.kind, source.period, mirror)

    def of_device(self, device: str) -> list[int]:
        return list(self._by_device.get(device, ()))

    def find(self, source: Source, create: bool) -> int:
        if (number := self.look_up(source)) < 0:
            return self._create(source) if create else -1
        group, row = self.locate(number)
        saved = group.sources[row]
        is_revised = number in self.outdated or saved.declared != source.declared or saved.rule_key != source.rule_key
        if not is_revised and saved.evidence:
            return number
        if is_revised or self._must_move(number, source):
            self.before_revision()
        elif saved.unit and source.unit:  # only an older release's record is completed
            source = replace(source, unit=saved.unit)
        return self.enter(Added(int(group.statuses["serial"][row]), source, group.topics[row]))

    def make_room(self, count: int) -> None:
        """Evict series that have had a single sample, as those of a publisher with ever new topics do.

        They are drawn as if by lot. Oldest first, none of a fleet that is too large would last until its second sample.
        """
        if not self._young:
            return
        self.before_revision()
        singles: dict[int, int] = {}  # by serial, which a restart does not change
        for group, rows in self.by_group(np.fromiter(self._young, np.int64)):
            rows = rows[group.series["samples"][rows] <= 1]
            numbers = group.number << ROW_BITS | rows
            singles.update(zip(group.statuses["serial"][rows].tolist(), numbers.tolist(), strict=True))
        self._young = set(singles.values())
        if not singles:
            return
        lots = np.random.default_rng(self.born).permutation([singles[serial] for serial in sorted(singles)])
        limit = self._settings.limits.series
        chosen = lots[: max(len(self) + count - limit, int(_ROOM * limit))]
        why = f"there are limits.series = {limit}, so series such as this, with a single sample, were evicted"
        example = self.source(int(chosen[0]))
        self._notices.refuse("series_limit", example.topic, why, example.field, len(chosen))
        self.evict(chosen)

    def look_up(self, source: Source) -> int:
        """The number of a source's series, or -1."""
        return self._by_identity.get(_identity(source), -1)

    def by_serial(self) -> dict[int, int]:
        """A series' number changes with a restart, but its serial never does."""
        return {
            serial: group.number << ROW_BITS | row
            for group in self.groups
            for row, serial in enumerate(group.statuses["serial"].tolist())
        }

    def enter(self, added: Added) -> int:
        """Start a series. If it exists, make it follow what is now known of its source."""
        source, saved = added.source, None
        if (number := self.look_up(source)) >= 0:
            group, row = self.locate(number)
            if self._must_move(number, source):
                saved = save(group, np.array([row]))
                self.remove(np.array([number]))
            elif self.before_change:
                self.before_change(np.array([number]))
        if number < 0 or saved:
            number = self.add(source, added.topic)
        group, row = self.locate(number)
        group.sources[row] = source
        self.outdated.discard(number)
        if saved:
            load(group, np.array([row]), saved)
        is_judged = source.evidence == "none" and group.trust != Trust.FULL
        group.series["verdict"][row] = Verdict.UNSURE if is_judged else Verdict.MEASUREMENT  # until its next reading
        record = group.statuses[row]
        record["serial"], record["seq"] = added.serial, record["seq"] or self.skipped
        record["repeat_window"], record["on_change"] = source.repeat_window, source.on_change
        record["cached"], record["prior"] = source.cached, prior_of(source)
        group.marks[row] = CHANGED
        self.born = max(self.born, added.serial)
        self.added.append(added)
        self.revisions += 1
        return number

    def add(self, source: Source, topic: str) -> int:
        """Give a series a blank row."""
        if self.archive.shorten_rings(len(self) + 1):
            for group in self.groups:
                shorten_rings(group)
        group = self.group_for(source)
        number = group.number << ROW_BITS | group.add(source, topic)
        self.numbers[topic] = self._by_identity[_identity(source)] = number
        self._young.add(number)
        for device in _wills(source):
            self._by_device.setdefault(device, {})[number] = None
        return number

    def remove(self, numbers: Ints) -> None:
        if self.before_change:
            self.before_change(numbers)
        for group, rows in self.by_group(numbers):
            for row in rows.tolist():
                source, number = group.sources[row], self.numbers.pop(group.topics[row])
                self.removed.append(source)
                self.outdated.discard(number)
                self.moved.pop(number, None)
                self._young.discard(number)
                del self._by_identity[_identity(source)]
                for device in _wills(source):
                    del self._by_device[device][number]
                    if not self._by_device[device]:
                        del self._by_device[device]
            group.remove(rows)

    def retained_topics(self, numbers: Collection[int]) -> list[str]:
        """The retained messages that go with these series. A mirror stays while another series has a place in it."""
        topics, mirrors = [], {}
        for group, row in map(self.locate, numbers):
            topics += group.footprint.topics(group.topics[row], group.series["was_ill"][row])
            if mirror := group.footprint.mirror_topics(group.sources[row]):
                mirrors[group.sources[row].topic] = mirror
        if mirrors:
            going = set(numbers)
            staying = {topic for (topic, _, _), number in self._by_identity.items() if number not in going}
            topics += [topic for source, mirror in mirrors.items() if source not in staying for topic in mirror]
        return topics

    def stale_topics(self) -> list[str]:
        """The retained messages that the `moved` series have left behind, and that no series now keeps up."""
        left = []
        for number, (output, footprint) in self.moved.items():
            group, row = self.locate(number)
            left += footprint.topics(output, group.series["was_ill"][row]) + footprint.mirror_topics(group.sources[row])
        in_use = set(self.retained_topics(self.numbers.values()))
        return [topic for topic in dict.fromkeys(left) if topic not in in_use]

    def free_topic(self, wanted: str) -> str:
        """With a suffix if another series has it, or "" if too many do."""
        spellings = (wanted + suffix for suffix in SUFFIXES)
        return next((one for one in spellings if one not in self.numbers and one not in self.elsewhere), "")

    def _must_move(self, number: int, source: Source) -> bool:
        group, row = self.locate(number)
        return group is not self.group_for(source) or _wills(source) != _wills(group.sources[row])

    def _create(self, source: Source) -> int:
        limits, refuse = self._settings.limits, self._notices.refuse
        if len(self) >= limits.series:
            refuse("series_limit", source.topic, f"there are already limits.series = {limits.series}", source.field)
            return -1
        group = self.group_for(source)
        wanted = group.template.topic_of(source)
        if len(wanted.encode()) > 2 * limits.topic_bytes or wanted.count("/") >= limits.topic_levels + _OWN_LEVELS:
            why = "its output topic would be far past limits.topic_bytes or limits.topic_levels"
            refuse("output_topic", source.topic, why, source.field)
            return -1
        if not (topic := self.free_topic(wanted)):
            refuse("output_topic", source.topic, f"{len(SUFFIXES)} other series want {wanted!r}", source.field)
            return -1
        if topic != wanted:
            refuse("topic_taken", source.topic, f"another series has {wanted!r}, so this gets {topic!r}", source.field)
        return self.enter(Added(self.born + 1, source, topic))
