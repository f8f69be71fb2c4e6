"""`planish forget`. The broker is cleared before the store, so a failure leaves what is needed to try again."""

import math
import re
import shutil
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from ..engine import Engine, EngineSettings
from ..engine.naming import availability_topic, retained_topics, state_topic
from ..engine.routes import Routes
from ..engine.settings import OWN_PREFIX
from ..messages import Publications
from ..notices import Fatal, Notices
from ..payloads.topics import matches
from ..settings import Settings
from ..state import format1
from ..state.database import InUse, explaining
from ..state.outbox import Outbox, part
from ..state.recorder import Recorder
from ..state.startup import earlier_settings
from ..state.store import Store
from ..status import Status
from ..transport.client import connect
from ..transport.connection import ONLINE, Client, Connection
from ..transport.faults import BrokerError
from ..transport.subscribing import fetch_retained

Retained = dict[str, bytes]  # by topic

_PREFIX = re.compile(rf"{OWN_PREFIX}/([^/]+)/prefix")


class _Config(msgspec.Struct):
    """What shows whose entity it is."""

    state_topic: str
    availability: list[dict[str, str]]


async def forget_series(settings: Settings, filters: list[str] | None, dry_run: bool) -> tuple[list[str], list[str]]:
    """No filters stand for all. Returns the series' output topics, and what else the user should know."""
    broker = settings.broker
    folder = settings.state.folder(broker.host if broker.url else "embedded", broker.port, broker.client_id)
    has_store = (folder / "snapshots.db").exists()
    if not has_store and not (filters is None and broker.url):
        raise Fatal(f"there is no store in {folder}: give the --broker, --state-dir and --config that planish run had")
    notices = Notices()
    try:
        async with AsyncExitStack() as stack:
            job = Forgetting(settings, filters, notices, broker.client_id)
            if has_store:
                await stack.enter_async_context(job.using_store(folder, dry_run))
            if broker.url:
                await job.clear_broker(dry_run)
            job.clear_store()
    except InUse:
        raise Fatal(f"planish is running with the store in {folder}: stop it first") from None
    _check(notices)
    remarks = [] if broker.url else ["No --broker was given, so no retained message was looked for."]
    return sorted(job.outputs), remarks + job.remarks


