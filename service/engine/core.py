"""Messages and the time in, publications out."""

import math
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from time import perf_counter

import numpy as np
from msgspec.structs import replace

from ..jit import Ints, Records
from ..messages import Batch, Publications, Timer
from ..notices import Notices
from ..payloads import Reader
from ..payloads.readings import READING, Kind
from ..pipeline.chain import Results
from .archive import Archive
from .arrays import Array
from .directory import Directory
from .discovery import Discovery
from .facts import OUTCOME, Added, Facts, Readings, impose_outcomes, note_outcomes
from .group import Group
from .intake import columns_for, take_in
from .mirror import Mirror, Reflections, reflect
from .naming import availability_topic
from .passing import pass_through
from .records import CHANGED, ROW_BITS, Presence, Tally
from .settings import OWN_PREFIX, EngineSettings, Output, Rule
from .silence import find_due, time_held_readings
from .snapshot import Header, Snapshot, restore
from .withdrawal import Withdrawal

_TICK = 0.25  # seconds; timers that run out closer together than this are handled together
_GRACE = 2.0  # seconds after connecting, for the backlog to arrive
_MOST_PER_TICK = 2000  # series in one group, so that a tick is never long
_DAY = 86400.0
_CROWDED = 0.9  # of the series limit; from here on a day of idleness is enough for eviction
_NO_SERIES: Ints = np.empty(0, np.int64)
_AVAILABILITY = {Presence.ONLINE.value: b"online", Presence.OFFLINE.value: b"offline"}


