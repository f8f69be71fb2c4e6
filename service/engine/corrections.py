"""Mirrored messages that go out once more if their sender falls silent before a held reading is confirmed."""

from collections.abc import Iterable

import msgspec

from ..payloads.readings import Source
from ..payloads.rewriting import subject_of
from ..payloads.samples import Path


class Correction(msgspec.Struct, omit_defaults=True, eq=False):
    """One that holds nothing only cancels the earlier ones."""

    topic: str  # of the input
    subjects: frozenset[Path]  # the devices or metrics that it speaks for
    held: frozenset[tuple[Path, Path]] = frozenset()  # the key and path of each series that it corrects
    payload: bytes = b""
    qos: int = 0
    properties: bytes = b""


class Corrections:
    """Only the last message about a subject is kept, since an older one would undo it."""

    def __init__(self) -> None:
        self.by_topic: dict[str, dict[Path, Correction]] = {}  # and by subject

    def all(self) -> list[Correction]:
        return list(dict.fromkeys(one for by_subject in self.by_topic.values() for one in by_subject.values()))

    def note(self, corrections: Iterable[Correction]) -> None:
        for new in corrections:
            by_subject = self.by_topic.setdefault(new.topic, {})
            for old in {by_subject[subject] for subject in new.subjects if subject in by_subject}:
                for subject in old.subjects:
                    del by_subject[subject]
            if new.held:
                by_subject.update(dict.fromkeys(new.subjects, new))
            elif not by_subject:
                del self.by_topic[new.topic]

    def replace(self, topic: str, subjects: frozenset[Path] | None, owed: list[Correction]) -> list[Correction]:
        """A message has come about these subjects, or all if None. Returns what has been noted."""
        if waiting := self.by_topic.get(topic):
            outdated = frozenset(waiting if subjects is None else waiting.keys() & subjects)
            if left_over := outdated.difference(*(one.subjects for one in owed)):
                owed = [Correction(topic, left_over), *owed]
        self.note(owed)
        return owed

    def take(self, source: Source) -> Correction | None:
        """The one that corrects this series, which is then no longer owed."""
        found = self.by_topic.get(source.topic, {}).get(subject_of(source))
        if not found or (source.key, source.path) not in found.held:
            return None
        self.note([Correction(found.topic, found.subjects)])
        return found
