"""SenML in JSON (RFC 8428)."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from ..samples import NO_STAMP, Refusal, Sample, Split
from ..stamps import TimeFormat

UNREAD = "a SenML sum, text or data"

_ABSOLUTE = 2**28  # a smaller time is relative to now
_TIME_FORMAT = TimeFormat()
_NEWEST_VERSION = 10
_VALUES = frozenset(("v", "vb", "vs", "vd", "s"))


class _Record(msgspec.Struct):
    bn: str | None = None
    bt: float | None = None
    bu: str | None = None
    bv: float | None = None
    bver: int = _NEWEST_VERSION
    n: str = ""
    u: str | None = None
    t: float = 0.0
    v: float | msgspec.UnsetType | None = msgspec.UNSET
    vb: bool | None = None


class _PlainRecord(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    bn: str | None = None
    bt: float | None = None
    bu: str | None = None
    bv: Annotated[float, msgspec.Meta(gt=-1e99, lt=1e99)] | None = None  # so that no sum overflows
    bver: int = _NEWEST_VERSION
    n: str | None = None
    u: str | None = None
    t: float = 0.0
    v: float | msgspec.UnsetType = msgspec.UNSET
    vb: bool | None = None
    vs: str | None = None
    s: float | None = None


_decode_plain = msgspec.json.Decoder(list[_PlainRecord]).decode


def absolute(time: float, arrival: float) -> float:
    return time if time >= _ABSOLUTE else arrival + time


def split(payload: bytes) -> Split:
    """A number and a time for each record; or no times, if none has one."""
    skeleton: list[object] = []
    numbers, times, base_time, base_value, timed = [], [], 0.0, 0.0, False
    for one in _decode_plain(payload):
        base_time, base_value = base_time if one.bt is None else one.bt, base_value if one.bv is None else one.bv
        skeleton += one.bn, one.bu, one.bv, one.bver, one.n, one.u, one.vb, one.v is msgspec.UNSET
        numbers.append(0.0 if one.v is msgspec.UNSET else base_value + one.v)
        times.append(base_time + one.t)
        timed = timed or bool(one.bt or one.t)
    return (timed, *skeleton), numbers, times if timed else ()


def is_pack(document: Any) -> bool:
    return (
        type(document) is list
        and all(type(record) is dict for record in document)
        and any("bn" in record or type(record.get("n")) is str for record in document)
        and any(not _VALUES.isdisjoint(record) for record in document)
    )


def read_pack(pack: Any, arrival: float) -> Iterator[Sample]:
    if any(label.endswith("_") for record in pack for label in record):
        raise Refusal("bad_payload", "a SenML label that ends in _ must be understood, and this one is not")
    try:
        records = msgspec.convert(pack, list[_Record], strict=False)
    except (msgspec.ValidationError, OverflowError) as error:
        raise Refusal("bad_payload", f"SenML: {error}") from None
    timed = any(record.bt or record.t for record in records)
    first_units: dict[str, str] = {}  # one name may carry several quantities, which only their units tell apart
    base_name, base_time, base_unit, base_value = "", 0.0, "", 0.0
    for position, (labels, record) in enumerate(zip(pack, records, strict=True)):
        if record.bver > _NEWEST_VERSION:
            raise Refusal("bad_payload", f"SenML versions after {_NEWEST_VERSION} are not understood")
        base_name = base_name if record.bn is None else record.bn
        base_time = base_time if record.bt is None else record.bt
        base_unit = base_unit if record.bu is None else record.bu
        base_value = base_value if record.bv is None else record.bv
        name, time = base_name + record.n, base_time + record.t
        stamp = _TIME_FORMAT.read(absolute(time, arrival), arrival) if timed else NO_STAMP
        if record.v is not msgspec.UNSET:
            value = None if record.v is None else base_value + record.v
            unit = base_unit if record.u is None else record.u
            path = (name, unit) if unit and first_units.setdefault(name, unit) != unit else (name,)
            yield Sample(path, value, stamp, unit=unit, place=(position, "v"), base=base_value)
        elif record.vb is not None:
            yield Sample((name,), record.vb, stamp, place=(position, "vb"))
        elif not _VALUES.isdisjoint(labels):
            yield Sample((name,), None, why=UNREAD, place=(position, min(_VALUES.intersection(labels))))
