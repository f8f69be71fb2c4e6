"""A state that the broker denied is offered again, but never after a later one."""

import pytest

from planish.messages import Publications
from planish.state.outbox import Outbox
from planish.transport.denied import DeniedStates


def state(topic, payload, retain=True):
    return Publications([topic], [payload], 1, retain)


def offered(denied, outbox):
    denied.offer(outbox)
    return [(group.topics[0], group.payloads[0]) for _, group in outbox.take(100)]


@pytest.mark.parametrize("later", ["in flight", "waiting", "sent since"])
def test_a_later_state_takes_its_place(later):
    outbox, denied, offline = Outbox(), DeniedStates(), state("a", b"offline")
    outbox.add([Publications(["a", "b"], [b"online", b"online"], 1, True), *[offline] * (later != "sent since")])
    list(outbox.take(3 if later == "in flight" else 2))
    denied.keep(outbox, 0)
    denied.keep(outbox, 1)
    if later == "sent since":
        denied.outdate(offline)
    assert offered(denied, outbox) == [("a", b"offline")] * (later == "waiting") + [("b", b"online")]


def test_only_states_are_kept_and_only_so_many():
    outbox, denied, large = Outbox(), DeniedStates(), bytes(1 << 20)
    outbox.add([state("reading", b"1", retain=False), state("deleted", b"")])
    outbox.add(state(str(topic), large) for topic in range(40))
    list(outbox.take(50))
    for number in range(42):
        denied.keep(outbox, number)
    assert [topic for topic, _ in offered(denied, outbox)] == list(map(str, range(32)))
