"""The topics that belong to a series."""

import re
from urllib.parse import quote

from ..payloads.readings import Source
from .settings import OWN_PREFIX

# What would split a level, act as a wildcard or make a broker drop the connection, and the escape character itself.
_NONCHARACTERS = "\ufdd0-\ufdef" + "".join(chr(plane << 16 | low) for plane in range(17) for low in (0xFFFE, 0xFFFF))
_UNSAFE = re.compile(f"[%/+#\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff{_NONCHARACTERS}]")


def topic_level(text: str) -> str:
    return _UNSAFE.sub(lambda match: quote(match[0], safe="", errors="surrogatepass"), text)


def output_topic(prefix: str, source: Source) -> str:
    levels = [*source.key, source.field] if source.path else source.key
    return "/".join([prefix, source.topic, *map(topic_level, levels)])


def availability_topic(output: str) -> str:
    return f"{OWN_PREFIX}/availability/{output}"
