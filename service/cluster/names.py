"""Output topics and Home Assistant entities that series in several partitions want. The first to ask has each."""

import msgspec

from ..engine.directory import SUFFIXES
from ..notices import Notices

NONE_SETTLED = msgspec.Raw(msgspec.msgpack.encode({}))

_MOST_SETTLED = 2000  # every entry of the journal holds them all


def unpack(packed: msgspec.Raw) -> dict[str, int]:
    return msgspec.msgpack.decode(packed, type=dict[str, int])


class Names:
    """`settled` has the partition for each name that was wanted twice. It outlasts a receiver."""

    def __init__(self, packed: msgspec.Raw, notices: Notices) -> None:
        self.settled, self._notices = unpack(packed), notices
        self.asked: dict[str, int] = {}  # the first partition for each name, as far as this receiver has seen

    def packed(self) -> msgspec.Raw:
        return msgspec.Raw(msgspec.msgpack.encode(self.settled))

    def claim(self, name: str, home: int, topic: str) -> bool:
        """False if it is another partition's."""
        first = self.settled.get(name, self.asked.setdefault(name, home))
        if first != home and name not in self.settled:
            if len(self.settled) < _MOST_SETTLED:
                self.settled[name] = first
            else:
                why = f"over {_MOST_SETTLED} names such as {name!r} are wanted in two partitions: set cluster.devices"
                self._notices.refuse("output_topic", topic, why)
                return True
        return first == home

    def claim_output(self, output: str, home: int, topic: str) -> None:
        """A later partition gets a suffix, as a later series does."""
        spellings = [output + suffix for suffix in SUFFIXES]
        if home not in map(self.settled.get, spellings) and not self.claim(output, home, topic):
            self.settled.setdefault(next((one for one in spellings if one not in self.settled), output), home)

    def release(self, home: int, kept: set[str]) -> None:
        """A partition has only these names left."""
        self.settled = {name: owner for name, owner in self.settled.items() if owner != home or name in kept}
