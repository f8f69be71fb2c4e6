"""Mirrored messages that go out once more if their sender falls silent before a held reading is confirmed."""

from collections.abc import Iterable

import msgspec

from ..payloads.readings import Source
from ..payloads.samples import Path


class Correction(msgspec.Struct, omit_defaults=True, eq=False):
    """One that holds nothing only cancels the earlier ones."""

    topic: str  # of the input
    keys: frozenset[Path]  # of the devices that it speaks for; none if that is unknown
    held: frozenset[tuple[Path, Path]] = frozenset()  # the key and path of each series that it corrects
    payload: bytes = b""
    qos: int = 0
    properties: bytes = b""


class Corrections:
    """Only a device's last message is kept, since an older one would undo it."""

    def __init__(self) -> None:
        self.by_topic: dict[str, dict[Path, Correction]] = {}  # and by key

    def all(self) -> list[Correction]:
        return list(dict.fromkeys(one for by_key in self.by_topic.values() for one in by_key.values()))

    def note(self, corrections: Iterable[Correction]) -> None:
        for new in corrections:
            by_key = self.by_topic.setdefault(new.topic, {})
            for old in {by_key[key] for key in new.keys or by_key if key in by_key}:
                for key in old.keys:
                    del by_key[key]
            if new.held:
                by_key.update(dict.fromkeys(new.keys, new))
            elif not by_key:
                del self.by_topic[new.topic]

    def take(self, source: Source) -> Correction | None:
        """The one that corrects this series, which is then no longer owed."""
        found = self.by_topic.get(source.topic, {}).get(source.key)
        if not found or (source.key, source.path) not in found.held:
            return None
        self.note([Correction(found.topic, found.keys)])
        return found
