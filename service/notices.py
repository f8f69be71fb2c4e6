"""What was refused or skipped, and why: counted for the metrics, remembered for the page, logged at a limited rate."""

import logging
import time
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

log = logging.getLogger("planish")

Remedy = tuple[tuple[str, str], ...]  # the keys of a rule, beside its topic, that would have something read

_REMEMBERED = 500  # refusals
_MOST_SKIPS = 250_000  # each sighting counts one, and each field of a list that no other sighting has, two
_MOST_ON_A_TOPIC = 32  # sightings
_LONGEST_TEXT = 300
_SECONDS_BETWEEN_LINES = 10


class Fatal(Exception):
    """A fault that ends the program. Its message names the cause and needs no traceback."""


@dataclass(slots=True)
class Notice:
    reason: str
    topic: str
    field: str
    why: str
    last: float = 0.0
    count: int = 0
    remedy: Remedy | None = None


class Skip(NamedTuple):
    field: str  # "" for a bare number, or the whole message
    why: str
    remedy: Remedy | None = None


@dataclass(slots=True)
class Sighting:
    """What one kind of message on a topic leaves alone. Whoever reads another of that kind only sets `last`."""

    skips: tuple[Skip, ...]
    last: float


def skips_on(topic: str, sightings: Iterable[Sighting]) -> list[Notice]:
    """A notice for each field, with its latest reason."""
    latest = {
        skip.field: Notice("skipped", topic, skip.field, skip.why, sighting.last, 1, skip.remedy)
        for sighting in sorted(sightings, key=lambda sighting: sighting.last)
        for skip in sighting.skips
    }
    return [latest[field] for field in sorted(latest)]


class Notices:
    def __init__(self) -> None:
        self.refused: Counter[str] = Counter()
        self._recent: dict[tuple[str, str, str], Notice] = {}
        self._logged: dict[str, float] = {}
        self.sightings: dict[str, tuple[Sighting, ...]] = {}  # by topic
        self._shared: dict[tuple[Skip, ...], tuple[Skip, ...]] = {}
        self._weight = 0

    def refuse(
        self, reason: str, topic: str, why: str, field: str = "", count: int = 1, is_logged: bool = False
    ) -> None:
        """Something is wrong, or may be lost. `reason` becomes a metric label, so it is one of a few fixed words."""
        self.refused[reason] += count
        notice = self._remember(reason, topic, field, why, count)
        if not is_logged and abs(notice.last - self._logged.get(reason, 0)) >= _SECONDS_BETWEEN_LINES:
            self._logged[reason] = notice.last
            where = "".join(f" {text!r}" for text in (notice.topic, notice.field) if text)
            log.warning("%s%s: %s (%d so far)", reason, where, printable(notice.why), self.refused[reason])

    def survive_bug(self, error: Exception, messages: int) -> None:
        """The same input would come again after a restart, so a crash here would stop every later start too."""
        if not self.refused["bug"]:
            log.error("the engine failed", exc_info=error)
        self.refuse("bug", "", f"a batch was cut short by {error!r}", count=messages)

    def skip(self, topic: str, why: str, field: str = "") -> None:
        """Something other than a reading is left undone on purpose."""
        self._remember("skipped", topic, field, why, 1)

    def withdraw(self, reason: str, topic: str = "", field: str = "") -> None:
        """A notice has stopped being true."""
        self._recent.pop((reason, topic[:_LONGEST_TEXT], field[:_LONGEST_TEXT]), None)

    def sight(self, topic: str, skips: tuple[Skip, ...], now: float) -> tuple[Sighting, bool]:
        """A message held fields that are left alone, such as counters. Also says whether its kind is new."""
        for sighting in self.sightings.get(topic, ()):
            if sighting.skips == skips:
                sighting.last = max(sighting.last, now)
                return sighting, False
        if self._weight > _MOST_SKIPS:
            self._keep_newest_sightings()
        self._add(topic, sighting := Sighting(skips, now))
        return sighting, True

    def unsight(self, topic: str, fields: Collection[str]) -> bool:
        """These fields are read after all. True if that is news."""
        if not any(skip.field in fields for sighting in self.sightings[topic] for skip in sighting.skips):
            return False
        for sighting in self.sightings[topic]:
            sighting.skips = tuple(skip for skip in sighting.skips if skip.field not in fields)
        self.sightings[topic] = tuple(sighting for sighting in self.sightings[topic] if sighting.skips)
        if not self.sightings[topic]:
            del self.sightings[topic]
        return True

    def reported(self) -> list[Notice]:
        """All but the sightings, newest first."""
        return list(reversed(self._recent.values()))

    def recent(self) -> list[Notice]:
        """Newest first."""
        skips = (notice for topic, sightings in self.sightings.items() for notice in skips_on(topic, sightings))
        return sorted([*self.reported(), *skips], key=lambda notice: -notice.last)

    def _add(self, topic: str, sighting: Sighting) -> None:
        self._weight += 1 if sighting.skips in self._shared else 1 + 2 * len(sighting.skips)
        sighting.skips = self._shared.setdefault(sighting.skips, sighting.skips)
        others = sorted(self.sightings.get(topic, ()), key=lambda other: other.last)
        self.sightings[topic] = (*others[1 - _MOST_ON_A_TOPIC :], sighting)

    def _keep_newest_sightings(self) -> None:
        every = [(topic, sighting) for topic, sightings in self.sightings.items() for sighting in sightings]
        self.sightings, self._shared, self._weight = {}, {}, 0
        for topic, sighting in sorted(every, key=lambda pair: -pair[1].last):
            if 2 * self._weight < _MOST_SKIPS:
                self._add(topic, sighting)

    def _remember(self, reason: str, topic: str, field: str, why: str, count: int) -> Notice:
        key = reason, topic[:_LONGEST_TEXT], field[:_LONGEST_TEXT]
        notice = self._recent.pop(key, Notice(*key, why))
        self._recent[key] = notice
        notice.why, notice.last = why[:_LONGEST_TEXT], time.time()
        notice.count += count
        if len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return notice


def printable(text: str) -> str:
    """Text that cannot start a new log line or steer a terminal."""
    return text if text.isprintable() else repr(text)[1:-1]
