"""InfluxDB line protocol."""

import re
from collections.abc import Iterator

from line_protocol_parser import LineFormatError, parse_line

from ..samples import Refusal, Sample
from ..stamps import TimeFormat
from .tree import tags

_NAME = r"(?:[^\s\\,=]|\\.)++"
_START = re.compile(rf"(?:#[^\n]*+\n\s*+)*+{_NAME}(?:,(?:[^\s\\]|\\.)++)? ++{_NAME}=[-+.0-9\"tTfF]")


def is_line_protocol(text: str) -> bool:
    return _START.match(text) is not None


def read_lines(text: str, time_format: TimeFormat, arrival: float) -> Iterator[Sample | Refusal]:
    """A faulty line costs only itself."""
    for line in filter(None, map(str.strip, text.split("\n"))):
        try:
            point = parse_line(line)
        except (LineFormatError, ValueError) as error:
            yield Refusal("bad_payload", f"line protocol: {error}")
            continue
        if point:
            key, stamp = (point["measurement"], tags(point["tags"])), time_format.read(point["time"], arrival)
            for name, value in point["fields"].items():
                yield Sample((name,), value, stamp, key if point["tags"] else key[:1])
