"""Turns batches of messages into readings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from ..messages import Batch
from ..notices import Notices
from .readings import Description, Directory, Explanation, Reading, Readings, Source
from .rules import Limits, ReadRule, first_rule


def _numbers(node: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], float]]:
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _numbers(child, (*path, name))
    elif isinstance(node, int | float) and not isinstance(node, bool):
        yield path, float(node)


class Reader:
    def __init__(
        self,
        directory: Directory,
        notices: Notices,
        rules: Sequence[ReadRule],
        limits: Limits,
        own_prefixes: Sequence[str],
        profile_folders: Sequence[Path] = (),
    ) -> None:
        """A field that no rule covers is left alone."""
        self._directory, self._rules, self._limits = directory, rules, limits
        self._own = tuple(f"{prefix}/" for prefix in own_prefixes)
        self.revision = 0  # rises whenever `remember` would give something new

    def read(self, batch: Batch) -> Readings:
        rows = [
            (position, series, value, time or np.nan, time is not None)
            for position, message in enumerate(zip(batch.topics, batch.payloads, batch.arrivals, strict=True))
            for source, value, time in self.explain(*message).readings
            if (series := self._directory.find(source, True)) >= 0
        ]
        table = np.array(rows, "i8,i8,f8,f8,?")
        return Readings(*(table[f"f{column}"].copy() for column in range(5)))

    def explain(self, topic: str, payload: bytes, arrival: float) -> Explanation:
        if topic.startswith(self._own) or len(payload) > self._limits.payload_bytes:
            return Explanation([], [("", "planish's own output, or too large")], "")
        try:
            numbers = dict(_numbers(msgspec.json.decode(payload), ()))
        except (ValueError, RecursionError, OverflowError):
            return Explanation([], [("", "not JSON")], "")
        time = numbers.pop(("ts",), None)
        readings = [Reading(Source(topic, (), path), value, time) for path, value in numbers.items()]
        return Explanation([one for one in readings if first_rule(self._rules, topic, one.source.field) >= 0], [], "")

    def forget(self, topic: str) -> None:
        """Some series of this topic are gone, and their numbers may be used again."""

    def remember(self) -> bytes:
        return b""

    def recall(self, remembered: bytes) -> None:
        """Undo `remember`."""

    def describe(self, source: Source) -> Description:
        return Description(source.unit)

    def redescribed(self) -> set[str]:
        """The topics for which `describe` has changed since the last call."""
        return set()
