"""Keeps the broker's session subscribed to what the settings ask for."""

import logging
import time
from collections.abc import Iterable
from itertools import compress
from operator import not_

from ..engine.naming import availability_topic, config_topic
from ..engine.settings import OWN_PREFIX
from ..notices import Fatal, Notices
from ..payloads.topics import has_wildcard, matches
from ..settings import Settings
from ..transport.bulk import BATCH
from ..transport.client import connect
from ..transport.connection import Client, Connection
from ..transport.faults import FAILURE, BrokerError
from ..transport.inbox import Received
from ..transport.packets import Wish
from ..transport.settings import BrokerSettings
from ..transport.subscribing import Grant, fetch_retained, subscribe
from ..transport.subscriptions import Subscriptions, below, disjoint, overlap
from .roles import Remembering

log = logging.getLogger("planish")

DROPPED = "$SYS/broker/publish/messages/dropped"

_PREFIXES = f"{OWN_PREFIX}/+/prefix"  # of other instances, whose outputs must not become our inputs
_MOST_BRANCHES = 200


class Subscriber:
    """Subscribing brings every retained message under a filter. Under `#` that is one of our own for each series,
    enough to overflow the session's queue. So a session gets those of such a filter only once. After that a passing
    connection fetches them, from the branches where input has been seen.
    """

    def __init__(self, settings: Settings, store: Remembering, notices: Notices) -> None:
        self._store, self._notices = store, notices
        self._fetched: Received | None = None
        self._in_force: dict[str, Grant] = {}  # on this connection
        self._presumed: set[str] = set()  # those of them that were not asked for, and have brought nothing yet
        self._reported_silent: set[str] = set()
        self._reported_denied: list[str] = []
        self.adopt(settings)

    def adopt(self, settings: Settings) -> None:
        self._settings = settings
        self.subscriptions = Subscriptions(settings.subscriptions, settings.output.prefix, also=_PREFIXES)
        self._withdraw_silence(self._reported_silent.difference(settings.filters))
        own = [availability_topic("#"), f"{settings.output.prefix}/#"]
        if (home := settings.home_assistant).discovery:
            own.append(config_topic(home.prefix, ""))
        self._wide = [text for text in self.subscriptions.requested if any(overlap(text, ours) for ours in own)]

    def unwanted(self, messages: Received) -> set[str]:
        unwanted = self.subscriptions.unwanted(messages.topics)
        if self._presumed:
            live = set(compress(messages.topics, map(not_, messages.retained)))
            self._presumed = {text for text in self._presumed if not any(matches(text, topic) for topic in live)}
        if found := self.subscriptions.newly_wanted:
            known = self._store.run.branches
            if self._wide and known is not None and len(known) <= _MOST_BRANCHES:
                new = set(filter(None, map(self._branch, found))).difference(known)
                try:
                    self._store.remember(branches=(*known, *sorted(new))[: _MOST_BRANCHES + 1])
                except Fatal:  # a full disk is waited out, and the next batch tries again
                    return unwanted
            found.clear()
            self._withdraw_silence(self._reported_silent - self.subscriptions.silent)
        return unwanted

    async def fetch_retained(self, broker: BrokerSettings) -> None:
        """Before the session connects. If this fails, the session gets them after all."""
        self._fetched, self._in_force, self._presumed, run = None, {}, set(), self._store.run
        wide = [text for text in self._wide if text in run.granted]
        if not broker.url or not wide or run.branches is None:
            return
        filters = [part for text in wide for part in self._parts(text, run.branches)]
        client = Client(f"{run.client_id}-r", largest_payload=self._settings.limits.largest_payload)
        try:
            async with connect(broker, client) as connection:
                self._fetched = await fetch_retained(connection, disjoint(filters))
        except BrokerError as fault:
            log.debug("the retained messages could not be fetched apart: %s", fault)

    async def subscribe(self, connection: Connection) -> list[str]:
        """On a new connection, or again after `adopt`. Returns the denied filters that input depends on."""
        broker, run, wanted = connection.settings, self._store.run, self.subscriptions.requested
        extras = [_PREFIXES] * broker.announce + [DROPPED] * broker.watch_drops
        # Extras come first, so that another instance's prefix is known before its retained outputs arrive.
        filters = [extra for extra in extras if not any(matches(text, extra) for text in wanted)] + wanted
        has_session = connection.resumed or bool(self._in_force)
        stale = [old for old in run.filters if old not in filters and has_session]
        fetched = [text for text in self._wide if self._fetched is not None and text in run.granted]
        if connection.resumed and not connection.is_mqtt5:  # which cannot subscribe without the retained messages
            self._presumed |= {text for text in fetched if run.granted[text] == broker.qos}
            self._in_force |= dict.fromkeys(self._presumed, Grant(broker.qos))
        kept = {text: grant for text, grant in self._in_force.items() if text in filters and grant.code < FAILURE}
        asked = {text: Wish(broker.qos, retained=text not in fetched) for text in filters if text not in kept}
        if DROPPED in asked and DROPPED not in wanted:  # in a full queue, each new count would be one more drop
            asked[DROPPED] = Wish(qos=0)
        staying = {text: qos for text, qos in run.granted.items() if has_session and text not in stale}
        self._store.remember(filters=(*filters, *stale), granted=staying)
        grants = self._in_force = kept | await subscribe(connection, asked, instead_of=stale)
        granted = {text: grant.code for text, grant in grants.items() if grant.code < FAILURE}
        self._store.remember(filters=tuple(filters), granted=granted, branches=self._store.run.branches or ())
        self._presumed &= granted.keys()
        self._hand_over(connection)
        if weak := [text for text in wanted if text in asked and grants[text].code < broker.qos]:
            log.warning("the broker grants only QoS 0 on %s, so a restart loses messages", ", ".join(weak))
        denied = [text for text in wanted if text not in granted]
        for text in denied:
            self._notices.refuse(
                "subscription_denied", text, f"the broker refused it: {grants[text].why}; {_advice(text)}"
            )
        for text in set(self._reported_denied).difference(denied):
            self._notices.withdraw("subscription_denied", text)
        self._reported_denied = denied
        return [text for text in denied if any(overlap(text, own) for own in self._settings.filters)]

    def stop_presuming(self) -> bool:
        """True if `subscribe` is due. The session may be a new one, from a connection whose acceptance got lost."""
        doubted, self._presumed = self._presumed, set()
        self._in_force = {text: grant for text, grant in self._in_force.items() if text not in doubted}
        return bool(doubted)

    def report_silence(self) -> None:
        self._reported_silent = self.subscriptions.silent.intersection(self._settings.filters)
        for text in sorted(self._reported_silent):
            why = "nothing has arrived since the start: check the filter, and that the broker's ACL lets us read it"
            self._notices.refuse(
                "silent_subscription", text, why + "; on RabbitMQ, write / for each dot" * ("." in text)
            )

    def _withdraw_silence(self, filters: set[str]) -> None:
        self._reported_silent -= filters
        for text in filters:
            self._notices.withdraw("silent_subscription", text)

    def _hand_over(self, connection: Connection) -> None:
        """A session has queued what was published at QoS 1 meanwhile. That and all live messages take precedence."""
        fetched, self._fetched = self._fetched, None
        if not fetched:
            return
        live = {topic for part in connection.inbox for topic in part.topics}
        pairs = zip(fetched.topics, fetched.qos, strict=True)
        fetched = fetched.only([topic not in live and not (qos and connection.resumed) for topic, qos in pairs])
        for start in range(0, len(fetched), BATCH):
            part = fetched.part(start, start + BATCH)
            part.arrivals = [time.time()] * len(part)
            connection.inbox.add(part, sum(map(len, part.payloads)))

    def _branch(self, topic: str) -> str | None:
        """Its first levels, as few as set it apart from our own topics."""
        levels, prefix = topic.split("/"), self._settings.output.prefix
        if levels[0] == OWN_PREFIX or len(levels) == 1:
            return None
        heads = ("/".join(levels[:depth]) for depth in range(1, len(levels) + 1))
        return next((head for head in heads if not f"{prefix}/".startswith(f"{head}/")), None)

    def _parts(self, topic_filter: str, branches: tuple[str, ...]) -> Iterable[str]:
        if len(branches) > _MOST_BRANCHES:
            return [topic_filter]
        lone_levels = ["+"] if topic_filter in ("#", "+/#") else []
        if (home := self._settings.home_assistant).discovery:
            branches = (*branches, home.prefix)
        return [*lone_levels, *filter(None, (below(branch, topic_filter) for branch in branches))]


def _advice(topic_filter: str) -> str:
    if topic_filter == "#":
        return "name your topics with --topic, or allow # in its ACL (EMQX denies it unless told)"
    return "allow it in the broker's ACL" + ", or name narrower topics with --topic" * has_wildcard(topic_filter)
