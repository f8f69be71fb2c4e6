"""What a field's or a topic's name says about its value."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from .vocabulary import VOCABULARY, Names, Role

PRIVATE: tuple[Role, ...] = ("secret", "place")

# An address, or the "min" of a unit or a period: neither says what is measured.
_NOISE = re.compile(r"urn:dev:\w+:[0-9a-f-]+|(?:(?<=[0-9])|(?<=per)|(?<=[\W_]l)|(?<=^l))[\W_]?min(?![a-z])", re.I)
_WORD = re.compile(r"[kM]Wh|[A-Z]+s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_QUALIFIERS = VOCABULARY.qualifiers | VOCABULARY.bookings
_SECRETS = next(names for names in VOCABULARY.names if names.role == "secret")
_PLURAL = 2  # letters that may follow a stem
_DISTINCTIVE = 6  # letters, from which a word is seldom the end of another by chance


class _Words(NamedTuple):
    whole: str
    core: tuple[str, ...]  # without its closing numbers and qualifiers
    numbered: bool


def branch_role(names: Iterable[str]) -> Role | None:
    """The role of everything below one of these names, as below "cmnd"."""
    for name in names:
        if role := VOCABULARY.branches.get(name.lower()):
            return role
    return None


@lru_cache(maxsize=4096)
def holds_secrets(name: str) -> bool:
    """Whether a name can only be a secret's. "passwords" is, but a "phone" has a battery and a "secretary" a room."""
    name = " ".join(_words(name).core)
    return any(found.end() + _PLURAL >= len(name) for found in _stems(_SECRETS.stems).finditer(name))


def names_an_event(name: str) -> bool:
    return not VOCABULARY.events.isdisjoint(_words(name).core[-1:])


def is_anonymous(path: Sequence[str]) -> bool:
    """Whether a field leaves it to the topic to say what is measured."""
    return all(name.lower() in VOCABULARY.carriers or name.isdecimal() for name in path)


def name_role(names: Sequence[str], in_payload: bool) -> Role:
    """Go by the last name that says anything: "energy" in meter/energy/l1/value."""
    if len(names) > 1 and names[-2].lower() == "wind" and _role(f"wind {names[-1]}", False) == "angle":
        return "angle"
    if len(names) > 1 and names[-2].lower() in ("position", "pos") and names[-1] in ("0", "1") and in_payload:
        return "place"
    qualified = False
    for name in reversed(names):
        if name.isdecimal():
            qualified = True
        elif name.lower() not in VOCABULARY.carriers:
            role = _role(name, in_payload and not qualified)
            if qualified and (role == "identifier" or (name.lower() == "pin" and not in_payload)):
                return "measurement"  # port/3 is a place
            if role:
                return role
            qualified = True
    return "measurement"


def names_a_quantity(name: str) -> bool:
    words = {word.lower() for word in _WORD.findall(name)}
    return any(names.role == "measurement" and words & names.anywhere for names in VOCABULARY.names)


def names_a_measurement(names: Sequence[str]) -> bool:
    """Whether the last name that says anything says what is measured, and is not merely unknown."""
    for name in reversed(names):
        if not is_anonymous([name]) and (words := _words(name)).core:
            is_booked = not VOCABULARY.bookings.isdisjoint(words.whole.split())  # "power_consumed" may be in kWh
            may_be_total = is_booked and words.core[-1] in VOCABULARY.quantities.last
            return not may_be_total and _matches(VOCABULARY.quantities, words, in_payload=False)
    return False


@lru_cache(maxsize=4096)
def _words(name: str) -> _Words:
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", name)))
    words = [word.lower() for word in _WORD.findall(_NOISE.sub(" ", plain))]
    whole, numbered = " ".join(words), False
    while words and (words[-1].isdecimal() or words[-1] in _QUALIFIERS):
        numbered |= words.pop().isdecimal()
    return _Words(whole, tuple(words), numbered)


@lru_cache
def _suffixes(last: frozenset[str], suffix: tuple[str, ...]) -> tuple[str, ...]:
    return (*suffix, *(joined for phrase in last if len(joined := phrase.replace(" ", "")) >= _DISTINCTIVE))


@lru_cache
def _stems(stems: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(" ?".join(stem.replace(" ", "")) if " " in stem else stem for stem in stems))


def _matches(names: Names, words: _Words, in_payload: bool) -> bool:
    whole, core, numbered = words
    if names.stems and _stems(names.stems).search(" ".join(core)):
        return True
    if numbered and (names.role in ("identifier", "time") or core == ("pin",)):
        return False  # "port1" and "pin4" are places, and "AT101" is an instrument
    return (
        whole in names.whole
        or (in_payload and whole in names.field)
        or not names.anywhere.isdisjoint((*core, *map(" ".join, pairwise(core))))
        or not names.last.isdisjoint((core[-1], " ".join(core[-2:])))
        or core[-1].endswith(_suffixes(names.last, names.suffix))
    )


@lru_cache(maxsize=4096)
def _role(name: str, in_payload: bool) -> Role | None:
    """None if the name holds only numbers and qualifiers."""
    if not (words := _words(name)).core:
        return None
    role: Role = next((names.role for names in VOCABULARY.names if _matches(names, words, in_payload)), "measurement")
    return "measurement" if role == "place" and names_a_measurement([name]) else role  # "accel_lat" is lateral
