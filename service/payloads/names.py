"""What a field's or a topic's name says about its value."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from .vocabulary import VOCABULARY, Role

# An address, or the "min" of a unit or a period: neither says what is measured.
_NOISE = re.compile(r"urn:dev:\w+:[0-9a-f-]+|(?:(?<=[0-9])|(?<=per)|(?<=[\W_]l)|(?<=^l))[\W_]?min(?![a-z])", re.I)
_WORD = re.compile(r"[kM]Wh|[A-Z]+s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


def branch_role(names: Iterable[str]) -> Role | None:
    """The role of everything below one of these names, as below "cmnd"."""
    for name in names:
        if role := VOCABULARY.branches.get(name.lower()):
            return role
    return None


def is_anonymous(path: Sequence[str]) -> bool:
    """Whether a field leaves it to the topic to say what is measured."""
    return all(name.lower() in VOCABULARY.carriers or name.isdecimal() for name in path)


def name_role(names: Sequence[str], in_payload: bool) -> Role:
    """Go by the last name that says anything: "energy" in meter/energy/l1/value."""
    if len(names) > 1 and names[-2].lower() == "wind" and _role(f"wind {names[-1]}", False) == "angle":
        return "angle"
    qualified = False
    for name in reversed(names):
        if name.isdecimal():
            qualified = True
        elif name.lower() not in VOCABULARY.carriers:
            role = _role(name, in_payload and not qualified)
            if role == "identifier" and qualified:
                return "measurement"  # port/3 is a place
            if role:
                return role
            qualified = True
    return "measurement"


def names_a_quantity(name: str) -> bool:
    words = {word.lower() for word in _WORD.findall(name)}
    return any(names.role == "measurement" and words & names.anywhere for names in VOCABULARY.names)


@lru_cache(maxsize=4096)
def _role(name: str, in_payload: bool) -> Role | None:
    """None if the name holds only numbers and qualifiers."""
    words = [word.lower() for word in _WORD.findall(_NOISE.sub(" ", name))]
    whole = " ".join(words)
    numbered = False
    while words and (words[-1].isdecimal() or words[-1] in VOCABULARY.qualifiers):
        numbered |= words.pop().isdecimal()
    if not words:
        return None
    phrases = {*words, *map(" ".join, pairwise(words))}
    endings = words[-1], " ".join(words[-2:])
    for names in VOCABULARY.names:
        if numbered and names.role in ("identifier", "time"):
            continue  # "port1" is a place, and "AT101" an instrument
        if (
            whole in names.whole
            or (in_payload and whole in names.field)
            or not names.anywhere.isdisjoint(phrases)
            or not names.last.isdisjoint(endings)
            or words[-1].endswith(names.suffix)
        ):
            return names.role
    return "measurement"
