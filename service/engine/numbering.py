"""The `seq` of mirrored Sparkplug messages. A host takes a repeated or missing one for a broken session."""

from typing import NamedTuple

from ..payloads.formats.sparkplug import Address
from ..payloads.rewriting.metrics import seq_of, with_seq

_WRAP = 256


class Count(NamedTuple):
    last: int  # the seq of a node's latest mirrored message
    shift: int  # its corrections since its birth


class Numbering:
    """A correction takes the next number, and later messages move up. A gap in the input stays a gap."""

    def __init__(self, most_nodes: int) -> None:
        self.counts: dict[str, Count] = {}  # by node, the longest unheard first
        self._most_nodes = most_nodes

    def passed_on(self, sender: Address, payload: bytes, news: dict[str, Count]) -> bytes:
        if (seq := seq_of(payload)) is None:
            return payload
        is_new_session = sender.verb == "BIRTH" and sender.topic == sender.node
        shift = 0 if is_new_session or sender.node not in self.counts else self.counts[sender.node].shift
        count = news[sender.node] = Count((seq + shift) % _WRAP, shift)
        self.note({sender.node: count})
        return with_seq(payload, count.last) if shift else payload

    def put_in(self, sender: Address, payload: bytes, news: dict[str, Count]) -> bytes:
        if not (before := self.counts.get(sender.node)):
            return payload
        count = news[sender.node] = Count((before.last + 1) % _WRAP, (before.shift + 1) % _WRAP)
        self.note({sender.node: count})
        return with_seq(payload, count.last)

    def note(self, counts: dict[str, Count]) -> None:
        for node, count in counts.items():
            self.counts.pop(node, None)
            self.counts[node] = count
        while len(self.counts) > self._most_nodes:
            del self.counts[next(iter(self.counts))]
