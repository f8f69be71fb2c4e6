"""A message's outline: a hash of all but its readings and times, quick enough to take of every message.

Whatever can name something counts in full, digits and all: fields' names, tags, and texts that have letters.
"""

from collections.abc import Sequence

import numpy as np

from ..jit import Ints, inline, kernel
from .rewriting.json_values import Bytes

_QUOTE, _BACKSLASH, _MINUS, _POINT, _COLON, _EQUALS, _SPACE, _NEWLINE, _ZERO, _BRACE, _BRACKET = b'"\\-.:= \n0{['
_IS_DIGIT, _IN_A_DATE, _IN_A_LIST, _IS_EXPONENT = (
    np.array([byte in characters for byte in range(256)])
    for characters in (b"0123456789", b"0123456789-+.:/ TZ", b"0123456789.,=", b"eE")
)
_EPOCH_DIGITS = 9  # a number with so many may be a time
_NUMBER = 256  # stands for one, as no byte can
_BLANK = np.uint64(0xCBF29CE484222325)


def outlines(payloads: Sequence[bytes]) -> list[int]:
    sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
    found: list[int] = _outlines(np.frombuffer(b"".join(payloads), np.uint8), sizes).tolist()
    return found


@inline
def _mixed(digest: np.uint64, symbol: int) -> np.uint64:
    """FNV-1a."""
    return (digest ^ np.uint64(symbol)) * np.uint64(0x100000001B3)


@inline
def _with_text(digest: np.uint64, data: Bytes, start: int, end: int, has_digits: bool) -> np.uint64:
    for at in range(start, end):
        digest = _mixed(digest, data[at] if has_digits or not _IS_DIGIT[data[at]] else _ZERO)
    return digest


@inline
def _after_digits(data: Bytes, at: int, end: int) -> int:
    while at < end and _IS_DIGIT[data[at]]:
        at += 1
    return at


@inline
def _number_at(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Where it ends, which is `start` if there is none, and the symbol for it."""
    first = start + 1 if start < end and data[start] == _MINUS else start
    at = _after_digits(data, first, end)
    if at == first:
        return start, 0
    symbol = _NUMBER + (at - first if at - first >= _EPOCH_DIGITS else 0)
    if at + 1 < end and data[at] == _POINT and _IS_DIGIT[data[at + 1]]:
        at = _after_digits(data, at + 1, end)
    if at + 2 < end and _IS_EXPONENT[data[at]] and data[at + 1] == _MINUS and _IS_DIGIT[data[at + 2]]:
        at = _after_digits(data, at + 2, end)
    return at, symbol


@inline
def _string_at(data: Bytes, start: int, end: int) -> tuple[int, bool]:
    """Where it ends, and whether it could be a date or a number."""
    at, is_plain = start + 1, True
    while at < end and data[at] != _QUOTE:
        is_plain = is_plain and _IN_A_DATE[data[at]]
        at += 2 if data[at] == _BACKSLASH else 1
    return min(at + 1, end), is_plain


@inline
def _after_spaces(data: Bytes, at: int, end: int) -> int:
    while at < end and data[at] <= _SPACE:
        at += 1
    return at


@kernel
def _of_json(data: Bytes, at: int, end: int) -> np.uint64:
    digest = _BLANK
    while at < end:
        if data[at] == _QUOTE:
            after, is_plain = _string_at(data, at, end)
            following = _after_spaces(data, after, end)
            is_name = following < end and data[following] == _COLON
            digest = _with_text(digest, data, at, after, is_name or not is_plain)
        else:
            after, symbol = _number_at(data, at, end)
            digest = _mixed(digest, symbol if after > at else data[at])
        at = max(after, at + 1)
    return digest


@kernel
def _of_lines(data: Bytes, at: int, end: int) -> np.uint64:
    """Of line protocol. Any other text counts in full."""
    digest, is_in_fields, has_field = _BLANK, False, False
    while at < end:
        byte = data[at]
        digest, at = _mixed(digest, byte), at + 1
        if byte == _BACKSLASH and at < end and data[at] != _NEWLINE:
            digest, at = _mixed(digest, data[at]), at + 1
        elif byte == _NEWLINE:
            at, is_in_fields, has_field = _after_spaces(data, at, end), False, False
        elif byte == _EQUALS and is_in_fields and at < end and data[at] == _QUOTE:
            after = _string_at(data, at, end)[0]
            digest, at, has_field = _with_text(digest, data, at, after, False), after, True
        elif (byte == _EQUALS and is_in_fields) or (byte == _SPACE and has_field):
            at, symbol = _number_at(data, at, end)
            digest, has_field = _mixed(digest, symbol), True
        elif byte == _SPACE:
            is_in_fields = True
    return digest


@kernel
def _of_text(data: Bytes, start: int, end: int) -> np.uint64:
    """A lone number, perhaps in quotes or with a unit, is a reading. Several could be a position, or a phone's."""
    first = start + 1 if start < end and data[start] == _QUOTE else start
    after, symbol = _number_at(data, first, end)
    is_alone = after > first
    for at in range(after, end):
        is_alone = is_alone and not _IN_A_LIST[data[at]]
    if is_alone:
        return _with_text(_mixed(_BLANK, symbol), data, after, end, True)
    return _of_lines(data, start, end)


@kernel
def _outlines(data: Bytes, sizes: Ints) -> Ints:
    found, end = np.empty(len(sizes), np.int64), 0
    for message in range(len(sizes)):
        start, end = _after_spaces(data, end, end + sizes[message]), end + sizes[message]
        is_json = start < end and (data[start] == _BRACE or data[start] == _BRACKET)
        digest = _of_json(data, start, end) if is_json else _of_text(data, start, end)
        found[message] = digest >> np.uint64(1)
    return found


@kernel
def kinds_of(data: Bytes, spans: Ints) -> int:
    """A hash of which of JSON's values are texts, numbers or words, and of which could be times."""
    digest = _BLANK
    for value in range(len(spans)):
        start, end = spans[value, 0], spans[value, 1]
        after, symbol = _number_at(data, start, end)
        if data[start] == _QUOTE and end - start > _EPOCH_DIGITS and _string_at(data, start, end)[1]:
            digest = _with_text(digest, data, start, end, False)
        else:
            digest = _mixed(digest, symbol if after > start else data[start])
    return int(digest >> np.uint64(1))
