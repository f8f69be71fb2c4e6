"""Messages and the time in, publications out."""

import math
from collections.abc import Callable, Iterable
from time import perf_counter

import numpy as np

from ..jit import Ints, Records
from ..messages import Batch, Publications
from ..notices import Notices
from ..payloads import Reader
from ..payloads.readings import Kind
from .directory import Directory
from .discovery import Discovery
from .intake import room_for, take_in
from .lane import Lane
from .naming import availability_topic
from .records import CHANGED, ROW_BITS, Presence, Tally
from .settings import OWN_PREFIX, EngineSettings
from .silence import find_due, time_held_readings
from .snapshot import Header, Snapshot, restore

_TICK = 0.25  # seconds; timers that run out closer together than this are handled together
_GRACE = 2.0  # seconds after connecting, for the backlog to arrive
_MOST_PER_TICK = 2000  # series in one lane, so that a tick is never long
_DAY = 86400.0
_CROWDED = 0.9  # of the series limit; from here on a day of idleness is enough for eviction
_AVAILABILITY = {Presence.ONLINE.value: b"online", Presence.OFFLINE.value: b"offline"}


class Engine:
    """The same calls in the same order always give the same outputs, however the messages are cut into batches.

    Timers run on listening time, which is epoch time less `deaf`, the seconds spent away from the broker.
    """

    def __init__(self, settings: EngineSettings, notices: Notices, status_topic: str) -> None:
        self.settings = settings
        self.directory = Directory(settings, notices)
        own = settings.output.prefix, OWN_PREFIX
        self.reader = Reader(self.directory, notices, settings.all_rules, settings.limits, own, settings.profiles)
        self.tally = np.zeros(len(Tally), np.int64)
        self.stage_seconds = 0.0  # for the metrics alone
        self.next_timer = math.inf
        self.deaf = 0.0
        self._now = 0.0
        self._discovery = None
        if settings.home_assistant.discovery:
            self._discovery = Discovery(settings.home_assistant.prefix, self.directory, self.reader, status_topic)

    def __len__(self) -> int:
        return len(self.directory)

    def warm_up(self) -> None:
        """Compile, or load from the cache, everything that readings can need under these settings."""
        kinds: set[Kind] = {
            "measurement",
            "angle",
            "counter",
            *(rule.kind for rule in self.settings.rules if rule.kind),
        }
        for rule in range(-1, len(self.settings.rules)):
            for kind in kinds:
                Directory(self.settings, Notices()).lane(rule, kind).pipeline.warm_up()
        scratch = Engine(EngineSettings(pipeline=self.settings.pipeline), Notices(), "")
        scratch.process(Batch(["temperature"], [b"1"], [1.0], [0], [False]))
        scratch.tick(_DAY)

    def process(self, batch: Batch, publish: bool = True) -> list[Publications]:
        """Take in messages. With `publish=False` the state moves on just the same, but nothing is returned."""
        if not batch.topics:
            return []
        self._now = batch.arrivals[-1]
        readings = self.reader.read(batch)
        published = self._take_in(batch, readings, publish) if len(readings) else []
        if self._discovery:
            self._discovery.notice(batch)
            if self._discovery.has_news:
                self._wake_at(self._now + _TICK)
        return published

    def tick(self, now: float) -> list[Publications]:
        """Settle, expire and evict the series whose time has come."""
        self._now, self.next_timer = now, math.inf
        published, idle = [], self._longest_idle()
        for lane in self.directory.lanes:
            rows, earliest = find_due(lane.watches, now - self.deaf, idle)
            self._wake_at(now if len(rows) > _MOST_PER_TICK else max(earliest + self.deaf, now + _TICK))
            if len(rows):
                oldest_first = np.argsort(lane.watches["serial"][rows])
                published += self._time_out(lane, rows[oldest_first[:_MOST_PER_TICK]], now - self.deaf, idle)
        if self._discovery and self._discovery.has_news:
            published += self._discovery.announce()
            self._wake_at(now + _TICK)
        return published

    def resume(self, now: float) -> None:
        """The broker is back. The time since the last call was our silence, not the sensors'."""
        if self._now:
            self.deaf += now - self._now
        self._now, self.next_timer = now, now + _GRACE
        if self._discovery:
            self._discovery.announce_again()

    @property
    def changed(self) -> int:
        """How many series a snapshot that is not full would write."""
        return sum(int(np.count_nonzero(lane.marks & CHANGED)) for lane in self.directory.lanes)

    def snapshot(self, write: Callable[[bytes], None], full: bool) -> Snapshot:
        directory = self.directory
        header = Header(self._now, self.deaf, self.reader.remember(), directory.born, [] if full else directory.removed)
        return Snapshot(directory, header, write, full)

    def restore(self, blobs: Iterable[bytes]) -> None:
        if header := restore(self.directory, blobs):
            self._now, self.deaf, self.next_timer = header.now, header.deaf, header.now
            self.reader.recall(header.reader)

    def _take_in(self, batch: Batch, readings: Records, publish: bool) -> list[Publications]:
        directory, count, published = self.directory, len(readings), []
        if directory.before_change:
            directory.before_change(readings["series"])
        lanes = directory.lanes
        if len(lanes) > 1:
            lanes = [lanes[number] for number in np.flatnonzero(np.bincount(readings["series"] >> ROW_BITS)).tolist()]
        arrivals = np.fromiter(batch.arrivals, np.float64, len(batch.arrivals))
        messages = arrivals, np.frombuffer(bytes(batch.qos), np.uint8), np.frombuffer(bytes(batch.retained), np.uint8)
        for lane in lanes:
            samples, changes = room_for(count), np.empty((count, 2), np.int64)
            state, admitted = (lane.watches, lane.series, lane.marks), lane.pipeline.admit(readings["value"].copy())
            taken, changed, earliest = take_in(
                lane.number,
                lane.policy,
                state,
                readings,
                admitted,
                messages,
                self.deaf,
                samples,
                changes,
                self.tally,
            )
            self._wake_at(earliest + self.deaf)
            started = perf_counter()
            results = lane.pipeline.feed(*(column[:taken] for column in samples))
            self.stage_seconds += perf_counter() - started
            if not lane.pipeline.delay:
                due = time_held_readings(lane.number, lane.policy, lane.watches, lane.series, readings, results.outputs)
                self._wake_at(due + self.deaf)
            published += lane.publish(results, self.tally, publish)
            if changed and publish:
                published.append(self._availability(lane, changes[:changed].tolist()))
        if len(directory) >= _CROWDED * self.settings.limits.series:
            self._wake_at(self._now + 60)
        return published

    def _time_out(self, lane: Lane, rows: Ints, now: float, idle: float) -> list[Publications]:
        if self.directory.before_change:
            self.directory.before_change(lane.number << ROW_BITS | rows)
        lane.marks[rows] |= CHANGED
        watches = lane.watches[rows]
        settling, dead = rows[watches["settle_at"] <= now], rows[watches["expire_at"] <= now]
        lane.watches["settle_at"][settling] = lane.watches["expire_at"][dead] = np.inf
        lane.watches["presence"][dead] = Presence.OFFLINE
        published = lane.publish(lane.settled(settling), self.tally)
        if len(dead):
            published.append(self._availability(lane, [[row, Presence.OFFLINE] for row in dead.tolist()]))
        if len(evicted := rows[watches["heard"] + idle <= now]):
            published.append(self._evict(lane, evicted))
        self._wake_at(self._now + _TICK)  # their other timers have not been looked at
        return published

    def _evict(self, lane: Lane, rows: Ints) -> Publications:
        """Forget these series, and delete the retained messages that speak of them."""
        topics = []
        for row in rows.tolist():
            self.reader.forget(lane.sources[row].topic)
            topics.append(availability_topic(lane.topics[row]))
            if self._discovery:
                topics.append(self._discovery.config_topic(lane.topics[row]))
        self.directory.remove(lane.number << ROW_BITS | rows)
        return Publications(topics, [b""] * len(topics), qos=1, retain=True)

    def _availability(self, lane: Lane, changes: list[list[int]]) -> Publications:
        if self._discovery:
            self._discovery.waiting.update(lane.topics[row] for row, _ in changes)
        topics = [availability_topic(lane.topics[row]) for row, _ in changes]
        return Publications(topics, [_AVAILABILITY[presence] for _, presence in changes], qos=1, retain=True)

    def _longest_idle(self) -> float:
        return _DAY if len(self) >= _CROWDED * self.settings.limits.series else 90 * _DAY

    def _wake_at(self, when: float) -> None:
        self.next_timer = min(self.next_timer, when)
