"""The words that are common to all vendors."""

import tomllib
from importlib.resources import files
from typing import Literal

import msgspec

Role = Literal[
    "measurement",
    "angle",
    "counter",
    "identifier",
    "state",
    "setting",
    "peak",
    "time",
    "diagnostic",
    "command",
    "output",
    "secret",
    "place",
]


class Names(msgspec.Struct, forbid_unknown_fields=True):
    role: Role
    anywhere: frozenset[str] = frozenset()
    last: frozenset[str] = frozenset()
    whole: frozenset[str] = frozenset()
    field: frozenset[str] = frozenset()
    suffix: tuple[str, ...] = ()
    stems: tuple[str, ...] = ()


class Vocabulary(msgspec.Struct, forbid_unknown_fields=True):
    missing: frozenset[str]
    states: dict[str, float]
    offline: dict[str, frozenset[str]]
    times: tuple[str, ...]
    possible_times: tuple[str, ...]
    labels: tuple[str, ...]
    senders: tuple[str, ...]
    places: tuple[str, ...]
    subjects: tuple[str, ...]
    datatypes: frozenset[str]
    quality_fields: frozenset[str]
    events: frozenset[str]
    counter_units: frozenset[str]
    measuring_units: frozenset[str]
    conversions: dict[str, tuple[str, float, float]]
    unit_fields: tuple[str, ...]
    units: tuple[str, ...]
    spellings: dict[str, str]
    device_classes: dict[str, str]
    named_classes: dict[str, dict[str, str]]
    carriers: frozenset[str]
    message_kinds: frozenset[str]
    qualifiers: frozenset[str]
    bookings: frozenset[str]
    branches: dict[str, Role]
    names: tuple[Names, ...]
    quantities: Names


VOCABULARY = msgspec.convert(tomllib.loads((files(__package__) / "vocabulary.toml").read_text("utf-8")), Vocabulary)
