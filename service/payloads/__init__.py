"""Bytes in, readings out."""

from .reader import Reader
from .readings import OFFLINE, Description, Directory, Explanation, Kind, Reading, Source
from .rules import Limits, ReadRule, first_rule
from .topics import TopicFilter, matches

__all__ = [
    "OFFLINE",
    "Description",
    "Directory",
    "Explanation",
    "Kind",
    "Limits",
    "ReadRule",
    "Reader",
    "Reading",
    "Source",
    "TopicFilter",
    "first_rule",
    "matches",
]
