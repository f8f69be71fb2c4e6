"""MQTT topic filters."""

import re
from functools import lru_cache
from itertools import zip_longest
from typing import Annotated

from pydantic import AfterValidator

_LONGEST_FILTER = 65535


def checked_filter(topic_filter: str) -> str:
    levels = topic_filter.split("/")
    if not topic_filter or not topic_filter.isprintable() or len(topic_filter.encode()) > _LONGEST_FILTER:
        raise ValueError("a topic filter is printable text of 1 to 65,535 bytes")
    if levels[0] in ("$share", "$queue"):
        raise ValueError(
            f"{levels[0]} is refused: a shared subscription deals one sensor's samples out among several clients, "
            "and a filter needs them all"
        )
    if "#" in levels[:-1] or any(len(level) > 1 and has_wildcard(level) for level in levels):
        raise ValueError("in a topic filter, + and # each stand for a whole level, and # comes last")
    return topic_filter


TopicFilter = Annotated[str, AfterValidator(checked_filter)]


def has_wildcard(topic_filter: str) -> bool:
    return "+" in topic_filter or "#" in topic_filter


@lru_cache(maxsize=4096)
def _compiled(topic_filter: str) -> re.Pattern[str]:
    pattern = re.escape(topic_filter).replace(r"\+", "[^/]*").replace(r"/\#", "(?:/.*)?").replace(r"\#", ".*")
    return re.compile(rf"(?!\$){pattern}" if topic_filter.startswith(("+", "#")) else pattern, re.DOTALL)


def matches(topic_filter: str, topic: str) -> bool:
    """As a broker decides it: "a/#" covers "a", and a leading wildcard does not cover "$SYS"."""
    return _compiled(topic_filter).fullmatch(topic) is not None if has_wildcard(topic_filter) else topic_filter == topic


def cover(first: str, second: str) -> str | None:
    """The narrowest filter that covers both, if any topic matches both."""
    if first.startswith("$") != second.startswith("$"):
        return None
    levels: list[str] = []
    for ours, theirs in zip_longest(first.split("/"), second.split("/")):
        if "#" in (ours, theirs):
            return "/".join([*levels, "#"])
        if None in (ours, theirs) or (ours != theirs and "+" not in (ours, theirs)):
            return None
        levels.append(ours if ours == theirs else "+")
    return "/".join(levels)


def overlap(first: str, second: str) -> str | None:
    """The filter for the topics that match both, if any do. A wildcard may be part of a level, as in "pump-+"."""
    if first.startswith("$") != second.startswith("$"):
        return None
    ours, theirs = first.split("/"), second.split("/")
    for at, (one, other) in enumerate(zip_longest(ours, theirs)):
        if "#" in f"{one}{other}":
            return "/".join(ours[:at] + (theirs if "#" in (one or "") else ours)[at:])
        if None in (one, other) or (level := _shared_level(one, other)) is None:
            return None
        ours[at] = level
    return "/".join(ours)


def _shared_level(one: str, other: str) -> str | None:
    for wide, narrow in ((one, other), (other, one)):
        if matches(f"/{wide}", f"/{narrow}"):  # a $ is special only at the start of a topic
            return narrow
    if "+" not in one or "+" not in other:
        return None
    short_head, head = sorted((level.partition("+")[0] for level in (one, other)), key=len)
    short_tail, tail = sorted((level.rpartition("+")[2] for level in (one, other)), key=len)
    return f"{head}+{tail}" if head.startswith(short_head) and tail.endswith(short_tail) else None


def shelf(topic_filter: str) -> str:
    """A key to file it under. Whatever matches a topic lies under that topic, or under its last level."""
    return topic_filter.rpartition("/")[2] if has_wildcard(topic_filter) else topic_filter
