"""Finds the output or filter that makes a broker hang up, which is how some deny one."""

import time
from collections import Counter
from collections.abc import Collection

_STRIKES = 2  # hang-ups that a topic must cause alone, since the network can fail at any moment too
_FIRST_BAR, _LONGEST_BAR = 60.0, 3600.0  # seconds


class Suspects:
    """Whatever was unanswered at a hang-up is a suspect, tried in smaller groups until it is alone or cleared."""

    def __init__(self) -> None:
        self.topics: set[str] = set()
        self.barred: dict[str, str] = {}  # with the reason
        self.were_cleared = False  # all those of the last hang-up, so it had another cause
        self._strikes: Counter[str] = Counter()
        self._bars: dict[str, tuple[float, float]] = {}  # the length of each one's latest bar, and its end

    def suspect(self, topics: Collection[str]) -> None:
        self.topics.update(topics)
        self.were_cleared = False

    def clear(self, topics: Collection[str]) -> None:
        if self.topics:
            self.topics.difference_update(topics)
            self.were_cleared = not self.topics
        for topic in topics:
            del self._strikes[topic]

    def strike(self, topic: str, why: str) -> bool:
        """The broker hung up while this alone was tried. True if it is barred now."""
        self._strikes[topic] += 1
        if self._strikes[topic] >= _STRIKES:
            self.bar(topic, why)
        return topic in self.barred

    def bar(self, topic: str, why: str) -> None:
        """For twice as long as the last time."""
        length = min(2 * self._bars[topic][0], _LONGEST_BAR) if topic in self._bars else _FIRST_BAR
        self.barred[topic], self._bars[topic] = why, (length, time.monotonic() + length)
        self.topics.discard(topic)

    def lift_bars(self) -> None:
        """Those that have run out, since the broker's rules may have changed."""
        now = time.monotonic()
        for topic in [topic for topic in self.barred if self._bars[topic][1] <= now]:
            del self.barred[topic]
            self.topics.add(topic)
