"""Which way each entity's times and readings run, and what that makes of a series."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import polars as pl

from ..inputs import as_floats
from ..jit import Floats, Ints, Records
from ..payloads.behaviour import HABIT, Prior, Verdict, is_angle, observe_all, verdict
from ..payloads.names import names_a_measurement
from ..payloads.readings import Kind
from ..payloads.units import spelled, unit_role
from .names import role

_FEWEST_RISES = 2  # one alone is a step
_RISES_PER_DIP = 8


def by_column(numbers: pl.Series, width: int) -> Ints:
    """A grid that numbers each row's cells, or each entity's series, from `width` times its own number."""
    column = numbers.to_numpy(writable=True)[:, None]
    return column if width == 1 else column * width + np.arange(width)


def observe(habits: Records, entity: pl.Series, values: Floats) -> None:
    """Add rows of values, oldest first, to their habits, which are by entity and then by column."""
    observe_all(habits, by_column(entity, values.shape[1]).ravel(), as_floats(values.ravel(), "values"))


def is_shuffled(later: int, earlier: int) -> bool:
    """Given how often the time moves on from one row to the next, and how often back."""
    return bool(min(later, earlier) > max(2, (later + earlier) / 4))


def direction(chunks: Iterable[pl.DataFrame], entities: int) -> tuple[int, int]:
    """How often an entity's time moves on from one row to the next, and how often back."""
    times = np.zeros(entities, HABIT)
    for chunk in chunks:
        observe(times, chunk["entity"], chunk["t"].to_numpy()[:, None])
    return int(times["rises"].sum()), int((times["falls"] + times["resets"]).sum())


@lru_cache(maxsize=256)
def _prior(names: tuple[str, ...], unit: str) -> int:
    is_quantity = unit_role(spelled(unit)) == "measurement" or any(names_a_measurement([name]) for name in names)
    return (Prior.QUANTITY if is_quantity else Prior.NOTHING).value


def is_state(name: str, values: Floats) -> bool:
    habit = np.zeros(1, HABIT)
    observe_all(habit, np.zeros(len(values), np.int64), values)
    return verdict(habit, 0, _prior((name,), "")) == Verdict.STATE


def kind(names: tuple[str, ...], unit: str, habit: Records) -> Kind | None:
    """The readings have a say: a meter may be called anything, and "energy" may be the use per hour."""
    if not habit["count"][0]:
        return None
    suggested, judged = {*map(role, names), unit_role(unit)}, verdict(habit, 0, _prior(names, unit))
    rises, falls = int(habit["rises"][0]), int(habit["falls"][0] + habit["resets"][0])
    # The daemon would pass on unchanged what may yet prove a total. A file has no more to show, so it counts as one.
    may_climb = judged == Verdict.UNSURE and rises >= max(_FEWEST_RISES, _RISES_PER_DIP * int(habit["falls"][0]))
    climbs = judged == Verdict.TOTAL or may_climb
    may_turn = not climbs and (_prior(names, unit) == Prior.NOTHING or spelled(unit) == "°")
    if "angle" in suggested or (may_turn and is_angle(habit[0])):
        return "angle"
    return "counter" if climbs or ("counter" in suggested and falls * 2 <= rises) else "measurement"
