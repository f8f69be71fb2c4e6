"""What was refused or skipped, and why: counted for the metrics, remembered for the page, logged at a limited rate."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

log = logging.getLogger("planish")

_REMEMBERED = 500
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


class Notices:
    def __init__(self) -> None:
        self.refused: Counter[str] = Counter()
        self._recent: dict[tuple[str, str, str], Notice] = {}
        self._logged: dict[str, float] = {}

    def refuse(self, reason: str, topic: str, why: str, field: str = "", count: int = 1) -> None:
        """Something is wrong, or may be lost. `reason` becomes a metric label, so it is one of a few fixed words."""
        self.refused[reason] += count
        notice = self._remember(reason, topic, field, why, count)
        if abs(notice.last - self._logged.get(reason, 0)) >= _SECONDS_BETWEEN_LINES:
            self._logged[reason] = notice.last
            where = "".join(f" {text!r}" for text in (notice.topic, notice.field) if text)
            log.warning("%s%s: %s (%d so far)", reason, where, printable(notice.why), self.refused[reason])

    @contextmanager
    def surviving_bugs(self, messages: int) -> Iterator[None]:
        """The same input would come again after a restart, so a crash here would stop every later start too."""
        try:
            yield
        except Exception as error:
            if not self.refused["bug"]:
                log.exception("the engine failed")
            self.refuse("bug", "", f"a batch was cut short by {error!r}", count=messages)

    def skip(self, topic: str, why: str, field: str = "") -> None:
        """Something is left alone on purpose, such as a counter or a command."""
        self._remember("skipped", topic, field, why, 1)

    def recent(self) -> list[Notice]:
        """Newest first."""
        return list(reversed(self._recent.values()))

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
