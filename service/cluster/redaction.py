"""Keeps secrets out of the journal, which holds messages where a daemon's holds only their readings."""

import re
from functools import reduce
from operator import getitem
from typing import NamedTuple

import numpy as np
from msgspec import json

from ..payloads.formats import lines, senml
from ..payloads.message import PADDING, Message, as_text
from ..payloads.names import PRIVATE
from ..payloads.outlines import kinds_of, outlines
from ..payloads.rewriting.json_values import find_values, positions_of
from ..payloads.rewriting.text import edited
from ..payloads.samples import Place, Sample
from ..payloads.scope import Scope
from ..payloads.selection import EXCLUDED, Choice, Said, Selector

_NUMERIC = re.compile(rb'[-0-9].*|"[-+.:/ TZ0-9]*"').fullmatch  # a JSON value whose digits an outline leaves out
_MOST_REMEMBERED = 100_000


class _Plan(NamedTuple):
    """For JSON with the same names and types. Its parts hold positions among the values."""

    deciding: list[int]  # the values that say what others are, as in {"name": "pin", "value": 1234}
    naming: list[int]  # those of them that do so even if they are numbers
    hidden: dict[int, list[int]]  # by the hash of those


class Redactor:
    """Reading a message in full is slow, so the result is remembered for others like it."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._harmless: set[tuple[Selector, int]] = set()
        self._plans: dict[tuple[Selector, int, int], _Plan] = {}
        self._remembered = 0

    def is_harmless(self, outline: int, selector: Selector) -> bool:
        """Whether it is known that no message with this outline has anything to hide."""
        return (selector, outline) in self._harmless

    def redacted(self, topic: str, payload: bytes, outline: int, selector: Selector) -> bytes:
        """It gives the same readings, and is the same object if there was nothing to hide. Raises a Refusal."""
        if self.is_harmless(outline, selector):
            return payload
        spans, names = find_values(data := np.frombuffer(payload, np.uint8))
        layout = selector, names, kinds_of(data, spans)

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
            if message.syntax == "lines" and (places or message.refused):
                return _without_fields(payload, places, message)
            if message.syntax != "json" or not as_text(payload).startswith(
                ("{", "[")
            ):  # or 555-1234 would fit its plan
                self._harmless.add((selector, outline))
                return payload
            hidden = positions_of(places, payload, spans).tolist()
            if message.document is None:  # SenML, whose names are its texts
                texts = np.flatnonzero(data[spans[:, 0]] == ord('"')).tolist()
                deciding = naming = [at for at in texts if at not in hidden]
            else:
                consulted = _deciding_places(message)
                deciding = sorted(positions_of(consulted, payload, spans).tolist())
                # A number can name an array's element, or a device that a rule singles out, but no quantity.
                in_arrays = [place for place in consulted if int in map(type, place)]
                naming = deciding if selector.devices - {None} else positions_of(in_arrays, payload, spans).tolist()
            if not plan or plan.deciding != deciding:
                plan = self._plans[layout] = _Plan(deciding, naming, {})
            plan.hidden[hashed(deciding)] = hidden
        if hidden:
            return edited(payload, [(start, end, b"null") for start, end in spans[hidden].tolist()])
        if not any(_NUMERIC(payload, *spans[at].tolist()) for at in plan.naming):
            self._make_room()
            self._harmless.add((selector, outline))
        return payload

    def _make_room(self) -> None:
        self._remembered += 1
        if self._remembered > _MOST_REMEMBERED:
            self._remembered = 0
            self._plans.clear()
            self._harmless.clear()


def warm_up() -> None:
    data = np.frombuffer(b"1", np.uint8)
    kinds_of(data, find_values(data)[0])
    outlines([b"1"])


def _deciding_places(message: Message) -> list[Place]:
    """Of a time in digits, only the form matters, and a plan is for one form."""
    times = {sample.stamp_place or () for sample in _samples(message)}.intersection(message.consulted)
    in_digits = (place for place in times if _NUMERIC(json.encode(reduce(getitem, place, message.document))))
    return list(set(message.consulted).difference((found.sample.place for found in message.found), in_digits))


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


def _without_fields(payload: bytes, places: list[Place], message: Message) -> bytes:
    """Of line protocol. What a faulty line holds cannot be told, so it loses all its values, and stays faulty."""
    text = payload.decode(errors="surrogateescape")
    spans = lines.value_spans(text, len(text) - len(text.lstrip(PADDING)))
    edits = [(*spans[place], '"?"') for place in places]
    if message.refused:
        sound = {sample.place[0] for sample in _samples(message)}
        edits += [(*span, "0?") for place, span in spans.items() if place[0] not in sound]
    return edited(text, edits).encode(errors="surrogateescape") if edits else payload


def _samples(message: Message) -> list[Sample]:
    return [*(found.sample for found in message.found), *(sample for sample, _ in message.skipped if sample)]
