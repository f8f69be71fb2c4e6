"""Retained messages that the broker denied. Each is a state, which may not be sent again for days."""

from ..messages import Publications
from ..state.outbox import Outbox

_MOST_BYTES = 32 << 20
_OVERHEAD = 500  # bytes for a message, beside its payload


class DeniedStates:
    """The latest for each topic is offered again, so that a mended ACL needs no restart."""

    def __init__(self) -> None:
        self._by_topic: dict[str, Publications] = {}
        self._bytes = 0

    def keep(self, outbox: Outbox, number: int) -> None:
        """A deletion is let go, or those of ever new topics would pile up."""
        message = outbox.message(number)
        is_state = message.retain and message.payloads[0] and not outbox.has_sent_later(number)
        if is_state and self._bytes < _MOST_BYTES:
            self.outdate(message)
            self._by_topic[message.topics[0]] = message
            self._bytes += _size(message)

    def outdate(self, later: Publications) -> None:
        if self._by_topic and later.retain:
            for topic in self._by_topic.keys() & later.topics:
                self._bytes -= _size(self._by_topic.pop(topic))

    def offer(self, outbox: Outbox) -> None:
        if self._by_topic:
            waiting = set(outbox.topics_waiting())
            outbox.add(message for topic, message in self._by_topic.items() if topic not in waiting)

    def clear(self) -> None:
        self._by_topic, self._bytes = {}, 0


def _size(message: Publications) -> int:
    return _OVERHEAD + len(message.payloads[0])