class Forgetting:
    def __init__(self, settings: Settings, filters: list[str] | None, notices: Notices, client_id: str | None) -> None:
        self.outputs: set[str] = set()
        self.remarks: list[str] = []
        self._broker, self._filters, self._notices = settings.broker, filters, notices
        self._settings: EngineSettings = settings
        self._client_id = client_id
        self._stored: tuple[Store, Recorder] | None = None
        self._has_store = False
        self._topics: dict[str, None] = {}  # to clear, in order

    @asynccontextmanager
    async def using_store(self, folder: Path, dry_run: bool) -> AsyncIterator[None]:
        """A dry run reads a copy, since opening a store may migrate it."""
        with TemporaryDirectory() as scratch:
            if dry_run:
                with explaining(folder):
                    folder = shutil.copytree(folder, Path(scratch, "store"))
            format1.migrate(folder, self._settings)
            with Store(folder, None) as store:
                self._settings = earlier_settings(store.run, self._settings).model_copy(update={"profiles": ()})
                recorder = Recorder(Engine(self._settings, Notices(), ""), store, math.inf, self._notices, Status())
                await recorder.recover()
                self._stored, self._client_id = (store, recorder), store.run.client_id
                self.choose_stored(recorder.engine)
                try:
                    yield
                finally:
                    await recorder.finish(full=True)  # earlier snapshots hold the forgotten series

    async def clear_broker(self, dry_run: bool) -> None:
        try:
            async with connect(self._broker, Client(notices=self._notices)) as connection:
                await self._clear_broker(connection, dry_run)
        except BrokerError as fault:
            raise Fatal(f"{self._broker.address}: {fault}") from None

    async def _clear_broker(self, connection: Connection, dry_run: bool) -> None:
        prefix, home = self._settings.output.prefix, self._settings.home_assistant.prefix
        retained = await self._retained_under([f"{OWN_PREFIX}/#", f"{prefix}/#", f"{home}/sensor/+/config"])
        instances = {match[1] for topic in retained if (match := _PREFIX.fullmatch(topic))}
        sharing = {name for name in instances if _overlap(prefix, retained[f"{OWN_PREFIX}/{name}/prefix"])}
        client_id = self._client_id or (_the_only_one(sharing, retained) if self._broker.announce else "")
        # Another instance tells its prefix but not its templates, so those prove nothing unless we are alone.
        every_route = Routes(self._settings).all
        routes = every_route if instances <= {client_id} else []
        usual = [route for route in every_route if not route.template.text and sharing <= {client_id}]
        ours = {text for one in (*routes, *usual) for text in one.template.filters(one.rule.topic, has_fields=True)}
        self.outputs |= set(filter(self._is_chosen, _announced(retained, client_id)))
        unknown = set(filter(self._is_chosen, _available(retained, ours))) - self.outputs
        if not self._has_store:
            self.outputs |= unknown
        elif unknown:  # an instance need not announce itself
            self.remarks.append(
                f"{len(unknown)} series that the store does not know, such as {min(unknown)}, were left alone. "
                "If they are no other instance's, clear them with --all and an empty --state-dir."
            )
        for output in self.outputs:
            self._topics |= dict.fromkeys(topic for topic in retained_topics(output, home) if topic in retained)
            if not (self._has_store or output.startswith(f"{prefix}/")):  # nothing tells whether it is retained
                self._topics[output] = None
        if self._filters is None:
            for route in routes:  # the mirror of a topic with no numbers belongs to no series
                if route.is_mirror and route.output.retain:
                    found = await self._retained_under(route.template.filters(route.rule.topic, has_fields=False))
                    pattern = route.template.filled(route.rule.topic)
                    self._topics |= dict.fromkeys(topic for topic in found.keys() - unknown if matches(pattern, topic))
            own = (f"{OWN_PREFIX}/{client_id}/{name}" for name in ("status", "prefix"))
            self._topics |= dict.fromkeys(topic for topic in own if topic in retained)
            if others := ", ".join(sorted(instances - {client_id})):
                how = "To clear one whose store is lost, set broker.client_id to it and give an empty --state-dir."
                self.remarks.append(f"Other instances were left alone: {others}. {how}")
        if dry_run:
            return
        await connection.publish(Publications(list(self._topics), [b""] * len(self._topics), qos=1, retain=True))
        _check(self._notices)
        if self._filters is None and client_id:
            async with connect(self._broker, Client(client_id)):  # a client that keeps no session ends the old one
                self.remarks.append(f"The broker's session for {client_id} has ended.")

    def clear_store(self) -> None:
        if not self._stored:
            return
        store, recorder = self._stored
        self.remove_from(recorder.engine)
        owed, recorder.outbox = recorder.outbox.undelivered(), Outbox()
        if self._filters is None:
            store.remember(filters=())
        else:  # or the next start would publish their last outputs again
            home = self._settings.home_assistant.prefix
            theirs = {topic for output in self.outputs for topic in retained_topics(output, home)}
            recorder.outbox.add(_without(theirs.union(self._topics), owed))

    def remove_from(self, engine: Engine) -> None:
        directory = engine.directory
        numbers = [directory.numbers[output] for output in self.outputs & directory.numbers.keys()]
        directory.remove(np.array(numbers, np.int64))
        staying = list(directory.by_serial())
        for block in directory.archive.seal():  # which may also hold series that were evicted before
            directory.archive.drop(np.setdiff1d(block.serials, staying))

    def choose_stored(self, engine: Engine) -> None:
        """Their topics are cleared even if the broker does not list them, which an ACL or a full queue can cause."""
        directory, self._has_store = engine.directory, True
        chosen = {
            output: number
            for output, number in directory.numbers.items()
            if self._is_chosen(output) or self._is_chosen(directory.source(number).topic)
        }
        self.outputs.update(chosen)
        self._topics |= dict.fromkeys(directory.retained_topics(chosen.values()))

    async def _retained_under(self, filters: Iterable[str]) -> Retained:
        """One filter at a time, since the broker may deny some."""
        retained: Retained = {}
        at_most_once = self._broker.model_copy(update={"qos": 0})  # a broker queues only so many at QoS 1
        for text in filters:
            async with connect(at_most_once, Client(notices=self._notices)) as connection:
                try:
                    found = await fetch_retained(connection, [text])
                except BrokerError as fault:
                    if not fault.lasting:
                        raise
                    self.remarks.append(f"No retained message was looked for where {fault}.")
                else:
                    retained.update(zip(found.topics, found.payloads, strict=True))
        return retained

    def _is_chosen(self, topic: str) -> bool:
        return self._filters is None or any(matches(text, topic) for text in self._filters)


def _check(notices: Notices) -> None:
    if faults := notices.reported():
        fault = faults[0]
        raise Fatal(f"{fault.topic}: {fault.why}" if fault.topic else fault.why)


def _overlap(prefix: str, announced: bytes) -> bool:
    ours, theirs = f"{prefix}/".encode(), announced + b"/"
    return ours.startswith(theirs) or theirs.startswith(ours)


def _the_only_one(instances: set[str], retained: Retained) -> str:
    """Whose messages these are, when the store that would tell is gone."""
    if len(instances) > 1:
        listed = ", ".join(sorted(instances))
        raise Fatal(
            f"there is no store, and the broker knows several instances: set broker.client_id to one of {listed}"
        )
    client_id = next(iter(instances), "")
    if retained.get(f"{OWN_PREFIX}/{client_id}/status") == ONLINE:
        raise Fatal(f"{client_id} is running: stop it first")
    return client_id


def _announced(retained: Retained, client_id: str) -> Iterable[str]:
    """The series whose entities depend on this instance."""
    for topic, payload in retained.items():
        if topic.endswith("/config"):
            with suppress(msgspec.DecodeError):
                config = msgspec.json.decode(payload, type=_Config)
                if config.availability[:1] == [{"topic": f"{OWN_PREFIX}/{client_id}/status"}]:
                    yield config.state_topic.removeprefix(state_topic(""))


def _available(retained: Retained, filters: set[str]) -> Iterable[str]:
    """The series under these filters that have an availability."""
    start = availability_topic("")
    outputs = (topic.removeprefix(start) for topic in retained if topic.startswith(start))
    return (output for output in outputs if any(matches(text, output) for text in filters))


def _without(topics: set[str], owed: list[Publications]) -> Iterable[Publications]:
    for group in owed:
        for position, topic in enumerate(group.topics):
            if topic not in topics:
                yield part(group, position, position + 1)
