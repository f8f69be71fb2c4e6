"""Subscribes within any broker's limits, and finds out which filters it denies."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from . import packets
from .copies import Overlap
from .faults import FAILURE, BrokerError, HangUp, reason
from .inbox import Received
from .packets import Wish

if TYPE_CHECKING:
    from .connection import Connection

_MOST_FILTERS = 8  # in one packet: the limit of AWS IoT Core
_HANG_UP_TIME = 0.5  # seconds
_HANGS_UP = "it hangs up when asked"


class Grant(NamedTuple):
    code: int  # the QoS, or 0x80 and above for a denial
    why: str = ""  # of a denial


async def subscribe(
    connection: "Connection", filters: dict[str, Wish], instead_of: Sequence[str] = ()
) -> dict[str, Grant]:
    """The old filters go last, so nothing is missed."""
    suspects, is_mqtt5 = connection.client.filter_suspects, connection.is_mqtt5
    suspects.lift_bars()
    grants = {text: Grant(FAILURE, suspects.barred[text]) for text in filters if text in suspects.barred}
    usual = [text for text in filters if text not in grants and text not in suspects.topics]
    groups = [[text] for text in filters if text in suspects.topics] + _in_groups(usual)
    farewells = [partial(packets.unsubscribe, is_mqtt5, filters=group) for group in _in_groups(instead_of)]
    for group in groups:
        asked = {text: filters[text] for text in group}
        requests = [partial(packets.subscribe, is_mqtt5, filters=asked)]
        if farewells:
            connection.overlap = connection.overlap or Overlap(list(filters), instead_of, len(farewells))
            requests += farewells if group is groups[-1] else ()
        denied: list[str] = []
        try:
            answer = (await connection.request(*requests))[0]
            codes = answer.codes.ljust(len(group), bytes([connection.settings.qos]))  # a missing one denies nothing
            for text, code in zip(group, codes, strict=False):
                grants[text] = Grant(code, reason(code, answer) if code >= FAILURE else "")
            if denied := [text for text in group if grants[text].code >= FAILURE]:
                # RabbitMQ denies every filter after the first that it objects to, and hangs up a moment later.
                await connection.listen(_HANG_UP_TIME)
        except HangUp as fault:
            if denied:
                suspects.bar(denied[0], grants[denied[0]].why)
            elif len(group) == 1 and group[0] in suspects.topics:
                suspects.strike(group[0], _HANGS_UP)
            else:
                suspects.suspect(group)
            fault.is_explained = fault.is_progress = True
            raise
        suspects.clear(group)
    if farewells and not groups:
        await connection.request(*farewells)
    return {text: grants[text] for text in filters}


async def fetch_retained(connection: "Connection", filters: Sequence[str]) -> Received:
    """What the broker retains under these filters. For a connection that keeps no session, and is of no further use."""
    grants, fetched = await subscribe(connection, dict.fromkeys(filters, Wish(connection.settings.qos))), Received()
    if denied := [text for text, grant in grants.items() if grant.code >= FAILURE]:
        raise BrokerError(f"the broker denied the subscription to {denied[0]}: {grants[denied[0]].why}", lasting=True)
    while True:  # a broker sends only a window of them for each round of acknowledgements
        before = len(fetched)
        await connection.ping()
        while connection.inbox:
            messages = connection.inbox.take()
            fetched.extend(messages.only(messages.retained))
        if len(fetched) == before:
            # While RabbitMQ clears away a departed client's filters, it can leave another's outputs unanswered.
            await subscribe(connection, {}, instead_of=filters)
            return fetched


def _in_groups(filters: Sequence[str]) -> list[list[str]]:
    return [list(filters[start : start + _MOST_FILTERS]) for start in range(0, len(filters), _MOST_FILTERS)]
