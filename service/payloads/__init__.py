"""Bytes in, readings out."""

from .reader import Reader
from .readings import OFFLINE, Description, Explanation, Kind, Reading, SeriesTable, Source
from .rules import Limits, ReadRule, first_rule
from .topics import TopicFilter, matches

__all__ = [
    "OFFLINE",
    "Description",
    "Explanation",
    "Kind",
    "Limits",
    "ReadRule",
    "Reader",
    "Reading",
    "SeriesTable",
    "Source",
    "TopicFilter",
    "first_rule",
    "matches",
]
