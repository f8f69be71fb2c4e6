"""Deals messages out among the partitions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate, groupby
from math import isnan
from operator import itemgetter
from typing import Any

import msgspec

from ..engine import Engine
from ..engine.naming import config_topic
from ..engine.settings import OWN_PREFIX
from ..messages import Batch
from ..notices import Notices
from ..payloads import Source
from ..payloads.declarations import convention
from ..payloads.formats import sparkplug
from ..payloads.outlines import outlines
from ..payloads.samples import Refusal
from ..payloads.selection import Selector
from .entries import EVERY, Parts
from .layout import Layout
from .names import Names
from .redaction import Redactor
from .sparkplug_redaction import SparkplugRedactor

_NONE = -2  # in place of a partition's number
_MOST_UNREAD = 100_000  # topics
_MOST_USUAL = 8  # outlines of a topic
_SAMPLED = 64  # of outlines that keep changing, as they do with text, one in so many is read for its names
_SHORT = 32  # bytes
_ANY = range(-(1 << 63), 1 << 63)  # every outline


class _Topic(msgspec.Struct, gc=False):
    home: int
    selector: Selector | None  # None if its messages must stay whole
    is_watched: bool  # its series could want a name that another partition's do
    first: bytes  # its first payload, if that was short enough to be a lone reading
    sender: sparkplug.Address | None
    usual: Collection[int] = ()  # the outlines that need no closer look
    claimed: tuple[int, ...] = ()  # those whose series' names have been claimed
    looks: int = 0  # how many new outlines it has had


class Router:
    """`engine` has no series. It shows how the partitions' engines will read a message."""

    def __init__(self, layout: Layout, engine: Engine, names: Names, hidden: sparkplug.Nodes, notices: Notices) -> None:
        settings, self._routes = engine.settings, engine.directory.routes
        self._layout, self._engine, self._notices, self._scope = layout, engine, notices, engine.reader.scope
        self._names, self._redactor = names, Redactor(self._scope)
        self._sparkplug = SparkplugRedactor(settings.limits, hidden)
        own_configs = config_topic(settings.home_assistant.prefix, "").partition("__")[0] + "_"
        self._own = f"{OWN_PREFIX}/", f"{settings.output.prefix}/", own_configs
        self._has_templates = any(route.template.text for route in self._routes.all)
        self._most = layout.partitions * settings.limits.series
        self._topics: dict[str, _Topic] = {}
        self._unread: dict[str, int] = {}  # the homes of topics whose payloads no partition would read
        names.asked.clear()

    def homes(self, batch: Batch) -> list[int]:
        """Each message's partition, or EVERY, or none. Takes secrets, and what nobody reads, out of the batch."""
        batch.properties = {at: one for at, one in batch.properties.items() if self._routes.mirror_of(batch.topics[at])}
        known = zip(map(self._topics.get, batch.topics), outlines(batch.payloads), strict=True)
        return [
            one.home if one and outline in one.usual else self._look_at(batch, at, outline)
            for at, (one, outline) in enumerate(known)
        ]

    def _look_at(self, batch: Batch, at: int, outline: int) -> int:
        topic, payload = batch.topics[at], batch.payloads[at]
        is_shared = self._scope.concerns_others(topic, payload)
        if topic.startswith(self._own):
            return EVERY if is_shared and topic.endswith("/prefix") else _NONE
        if is_shared and self._scope.has_new_filters():
            self._topics.clear()
        known = None if topic in self._unread else self._topics.get(topic) or self._meet(topic, payload)
        if not known:
            batch.payloads[at] = payload if is_shared else b""  # it may be a password
            return EVERY if is_shared else self._unread.get(topic, _NONE)
        try:
            if known.sender:
                batch.payloads[at] = self._sparkplug.redacted(known.sender, payload, known.selector)
            elif known.selector:
                batch.payloads[at] = self._redactor.redacted(topic, payload, outline, known.selector)
            if known.is_watched:
                kept = batch.payloads[at]
                self._claim(topic, known, kept, outline if kept is payload else outlines([kept])[0], batch.arrivals[at])
            if self._is_usual(topic, known, outline):
                known.usual = (outline, *known.usual)[:_MOST_USUAL]
        except Refusal as refusal:  # so it cannot be told what the message holds
            self._notices.refuse(refusal.reason, topic, refusal.why)
            return _NONE
        except Exception as error:  # the broker would deliver it again, and the crash with it, to every receiver
            self._notices.refuse("reader_fault", topic, f"a fault in planish, please report it: {error!r}")
        return EVERY if is_shared else known.home

    def _meet(self, topic: str, payload: bytes) -> _Topic | None:
        layout, home, sender = self._layout, self._layout.partition_of(topic), sparkplug.address(topic)
        try:
            selector = self._scope.selector(sender.topic if sender else topic)
        except Refusal as refusal:
            self._notices.refuse(refusal.reason, topic, refusal.why)
            return None
        stays_whole = bool((sender and sender.verb == "DEATH") or self._routes.mirror_of(topic) or convention(topic))
        if selector.why and not stays_whole:
            if len(self._unread) > _MOST_UNREAD:
                self._unread.clear()
            self._unread[topic] = home
            return None
        if max(len(self._topics), len(self._names.asked)) > self._most:
            self._topics.clear()
            self._names.asked.clear()
        device = layout.device_of(topic)
        # The field b of the topic a wants the output topic that the topic a/b does, which may be another device.
        is_watched = not sender and (
            self._has_templates
            or layout.device_of(f"{topic}/+") != device
            or any(map(self._topics.__contains__, accumulate(device.split("/")[:-1], "{}/{}".format)))
            or self._has_copies(topic)
        )
        first = payload if len(payload) <= _SHORT else b""
        known = self._topics[topic] = _Topic(home, None if stays_whole else selector, is_watched, first, sender)
        if stays_whole and not (is_watched or sender or self._scope.may_concern_others(topic)):
            known.usual = _ANY
        return known

    def _is_usual(self, topic: str, known: _Topic, outline: int) -> bool:
        """Whether later messages with this outline can go straight to their partition."""
        if known.sender or known.usual is _ANY or (known.is_watched and outline not in known.claimed):
            return False
        is_harmless = not known.selector or self._redactor.is_harmless(outline, known.selector)
        return is_harmless and not self._scope.may_concern_others(topic)

    def _has_copies(self, topic: str) -> bool:
        """Its profile says so, or Home Assistant reads it through a filter, as it does a sensor behind gateways."""
        if not self._engine.settings.home_assistant.discovery:
            return False
        return self._scope.filter_for(topic) != topic or bool(self._scope.selector(topic).profile.copies)

    def _claim(self, topic: str, known: _Topic, payload: bytes, outline: int, arrival: float) -> None:
        if outline in known.claimed:
            return
        known.looks += 1
        if known.looks > _SAMPLED and known.looks % _SAMPLED:
            return
        reader, directory, names = self._engine.reader, self._engine.directory, self._names
        sources, is_complete = self._sources(topic, payload, arrival)
        if is_complete:
            known.claimed = (outline, *known.claimed)[:_MOST_USUAL]
        for output in self._outputs(topic, sources):
            # A topic that is spelled like it may have come first, when there was no cause to watch.
            spelled = output.removeprefix(f"{directory.prefix}/")
            for other in (spelled, spelled.rpartition("/")[0]):
                if (earlier := self._topics.get(other)) and not earlier.is_watched:
                    earlier.is_watched, earlier.usual = True, ()
                    for taken in self._outputs(other, self._sources(other, earlier.first, arrival)[0]):
                        names.claim_output(taken, earlier.home, other)
            names.claim_output(output, known.home, topic)
        for source in sources if self._has_copies(topic) else ():
            names.claim(reader.inspector.quantity(source), known.home, topic)

    def _sources(self, topic: str, payload: bytes, arrival: float) -> tuple[list[Source], bool]:
        """Of the series that a message would start. False if some value is missing, and may yet start another."""
        readings = self._engine.reader.explain(topic, payload, arrival).readings
        sources = [reading.source for reading in readings if not isnan(reading.value)]
        return sources, len(sources) == len(readings)

    def _outputs(self, topic: str, sources: list[Source]) -> list[str]:
        outputs = [self._engine.directory.group_for(source).template.topic_of(source) for source in sources]
        if mirror := self._routes.mirror_of(topic):
            outputs.append(mirror.template.filled(topic))
        return outputs


def split(batch: Batch, homes: list[int], counts: list[int]) -> Iterator[Parts]:
    """In order, with the messages for every partition apart. Adds to each partition's count."""
    everything = range(len(homes))
    for _, run in groupby(everything, lambda at: homes[at] == EVERY) if EVERY in homes else [(False, everything)]:
        places = defaultdict[int, list[int]](list)
        for at in run:
            places[homes[at]].append(at)
        places.pop(_NONE, None)
        for home, own in places.items():
            counts[max(home, 0)] += len(own)
        yield {home: msgspec.Raw(msgspec.msgpack.encode(_chosen(batch, own))) for home, own in places.items()}


def _chosen(batch: Batch, places: list[int]) -> Sequence[object]:
    """The columns of a batch of these messages."""
    pick: Callable[[Any], object] = (
        itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))
    )
    columns = map(pick, (batch.topics, batch.payloads, batch.arrivals, batch.qos, batch.retained))
    properties = batch.properties and {
        new: batch.properties[old] for new, old in enumerate(places) if old in batch.properties
    }
    return *columns, properties
