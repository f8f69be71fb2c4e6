"""Tukey's way of writing a chain of filters, such as 3RH."""

import re

# A number is one width, except that 33, 53, 333 and so on are medians in turn, as Tukey wrote them. 033 is a width.
_FILTER = re.compile(r"3R|H|[35](?=3+(?![0-9]))|[0-9]+")


def split(chain: str) -> list[str]:
    """Each filter as "3R", "H" or a median's width. Empty if this is no such chain."""
    filters = _FILTER.findall(chain)
    return filters if "".join(filters) == chain else []