class Engine:
    """The same calls in the same order always give the same outputs, however the messages are cut into batches.

    Timers run on listening time, which is epoch time less the seconds spent away from the broker.
    """

    def __init__(self, settings: EngineSettings, notices: Notices, status_topic: str) -> None:
        self.tally = np.zeros(len(Tally), np.int64)
        self.stage_seconds = 0.0  # for the metrics alone
        self._notices, self._status_topic = notices, status_topic
        self._set_up(settings)

    def _set_up(self, settings: EngineSettings) -> None:
        """With no series."""
        notices, status_topic = self._notices, self._status_topic
        self.settings = settings
        self.directory = Directory(settings, notices)
        own, home = (settings.output.prefix, OWN_PREFIX), settings.home_assistant
        reading = settings.all_rules, settings.limits, own, settings.profiles, home.discovery
        routes = self.directory.routes
        mirror_of = routes.mirror_of if routes.has_mirrors else None
        self.reader = Reader(self.directory, notices, *reading, routes.echoes(), mirror_of)
        self._mirror = Mirror(self.directory, notices, settings.limits.series)
        self.withdrawal = Withdrawal(self.directory, self.reader)
        self.next_timer = math.inf
        self.disconnected_seconds = 0.0
        self._now = 0.0
        self._facts = Facts(0.0, 0.0)
        self._touched = _NO_SERIES  # the series that the latest call read or timed out
        self._published: list[Publications] = []  # by the call under way
        self.directory.before_revision, self.directory.evict = self.reader.hand_over, self._evict_now
        self._discovery = None
        if home.discovery:
            self._discovery = Discovery(home.prefix, self.directory, self.reader, notices, status_topic)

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
        directory = Directory(self.settings, Notices())
        for rule in range(-1, len(self.settings.rules)):
            for kind in kinds:
                directory.group(rule, kind).pipeline.warm_up()
        alike = EngineSettings(pipeline=self.settings.pipeline, home_assistant=self.settings.home_assistant)
        scratch = Engine(alike, Notices(), "")
        scratch.process(Batch(["temperature"], [b"1"], [1.0], [0], [False]))
        scratch.facts()
        scratch.tick(_DAY)
        outputs = [route.output for route in self.directory.routes.all]
        for output in {Output(every=1) if one.every else Output(format=one.format) for one in outputs} - {Output()}:
            scratch = Engine(EngineSettings(rules=(Rule(output=output),)), Notices(), "")
            scratch.process(Batch(["temperature"], [b"1"], [1.0], [0], [False]))
            scratch.tick(_DAY)
        Archive.warm_up()

    def handle(self, event: Batch | Timer, publish: bool = True) -> list[Publications]:
        """Make the call that an event stands for. A fault in it is reported, not raised."""
        try:
            if isinstance(event, Batch):
                return self.process(event, publish)
            if event.method == "tick":
                return self.tick(event.now)
            self.resume(event.now)
        except Exception as error:
            self._notices.survive_bug(error, len(event) if isinstance(event, Batch) else 1)
        return []

    def process(self, batch: Batch, publish: bool = True) -> list[Publications]:
        """Take in messages. With `publish=False` the state moves on just the same, but nothing is returned."""
        self._begin(batch.arrivals[-1] if batch.arrivals else self._now)
        self._published = []
        self._mirror.parts.clear()
        readings = self.reader.read(batch, partial(self._take_early, batch, publish))
        self._facts.learnt = self.reader.learnt()
        if len(readings):
            self._take(batch, publish, readings, 0, len(batch.topics))
        if self.reader.traces:
            self._published += self._mirror.publish(batch, self.reader.traces, self._facts)
        is_redescribed = bool(self._facts.learnt) and self.withdrawal.notice()
        if self._discovery:
            self._discovery.notice(batch)
        if self._facts.added or self._facts.earlier:
            self._note_added([added for part in (*self._facts.earlier, self._facts) for added in part.added])
        if is_redescribed or self._has_announcements:
            self._wake_at(self._now + _TICK)
        return self._published if publish else []

    def tick(self, now: float) -> list[Publications]:
        """Settle, expire and evict the series whose time has come."""
        self._begin(now)
        self.next_timer = math.inf
        redescribed = self.withdrawal.review(now)
        if self._discovery:
            self._discovery.note(redescribed)
        published, idle, listening = [], self._longest_idle(), now - self.disconnected_seconds
        if self.directory.moved:
            published += self._move_retained()
        for group in self.directory.groups:
            rows, earliest = find_due(group.statuses, listening, idle)
            self._wake_at(now if len(rows) > _MOST_PER_TICK else max(earliest + self.disconnected_seconds, now + _TICK))
            if len(rows):
                rows = rows[np.argsort(group.statuses["serial"][rows])[:_MOST_PER_TICK]]
                unheard = group.statuses["heard"][rows] + idle <= listening
                self._touched = np.append(self._touched, group.number << ROW_BITS | rows[~unheard])
                published += self._time_out(group, rows)
                if unheard.any():
                    published.append(self._evict(group, rows[unheard]))
        if self._discovery and not self.withdrawal.is_pending:
            published += self._discovery.announce(now)
        if self.withdrawal.is_pending or self.withdrawal.is_waiting or self._has_announcements:
            self._wake_at(now + _TICK)
        return published

    def resume(self, now: float) -> None:
        """The broker is back. The time since the last call was our silence, not the sensors'."""
        if self._now:
            self.disconnected_seconds += now - self._now
        self._begin(now)
        self.next_timer = now + _GRACE
        if self._discovery:
            self._discovery.resume(now + _GRACE)

    def announce_dots_as_slashes(self) -> None:
        """For a broker that delivers `a.b` on `a/b`."""
        if self._discovery:
            self._discovery.dots_as_slashes = True
            self._discovery.note(self.directory.numbers)
            self._wake_at(self._now + _TICK)

    def skip_numbers(self, count: int) -> list[Publications]:
        """Some calls were lost after their outputs went out. Move each `seq` past those, and restate availability."""
        self._begin(self._now).skipped = count
        self.directory.skipped += count
        published = []
        for group in self.directory.groups:
            rows = np.flatnonzero(group.statuses["serial"])
            group.statuses["seq"][rows] += count
            group.marks[rows] |= CHANGED
            rows = np.flatnonzero(presence := group.statuses["presence"])
            published.append(self._availability(group, np.column_stack([rows, presence[rows]]).tolist()))
            if len(rows := np.flatnonzero(group.series["was_ill"])):
                published.append(group.health(zip(rows.tolist(), group.series["health"][rows].tolist(), strict=True)))
        return published

    def let_out(self, settings: EngineSettings) -> list[Publications]:
        """Publish what delayed stages and open windows hold, wherever these settings would not carry it on."""
        self._begin(self._now).ended, published = True, []
        later = Directory(settings, Notices())
        for group in self.directory.groups:
            if group.windows or group.pipeline.delay:
                rows = np.flatnonzero(group.statuses["serial"])
                rows = rows[[not group.holds_like(later.group_for(group.sources[row])) for row in rows.tolist()]]
                self._touched = np.append(self._touched, group.number << ROW_BITS | rows)
                published += self._let_out(group, rows)
        return published

    def reconfigure(self, settings: EngineSettings) -> None:
        """Carry on as if restarted with these settings, from a snapshot of this moment. A fault changes nothing."""
        pieces: deque[bytes] = deque()
        snapshot = self.snapshot(pieces.append, full=True)

        def in_turn() -> Iterator[bytes]:  # so that the snapshot is never in memory whole
            is_complete = False
            while not is_complete:
                is_complete = snapshot.step()
                while pieces:
                    yield pieces.popleft()

        before, discovery = vars(self).copy(), self._discovery
        try:
            self._set_up(settings)
            self.restore(in_turn())
        except Exception:
            vars(self).update(before)
            snapshot.abandon()
            raise
        if self._discovery:
            self._discovery.dots_as_slashes = bool(discovery and discovery.dots_as_slashes)
            self._discovery.resume(self._now)

    def facts(self) -> Facts:
        """Of the latest call, even if that failed midway."""
        if len(touched := self._touched):
            self._facts.outcomes = note_outcomes(self.directory.groups_of(touched), touched)
        return self._facts

    def replay(self, calls: Iterable[Facts]) -> None:
        """Repeat the effect of the calls that followed the snapshot. It reads no message and publishes nothing."""
        directory, numbers = self.directory, self.directory.by_serial()
        for facts in (part for call in calls for part in (*call.earlier, call)):
            self._now = directory.archive.now = facts.now
            self.disconnected_seconds = facts.disconnected_seconds
            for added in facts.added:
                numbers[added.serial] = directory.enter(added)
            if facts.outcomes:
                outcomes = facts.outcomes.read_as(OUTCOME)
                touched = np.array([numbers[serial] for serial in outcomes["serial"].tolist()])
                try:
                    self._filter_again(touched, facts)
                except Exception as error:
                    self._notices.survive_bug(error, len(touched))
                impose_outcomes(directory.groups_of(touched), touched, outcomes)
            if facts.evicted:
                self._forget(np.array([numbers[serial] for serial in facts.evicted]))
            if facts.learnt:
                self.reader.relearn(facts.learnt)
            self._mirror.corrections.note(facts.owed)
            self._mirror.numbering.note(facts.counts)
            if facts.skipped:
                self.skip_numbers(facts.skipped)
        self._review()

    @property
    def changed(self) -> int:
        """How many series a snapshot that is not full would write."""
        return sum(int(np.count_nonzero(group.marks & CHANGED)) for group in self.directory.groups)

    def snapshot(self, write: Callable[[bytes], None], full: bool, history: bool = True) -> Snapshot:
        """Without `history` it leaves out the archive's blocks, which a store can keep apart and write only once."""
        directory, removed = self.directory, [] if full else self.directory.removed
        remembered = self.reader.remember()
        header = Header(self._now, self.disconnected_seconds, remembered, directory.born, removed, directory.skipped)
        header.owed, header.counts = self._mirror.owed(), self._mirror.numbering.counts.copy()
        return Snapshot(directory, header, write, full, history)

    def restore(self, blobs: Iterable[bytes]) -> None:
        if header := restore(self.directory, blobs):
            self._now, self.disconnected_seconds, self.next_timer = header.now, header.disconnected_seconds, header.now
            self.reader.recall(header.reader)
            self._mirror.corrections.note(header.owed)
            self._mirror.numbering.note(header.counts)
            self._review()

    @property
    def _has_announcements(self) -> bool:
        return bool(self._discovery and self._discovery.has_news)

    def _review(self) -> None:
        """Other settings, or an older release, may have read what these do not. Secrets are hidden at once."""
        self.withdrawal.doubt_all(any(rule.key is not None for rule in self.settings.rules))
        for number in self.directory.numbers.values():
            group, row = self.directory.locate(number)
            source = group.sources[row]
            if not (source.private or source.evidence) and self.reader.inspector.is_private(source):
                group.sources[row] = replace(source, private=True)

    def _note_added(self, added: list[Added]) -> None:
        if self.withdrawal.note_successors(one.source for one in added):
            self._wake_at(self._now + _TICK)
        if self._discovery:
            self._discovery.note(one.topic for one in added)

    def _begin(self, now: float) -> Facts:
        self._now, self._touched = now, _NO_SERIES
        self._facts = Facts(now, self.disconnected_seconds)
        self.directory.added, self.directory.archive.now = self._facts.added, now
        return self._facts

    def _take(self, batch: Batch, publish: bool, readings: Records, first: int, end: int) -> None:
        arrivals = memoryview(struct.pack(f"{end - first}d", *batch.arrivals[first:end]))
        flags = bytes(batch.qos[first:end]), bytes(batch.retained[first:end])
        self._facts.readings = Readings(Array.of(readings), arrivals, *flags, first)
        self._touched = readings["series"].copy()
        self._published += self._take_in(readings, self._touched, self._facts.readings, publish)

    def _take_early(self, batch: Batch, publish: bool, readings: Records) -> None:
        first, end = int(readings["message"][0]), int(readings["message"][-1]) + 1
        readings["message"] -= first
        self._take(batch, publish, readings, first, end)
        self._end_part()

    def _evict_now(self, numbers: Ints) -> None:
        self._published += [self._evict(group, rows) for group, rows in self.directory.by_group(numbers)]
        self._end_part()

    def _end_part(self) -> None:
        part = self.facts()
        earlier, part.earlier = part.earlier, []
        earlier.append(part)
        self._begin(self._now).earlier = earlier

    def _filter_again(self, numbers: Ints, facts: Facts) -> None:
        if journalled := facts.readings:
            readings = journalled.values.read_as(READING)
            readings["series"] = numbers
            self._take_in(readings, numbers, journalled, publish=False)
        else:
            for group, rows in self.directory.by_group(numbers):
                (self._let_out if facts.ended else self._time_out)(group, rows)

    def _take_in(self, readings: Records, numbers: Ints, batch: Readings, publish: bool) -> list[Publications]:
        """`numbers` are the readings' series."""
        directory, count, published = self.directory, len(readings), []
        if directory.before_change:
            directory.before_change(numbers)
        arrivals = np.frombuffer(batch.arrivals).copy()
        messages = arrivals, np.frombuffer(batch.qos, np.uint8), np.frombuffer(batch.retained, np.uint8)
        if directory.routes.has_mirrors:
            reflections = Reflections.blank(readings["message"] + batch.first)
            self._mirror.parts += [reflections] if self.reader.traces else []  # a replay has no messages
        for group in directory.groups_of(numbers):
            samples = columns_for(group.pipeline.admit(readings["value"].copy()))
            state, changes = (group.statuses, group.series, group.marks), np.empty((count, 2), np.int64)
            away = self.disconnected_seconds
            changed, earliest = take_in(
                group.number, group.policy, state, readings, messages, away, samples, changes, self.tally
            )
            started = perf_counter()
            results = group.pipeline.feed(*samples)
            self.stage_seconds += perf_counter() - started
            if pass_through(group.policy, group.statuses, group.series, results.outputs) and self._discovery:
                self._discovery.note(group.topics[row] for row in results.outputs["row"].tolist())
            if not group.pipeline.delay:
                held = time_held_readings(group.policy, group.statuses, group.series, samples[0], results.outputs)
                earliest = min(earliest, held)
            if 1 in batch.retained:
                earliest = min(earliest, self._settle_missed(group, samples[0]))
            published += group.publish(results, self.tally, publish)
            if group.windows:
                earliest = min(earliest, group.windows.set_deadlines(samples[0]))
            elif group.is_mirrored:
                reflect(group, readings, arrivals, samples[:3], results.outputs, reflections)
            self._wake_at(earliest + away)
            if changed and publish:
                published.append(self._availability(group, changes[:changed].tolist()))
        if len(directory) >= _CROWDED * self.settings.limits.series:
            self._wake_at(self._now + 60)
        return published

    def _settle_missed(self, group: Group, rows: Ints) -> float:
        """A retained reading has stood for some time, so it is no spike to wait out. Returns the earliest deadline."""
        rows = rows[rows >= 0]
        rows = rows[group.series["missed"][rows]]
        if not len(rows) or group.policy["settle"][0] == np.inf:
            return math.inf
        deadlines = group.statuses["settle_at"][rows] = group.series["sampled"][rows]
        return float(deadlines.min())

    def _time_out(self, group: Group, rows: Ints) -> list[Publications]:
        if self.directory.before_change:
            self.directory.before_change(group.number << ROW_BITS | rows)
        group.marks[rows] |= CHANGED
        statuses, now = group.statuses[rows], self._now - self.disconnected_seconds
        settling, dead = rows[statuses["settle_at"] <= now], rows[statuses["expire_at"] <= now]
        group.statuses["settle_at"][settling] = group.statuses["expire_at"][dead] = np.inf
        group.statuses["presence"][dead] = Presence.OFFLINE
        published = group.settle(settling, now, self.tally)
        if group.is_mirrored:
            published += self._mirror.settle(group, settling, self._facts)
        published += group.close_windows(rows[group.statuses["close_at"][rows] <= now], self.tally)
        if group.windows:
            group.windows.expire(dead)
        if len(dead):
            published.append(self._availability(group, [[row, Presence.OFFLINE] for row in dead.tolist()]))
        self._wake_at(self._now + _TICK)  # their other timers have not been looked at
        return published

    def _let_out(self, group: Group, rows: Ints) -> list[Publications]:
        if self.directory.before_change:
            self.directory.before_change(group.number << ROW_BITS | rows)
        group.marks[rows] |= CHANGED
        published = group.publish(Results(group.pipeline.finish(rows), []), self.tally)
        if group.windows:
            group.windows.cut_short(rows, self._now - self.disconnected_seconds)
        return published + group.close_windows(rows, self.tally)

    def _evict(self, group: Group, rows: Ints) -> Publications:
        """Forget these series, and delete the retained messages that speak of them."""
        topics = self.directory.retained_topics((group.number << ROW_BITS | rows).tolist())
        self._facts.evicted += group.statuses["serial"][rows].tolist()
        self._forget(group.number << ROW_BITS | rows)
        return Publications(topics, [b""] * len(topics), qos=1, retain=True)

    def _move_retained(self) -> list[Publications]:
        """For series that other settings have given a new output topic, or other retained messages."""
        directory, published, stale = self.directory, [], self.directory.stale_topics()
        for number, (old, _) in directory.moved.items():
            group, row = directory.locate(number)
            if old == group.topics[row]:
                continue
            if presence := int(group.statuses["presence"][row]):
                published.append(self._availability(group, [[row, presence]]))
            if group.series["was_ill"][row]:
                published.append(group.health([(row, group.series["health"][row])]))
        directory.moved.clear()
        return [Publications(stale, [b""] * len(stale), qos=1, retain=True), *published]

    def _forget(self, numbers: Ints) -> None:
        for number in numbers.tolist():
            group, row = self.directory.locate(number)
            self.reader.forget(group.sources[row].topic)
            self._mirror.corrections.take(group.sources[row])
            if self._discovery:
                self._discovery.forget(group.topics[row], group.sources[row])
        self.directory.remove(numbers)

    def _availability(self, group: Group, changes: list[list[int]]) -> Publications:
        if self._discovery:
            self._discovery.note(group.topics[row] for row, _ in changes)
        topics = [availability_topic(group.topics[row]) for row, _ in changes]
        return Publications(topics, [_AVAILABILITY[presence] for _, presence in changes], qos=1, retain=True)

    def _longest_idle(self) -> float:
        return _DAY if len(self) >= _CROWDED * self.settings.limits.series else 90 * _DAY

    def _wake_at(self, when: float) -> None:
        self.next_timer = min(self.next_timer, when)
