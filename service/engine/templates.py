"""Templates for output topics, such as "clean/{topic}/{field}"."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from ..options import near_miss
from ..payloads.readings import Source
from .naming import topic_level

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_WORDS = "prefix", "topic", "key", "field"
_LEVEL = re.compile(r"[1-9][0-9]?")
_LONGEST = 256
_MOST_KEY_PARTS = 4  # in the search for loops


def _checked(text: str) -> str:
    for word in _PLACEHOLDER.findall(text):
        if word not in _WORDS and not _LEVEL.fullmatch(word):
            raise ValueError(f"unknown placeholder {{{word}}}: {near_miss(word, _WORDS)}, or a level such as {{2}}")
    if not text.isprintable() or len(text) > _LONGEST or set("+#{}") & set(_PLACEHOLDER.sub("", text)):
        raise ValueError('a template is a topic without wildcards, such as "clean/{topic}/{field}"')
    if not text or text.startswith(("{field}", "{key}")):
        raise ValueError("a template starts with fixed text, the prefix or a part of the topic")
    return text


TemplateText = Annotated[str, AfterValidator(_checked)]


class Template(NamedTuple):
    """A key or field that the text has no place for is added, so that no two series share a topic."""

    prefix: str
    text: str = ""  # empty for the usual topics
    names_field: bool = False  # the text is meant for one field, which it therefore need not hold

    def topic_of(self, source: Source) -> str:
        key = [topic_level(part) for part in source.key]
        return self.filled(source.topic, key, topic_level(source.field) if source.path else None)

    def filled(self, topic: str, key: Sequence[str] = (), field: str | None = None) -> str:
        """A level that would hold only an absent key or field is left out."""
        if not self.text:
            return "/".join([self.prefix, topic, *key, *([] if field is None else [field])])
        parts = {"prefix": self.prefix, "topic": topic, "key": "/".join(key), "field": field or ""}
        parts |= {str(number): level for number, level in enumerate(topic.split("/"), 1)}
        absent = {"{key}": not key, "{field}": field is None}
        levels = self.text.split("/")
        if "{field}" not in self.text and not self.names_field:
            levels.append("{field}")
        if "{key}" not in self.text:
            levels.insert(next((at for at, level in enumerate(levels) if "{field}" in level), len(levels)), "{key}")
        text = "/".join(level for level in levels if not absent.get(level))
        return _PLACEHOLDER.sub(lambda match: parts.get(match[1], ""), text)

    def filters(self, topic_filter: str, has_fields: bool) -> Iterator[str]:
        """Between them, they cover the outputs for all the topics that a filter covers."""
        for key_parts in range(_MOST_KEY_PARTS + 1 if has_fields else 1):
            for field in (None, "+")[: 1 + has_fields]:
                levels = self.filled(topic_filter, ["+"] * key_parts, field).split("/")
                levels = ["#" if "#" in level else "+" if "+" in level else level for level in levels]
                yield "/".join(levels[: levels.index("#") + 1] if "#" in levels else levels)

    def lacks(self, topic_filter: str) -> str:
        """A placeholder without which two of the filter's topics would get the same output topic, or ""."""
        if not self.text or "{topic}" in self.text:
            return ""
        levels = topic_filter.split("/")
        wanted = [f"{{{number}}}" for number, level in enumerate(levels, 1) if level == "+"]
        return "{topic}" if "#" in levels else next((one for one in wanted if one not in self.text), "")

    def run_together(self, topic_filter: str) -> str:
        """A level that blurs which topic it came from, as "{1}-{2}" does with a-b/c and a/b-c, or ""."""
        wild = {str(number) for number, level in enumerate(topic_filter.split("/"), 1) if level == "+"}
        used = {level: wild.intersection(_PLACEHOLDER.findall(level)) for level in self.text.split("/")}
        alone = {number for numbers in used.values() if len(numbers) == 1 for number in numbers}
        blurred = (level for level, numbers in used.items() if len(numbers - alone) > 1)
        return "" if "{topic}" in self.text else next(blurred, "")

    def deepest_level(self) -> int:
        return max((int(word) for word in _PLACEHOLDER.findall(self.text) if word.isdigit()), default=0)
