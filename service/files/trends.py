"""Which way each entity's times and readings run, and what that makes of a series."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ..jit import Records
from ..payloads.behaviour import HABIT, Prior, Verdict, observe_all, verdict
from ..payloads.names import names_a_measurement
from ..payloads.readings import Kind
from ..payloads.units import spelled, unit_role
from .names import role

_FEWEST_RISES = 3  # by which a whole file that never falls is taken for a total's


def habits(chunks: Iterable[pl.DataFrame], keys: list[str], entities: int) -> Records:
    """How the numbers behave in the order of these chunks, by entity and then by column."""
    found = np.zeros(entities * len(keys), HABIT)
    for chunk in chunks:
        series = chunk["entity"].fill_null(-1).to_numpy()[:, None] * len(keys) + np.arange(len(keys))
        observe_all(found, series.ravel(), chunk.select(keys).to_numpy(order="c", writable=True).ravel())
    return found


def direction(chunks: Iterable[pl.DataFrame], entities: int) -> tuple[int, int]:
    """How often an entity's time moves on from one row to the next, and how often back."""
    times = habits(chunks, ["t"], entities)
    return int(times["rises"].sum()), int((times["falls"] + times["resets"]).sum())


def _verdict(habit: Records, names: tuple[str, ...], unit: str) -> int:
    is_quantity = unit_role(spelled(unit)) == "measurement" or any(names_a_measurement([name]) for name in names)
    return verdict(habit, 0, (Prior.QUANTITY if is_quantity else Prior.NOTHING).value)


def is_state(name: str, values: pl.Series) -> bool:
    return _verdict(habits([values.to_frame("y").with_columns(entity=0)], ["y"], 1), (name,), "") == Verdict.STATE


def kind(names: tuple[str, ...], unit: str, habit: Records) -> Kind | None:
    """The readings have a say: a meter may be called anything, and "energy" may be the use per hour."""
    if not habit["count"][0]:
        return None
    suggested, judged = {*map(role, names), unit_role(unit)}, _verdict(habit, names, unit)
    rises, falls = int(habit["rises"][0]), int(habit["falls"][0] + habit["resets"][0])
    climbs = judged == Verdict.TOTAL or (judged == Verdict.UNSURE and rises >= _FEWEST_RISES and not habit["falls"][0])
    if "angle" in suggested:
        return "angle"
    return "counter" if climbs or ("counter" in suggested and falls * 2 <= rises) else "measurement"
