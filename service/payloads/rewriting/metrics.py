"""Changes to a Sparkplug B message."""

from collections.abc import Iterable, Iterator

from ..formats.sparkplug import SIGNED_BITS, wire
from ..samples import Place, Refusal

_UNSIGNED_BITS = {5: 8, 6: 16, 7: 32, 8: 64}
_LARGEST_FLOAT = 3.4028234663852886e38


def with_values(payload: bytes, changes: Iterable[tuple[Place, float]]) -> bytes:
    """Each metric keeps its type. A place is the datatype, and then the metric's position within each template."""
    message = wire().decode(payload)
    for (datatype, first, *others), value in changes:
        metric = message.metrics[first]
        for position in others:
            metric = metric.template_value.metrics[position]
        field = metric.WhichOneof("value")
        setattr(metric, field, _typed(value, field, int(datatype), getattr(metric, field)))
    return bytes(message.SerializeToString())


def alone(payload: bytes, places: Iterable[Place]) -> Iterator[bytes]:
    """For each place, a data message that reports nothing else."""
    message = wire().decode(payload)
    for _, first, *others in places:
        single = wire().Payload(metrics=[message.metrics[first]])
        if message.HasField("timestamp"):
            single.timestamp = message.timestamp
        if (metric := single.metrics[0]).HasField("alias"):
            metric.ClearField("name")  # only a birth may have both
        for position in map(int, others):
            members = metric.template_value.metrics
            del members[position + 1 :], members[:position]
            metric = members[0]
        yield single.SerializeToString()


def seq_of(payload: bytes) -> int | None:
    try:
        message = wire().decode(payload)
    except Refusal:
        return None
    return int(message.seq) if message.HasField("seq") else None


def with_seq(payload: bytes, seq: int) -> bytes:
    message = wire().decode(payload)
    message.seq = seq
    return bytes(message.SerializeToString())


def _typed(value: float, field: str, datatype: int, sent: int) -> float:
    if field == "boolean_value":
        return value >= 0.5
    if field not in ("int_value", "long_value"):
        return min(max(value, -_LARGEST_FLOAT), _LARGEST_FLOAT) if field == "float_value" else value
    width = 32 if field == "int_value" else 64
    if datatype not in SIGNED_BITS:
        return min(max(round(value), 0), (1 << min(width, _UNSIGNED_BITS.get(datatype, width - 1))) - 1)
    bits = min(width, SIGNED_BITS[datatype])
    half = 1 << bits - 1
    is_narrow = half <= sent < 2 * half  # a sender may or may not extend the sign to the field's width
    return min(max(round(value), -half), half - 1) % (1 << (bits if is_narrow else width))
