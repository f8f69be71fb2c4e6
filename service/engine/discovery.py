"""Home Assistant's MQTT discovery: which series appear there, and when they are announced."""

import logging
from collections.abc import Iterable
from itertools import islice, takewhile
from typing import Any

import msgspec

from ..messages import Batch, Publications
from ..notices import Notices, printable
from ..payloads import Reader, Source
from .directory import Directory
from .naming import availability_topic, config_topic
from .records import Presence
from .sensors import Candidate, NoSensor, sensor_config

log = logging.getLogger("planish")

_MOST_AT_ONCE = 500
_MOST_LOGGED = 500
_MOST_COPIES = 8  # of one quantity are compared; any others lose
_WAIT = 0.5  # seconds for a source's description to follow its reading: an entity's first name becomes its lasting id


def _presence(candidate: Candidate) -> Presence:
    """A retained reading proves nothing, but where the source tells whether it is there, the entity can go by that."""
    presence, setup = Presence(candidate.group.statuses["presence"][candidate.row]), candidate.original.setup
    return Presence.ONLINE if not presence and setup and setup.watches else presence


class Discovery:
    def __init__(self, prefix: str, directory: Directory, reader: Reader, notices: Notices, status_topic: str) -> None:
        self._prefix, self._directory, self._reader = prefix, directory, reader
        self._inspector, self._notices, self._status_topic = reader.inspector, notices, status_topic
        self._news: dict[str, None] = {}  # output topics to announce, in order
        self._waiting: dict[str, float] = {}  # the same once a tick has seen them, with the time when they are due
        self._quantities: dict[str, str] = {}  # by output topic
        self._copies: dict[str, list[str]] = {}  # the output topics of each quantity
        self._soonest = 0.0
        self.dots_as_slashes = False  # as the broker delivers them
        self._logged: set[tuple[str, str]] = set()

    @property
    def has_news(self) -> bool:
        return bool(self._news or self._waiting)

    def note(self, outputs: Iterable[str]) -> None:
        self._news |= dict.fromkeys(outputs)

    def notice(self, batch: Batch) -> None:
        """Watch for Home Assistant starting."""
        birth = f"{self._prefix}/status"
        if birth in batch.topics and (birth, b"online") in zip(batch.topics, batch.payloads, strict=True):
            self.note(self._directory.numbers)

    def resume(self, soonest: float) -> None:
        """The broker may have lost its retained messages. If not, the sources' descriptions are on their way."""
        self._waiting, self._soonest = {}, soonest
        self.note(self._directory.numbers)

    def forget(self, output: str, source: Source) -> None:
        self._notices.withdraw("no_entity", source.topic, source.field)
        self._drop_copy(output)

    def _drop_copy(self, output: str) -> None:
        """Another copy may now take its place."""
        if (quantity := self._quantities.pop(output, None)) is not None:
            self._copies[quantity].remove(output)
            self.note(self._copies[quantity][:_MOST_COPIES] or self._copies.pop(quantity))

    def announce(self, now: float) -> list[Publications]:
        """The next few configurations, each with its series' availability. An empty one removes an entity."""
        if self._news:
            self._queue(max(now + _WAIT, self._soonest))
        if self._news:  # a better copy may be among the rest
            return []
        messages = {}
        for output in list(takewhile(lambda one: self._waiting[one] <= now, islice(self._waiting, _MOST_AT_ONCE))):
            del self._waiting[output]
            if output in self._directory.numbers:
                candidate = self._candidate(output)
                messages[config_topic(self._prefix, output)] = self._config(output, candidate)
                if presence := _presence(candidate):
                    messages[availability_topic(output)] = presence.name.lower().encode()
        return [Publications(list(messages), list(messages.values()), qos=1, retain=True)] if messages else []

    def _queue(self, due: float) -> None:
        for output in list(islice(self._news, 4 * _MOST_AT_ONCE)):
            del self._news[output]
            if (number := self._directory.numbers.get(output)) is None:
                continue
            quantity = self._inspector.quantity(self._directory.source(number))
            if self._quantities.get(output) != quantity:
                self._drop_copy(output)
                self._quantities[output] = quantity
                self._copies.setdefault(quantity, []).append(output)
            for copy in (output, *self._copies[quantity][:_MOST_COPIES]):
                self._waiting.setdefault(copy, due)

    def _candidate(self, output: str) -> Candidate:
        group, row = self._directory.locate(self._directory.numbers[output])
        return Candidate(group, row, self._inspector.original(group.sources[row]))

    def _config(self, output: str, candidate: Candidate) -> bytes:
        source, payload = candidate.source, b""
        is_named = candidate.group.rule.name or self._inspector.is_named(source)
        if why := not is_named and self._why_clutter(output, candidate):
            self._log(output, f"{why}. Name it in a rule to have one")
        else:
            try:
                config = sensor_config(candidate, self._reader, self._status_topic)
            except NoSensor as fault:
                is_news, why = self._log(output, str(fault)), f"no entity in Home Assistant: {fault}"
                self._notices.refuse("no_entity", source.topic, why, source.field, int(is_news), is_logged=not is_news)
                return payload
            payload = msgspec.json.encode(_without_dots(config) if self.dots_as_slashes else config)
        self._notices.withdraw("no_entity", source.topic, source.field)
        return payload

    def _why_clutter(self, output: str, candidate: Candidate) -> str:
        copies = self._copies.get(quantity := self._quantities.get(output, ""), [])[:_MOST_COPIES]
        best = min(copies, key=self._rank) if len(copies) > 1 else output
        best = "a series in another partition" if quantity in self._directory.elsewhere else best
        return self._why_minor(candidate) or ("" if best == output else f"it is a second copy of {best}")

    def _why_minor(self, candidate: Candidate) -> str:
        sensor = candidate.original.sensor
        if candidate.original.removed:
            return "its source's entity has been removed"
        if sensor and sensor.disabled:
            return "its source's entity is disabled by default"
        if topic := self._inspector.streamed_from(candidate.source):
            return f"it is a second copy of what comes on {topic}"
        is_diagnostic = sensor.shown.diagnostic if sensor else self._inspector.is_diagnostic(candidate.source)
        return "it is a diagnostic" if is_diagnostic else ""

    def _rank(self, output: str) -> tuple[bool, bool, bool, int, str]:
        """Home Assistant converts °F by itself. Among equals, the plainest topic is the device's regular report."""
        candidate = self._candidate(output)
        is_minor, is_fahrenheit = bool(self._why_minor(candidate)), candidate.source.unit == "°F"
        return is_minor, not candidate.original.sensor, is_fahrenheit, len(output), output

    def _log(self, output: str, why: str) -> bool:
        """Once. Returns whether it is news."""
        if (output, why) in self._logged:
            return False
        if len(self._logged) < _MOST_LOGGED:
            self._logged.add((output, why))
            log.info("no entity in Home Assistant for %s: %s", printable(output), printable(why))
        return True


def _without_dots(config: dict[str, Any]) -> dict[str, Any]:
    spelt = {key: text.replace(".", "/") for key, text in config.items() if key.endswith("topic")}
    watches = {"availability": list(map(_without_dots, config["availability"]))} if "availability" in config else {}
    return config | spelt | watches
