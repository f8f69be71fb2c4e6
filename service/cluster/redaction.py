"""Keeps secrets out of the journal, which holds messages where a daemon's holds only their readings."""

from typing import NamedTuple

import numpy as np

from ..payloads.formats import lines, senml
from ..payloads.message import PADDING, Message
from ..payloads.names import PRIVATE
from ..payloads.rewriting.json_values import find_values, positions_of
from ..payloads.rewriting.text import edited
from ..payloads.samples import Place
from ..payloads.scope import Scope
from ..payloads.selection import EXCLUDED, Choice, Said, Selector

DIGITS = b"0123456789.-"  # a message without them is its skeleton

_TYPES = bytes.maketrans(DIGITS, b"0" * len(DIGITS))  # of JSON values, by their first byte
_MOST_REMEMBERED = 100_000


class _Plan(NamedTuple):
    """For JSON with the same names and types. Both parts hold positions among its values."""

    deciding: list[int]  # the values that say what others are, as in {"name": "pin", "value": 1234}
    hidden: dict[int, list[int]]  # by the hash of those


class Redactor:
    """Reading a message in full is slow, so the result is remembered for others like it."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._harmless: dict[Selector, set[int]] = {}
        self._plans: dict[tuple[Selector, int, bytes], _Plan] = {}
        self._remembered = 0

    def harmless(self, selector: Selector) -> set[int]:
        """The hashes of the skeletons that are known to have nothing to hide. It is kept up to date."""
        return self._harmless.setdefault(selector, set())

    def redacted(self, topic: str, payload: bytes, selector: Selector) -> bytes:
        """It gives the same readings, and is the same object if there was nothing to hide. Raises a Refusal."""
        if (skeleton := hash(payload.translate(None, DIGITS))) in self.harmless(selector):
            return payload
        spans, names = find_values(data := np.frombuffer(payload, np.uint8))
        layout = selector, names, data[spans[:, 0]].tobytes().translate(_TYPES)

        def hashed(positions: list[int]) -> int:
            return hash(tuple(payload[start:end] for start, end in spans[positions].tolist()))

        plan = self._plans.get(layout)
        if not plan or (hidden := plan.hidden.get(hashed(plan.deciding))) is None:
            self._make_room()
            message = self._scope.read(topic, payload)
            if message.purpose or message.gone:  # so it was not looked into
                return payload
            places = _hidden_places(message, selector)
            if () in places or (message.garbled and message.syntax == "text" and not message.back):
                return b"?"
            if not places:
                self.harmless(selector).add(skeleton)
            if message.syntax != "json":
                return _without_fields(payload, places) if places else payload
            hidden = positions_of(places, payload, spans).tolist()
            if message.document is None:  # SenML, whose names are its texts
                deciding = [at for at, first in enumerate(layout[2]) if first == ord('"') and at not in hidden]
            else:
                consulted = set(message.consulted).difference(found.sample.place for found in message.found)
                deciding = sorted(positions_of(list(consulted), payload, spans).tolist())
            if not plan or plan.deciding != deciding:
                plan = self._plans[layout] = _Plan(deciding, {})
            plan.hidden[hashed(deciding)] = hidden
        if hidden:
            return edited(payload, [(start, end, b"null") for start, end in spans[hidden].tolist()])
        return payload

    def _make_room(self) -> None:
        self._remembered += 1
        if self._remembered > _MOST_REMEMBERED:
            self._remembered = 0
            self._plans.clear()
            for skeletons in self._harmless.values():
                skeletons.clear()


def _hidden_places(message: Message, selector: Selector) -> list[Place]:
    """Which of a shared topic's devices this is, only its partition knows. So what a rule reads of any device stays."""
    places = [sample.place for sample, why in message.skipped if sample and why == senml.UNREAD]
    devices = selector.devices - {None}
    for sample, choice in message.declined:
        others = (selector.choose(message.profile, sample.path, "", Said(), device) for device in devices)
        is_needed = sample.part is not None or (choice.role not in PRIVATE and sample.place in message.consulted)
        if is_hidden(choice) and not is_needed and all(map(is_hidden, others)):
            places.append(sample.place)
    return places


def is_hidden(choice: Choice) -> bool:
    """An identifier or a state may tell devices apart, or that one is gone, even if it is excluded."""
    is_excluded = choice.why == EXCLUDED and choice.role not in ("identifier", "state")
    return is_excluded or (bool(choice.why) and choice.role in PRIVATE)


def _without_fields(payload: bytes, places: list[Place]) -> bytes:
    """Of line protocol."""
    text = payload.decode(errors="surrogateescape")
    spans = lines.value_spans(text, len(text) - len(text.lstrip(PADDING)))
    return edited(text, [(*spans[place], '"?"') for place in places]).encode(errors="surrogateescape")
