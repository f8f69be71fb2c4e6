"""Messages that have arrived and wait their turn."""

from collections import deque

from mqtt5 import PublishPacket

BATCH = 1000  # messages; few enough that processing them never stalls the event loop

_OVERHEAD = 250  # bytes of memory that a message takes beyond its size on the wire
_BATCH_BYTES = BATCH * _OVERHEAD + (256 << 10)
_MOST_BYTES = 32 << 20


class Inbox:
    def __init__(self) -> None:
        self._reads: deque[tuple[list[PublishPacket], float, int]] = deque()
        self._count = self._bytes = 0

    def __len__(self) -> int:
        return self._count

    @property
    def holds_a_batch(self) -> bool:
        return self._count >= BATCH or self._bytes >= _BATCH_BYTES

    @property
    def is_full(self) -> bool:
        return self._bytes >= _MOST_BYTES

    def add(self, packets: list[PublishPacket], arrival: float, wire_bytes: int) -> None:
        each = wire_bytes // len(packets) + _OVERHEAD
        self._reads.append((packets, arrival, each))
        self._count += len(packets)
        self._bytes += each * len(packets)

    def take(self) -> tuple[list[PublishPacket], list[float]]:
        """The oldest messages, a batch at most, and when each arrived."""
        taken: list[PublishPacket] = []
        arrivals: list[float] = []
        enough = self._bytes - _BATCH_BYTES
        while self._reads and len(taken) < BATCH and self._bytes > enough:
            packets, arrival, each = self._reads.popleft()
            if len(packets) > (room := BATCH - len(taken)):
                self._reads.appendleft((packets[room:], arrival, each))
                packets = packets[:room]
            taken += packets
            arrivals += [arrival] * len(packets)
            self._bytes -= each * len(packets)
        self._count -= len(taken)
        return taken, arrivals
