"""Finds the series that would no longer be read, so that the engine evicts them."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from ..payloads import Reader, Source
from ..payloads.topics import has_wildcard
from .directory import Directory

_MOST_AT_ONCE = 2000  # series, so that a tick is never long
_PATIENCE = 2.0  # seconds for a description to come back: some sources delete theirs in order to renew it


def _may_go_on(old: Source, new: Source) -> bool:
    """A rule may name just the fields by which planish told the devices apart unasked, and changes only JSON's keys."""
    is_the_formats = bool(new.key) and not new.key_fields
    return is_the_formats or (len(old.key) == len(new.key) and old.key_fields in ((), new.key_fields))


class Withdrawal:
    def __init__(self, directory: Directory, reader: Reader) -> None:
        self.paused = False
        self._directory, self._reader = directory, reader
        self._redescribed: set[str] = set()  # topics and filters
        self._doubted: dict[str, bool] = {}  # output topics, and whether their source was described anew
        self._gone: dict[str, float] = {}  # output topics, and since when nothing has described their source
        self._rekeyed: dict[tuple[str, tuple[str, ...]], list[Source]] = {}  # by topic and path
        self._replaced: set[str] = set()  # output topics

    @property
    def is_pending(self) -> bool:
        """Some series have yet to be looked at."""
        return bool(self._doubted or self._redescribed) and not self.paused

    @property
    def is_waiting(self) -> bool:
        """Some series will go unless their source is described again."""
        return bool(self._gone)

    def doubt_all(self, has_keys: bool) -> None:
        """The settings may have changed. `has_keys` tells whether some rule now gives a key."""
        self._doubted, self._rekeyed = dict.fromkeys(self._directory.numbers, False) | self._doubted, {}
        sources = [self._directory.source(number) for number in self._directory.numbers.values()]
        for source in sources:
            if (has_keys or source.rule_key is not None) and self._reader.inspector.is_rekeyed(source):
                self._rekeyed.setdefault((source.topic, source.path), []).append(source)
        self.note_successors(sources)

    def note_successors(self, sources: Iterable[Source]) -> bool:
        """A field that has been read under a new key replaces the series that the old key gave it.

        Not before, since a rule's key leaves the series as they are on a topic whose messages lack it.
        Returns whether a review has some to withdraw.
        """
        for new in sources if self._rekeyed else ():
            if (new.topic, new.path) in self._rekeyed and not self._reader.inspector.is_rekeyed(new):
                for old in self._rekeyed.pop((new.topic, new.path)):
                    if not _may_go_on(old, new) and (number := self._directory.look_up(old)) >= 0:
                        group, row = self._directory.locate(number)
                        self._replaced.add(group.topics[row])
                        self._doubted.setdefault(group.topics[row], False)
        return bool(self._replaced)

    def notice(self) -> bool:
        """Whether some source has been described anew since the last review."""
        self._redescribed |= self._reader.redescribed()
        return bool(self._redescribed)

    def review(self, now: float) -> list[str]:
        """Make the next few unwanted series overdue. Returns the others among them that were described anew."""
        if self.paused:
            return []
        if self._redescribed:
            self._doubted |= dict.fromkeys(self._on_redescribed_topics(), True)
        self._doubted |= {output: True for output, since in self._gone.items() if now >= since + _PATIENCE}
        kept = []
        for output in list(islice(self._doubted, _MOST_AT_ONCE)):
            is_redescribed, since = self._doubted.pop(output), self._gone.pop(output, now)
            if (number := self._directory.numbers.get(output)) is None:
                continue
            group, row = self._directory.locate(number)
            source, inspector = group.sources[row], self._reader.inspector
            is_gone = is_redescribed and inspector.original(source).is_gone
            is_replaced = output in self._replaced and inspector.is_rekeyed(source)  # and has not been read since
            self._replaced.discard(output)
            if is_replaced or not inspector.is_read(source) or (is_gone and now >= since + _PATIENCE):
                group.statuses["heard"][row], group.statuses["settle_at"][row] = -np.inf, np.inf
            elif is_gone:
                self._gone[output] = since
            elif is_redescribed:
                kept.append(output)
        return kept

    def _on_redescribed_topics(self) -> Iterable[str]:
        """A filter is taken to cover every topic with its last level, which is quick and at worst a look too many."""
        topics, self._redescribed = self._redescribed, set()
        endings = {one.rpartition("/")[2] for one in topics if has_wildcard(one)}
        for group in self._directory.groups:
            for source, output in zip(group.sources, group.topics, strict=True):
                parent, _, last = source.topic.rpartition("/")
                if source.topic in topics or last in endings or f"{parent}/" in topics:
                    yield output
