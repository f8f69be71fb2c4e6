"""What a unit says of its value, and how to get from one unit to another."""

from functools import lru_cache

from .notation import scales
from .vocabulary import VOCABULARY, Role

_LONGEST = 32


def spelled(unit: str) -> str:
    """As Home Assistant wants it."""
    return VOCABULARY.spellings.get(unit, unit.strip()[:_LONGEST])


def device_class_of(unit: str, name: str) -> str:
    """Home Assistant's, where the unit leaves no doubt, or none beside a word of the name."""
    words = VOCABULARY.named_classes.get(unit, {})
    return VOCABULARY.device_classes.get(unit) or next((words[word] for word in words if word in name.lower()), "")


def unit_role(unit: str) -> Role | None:
    """None for a unit such as litres, which a level and a total share."""
    if unit in ("lat", "lon"):  # SenML's
        return "place"
    if unit.lower() in VOCABULARY.counter_units:
        return "counter"
    measures = unit in VOCABULARY.device_classes or unit in VOCABULARY.measuring_units or "/" in unit
    return "measurement" if measures else None


@lru_cache(maxsize=256)
def conversion(unit: str, wanted: str) -> tuple[float, float]:
    """A factor and an offset. They change nothing unless both units are known to measure the same."""
    if unit in scales(wanted):
        return scales(wanted)[unit], 0.0
    (base, size, zero), (other, other_size, other_zero) = (
        VOCABULARY.conversions.get(one, (one, 1.0, 0.0)) for one in (unit, wanted)
    )
    if base not in scales(other):
        return 1.0, 0.0
    return size * scales(other)[base] / other_size, (zero - other_zero) / other_size
