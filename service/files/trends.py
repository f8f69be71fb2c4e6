"""Which way each entity's times and readings run, and what that makes of a series."""

from collections.abc import Iterable

import polars as pl

from ..payloads.names import names_a_quantity
from ..payloads.readings import Kind
from .names import role

_RISES_OF_A_COUNTER = 30


def tally(chunks: Iterable[pl.DataFrame], keys: list[str]) -> pl.DataFrame:
    """A row for each entity, in order, with `count:<key>`, `up:<key>` and `down:<key>` for each of these columns."""
    entity, counts = pl.col("entity"), []
    for key in keys:
        value = pl.col(key).fill_nan(None)
        follows = pl.when(value.is_not_null()).then(entity).forward_fill().shift() == entity
        step = value - value.forward_fill().shift()
        marks = {"count": value.is_not_null(), "up": follows & (step > 0), "down": follows & (step < 0)}
        counts += [mark.alias(f"{name}:{key}") for name, mark in marks.items()]
    total: list[pl.DataFrame] = []
    for chunk in chunks:
        marked = chunk.lazy().drop_nulls("entity").sort("entity", maintain_order=True).select(entity, *counts)
        total = [pl.concat([*total, marked.group_by("entity").sum().collect()]).group_by("entity").sum()]
    return total[0].sort("entity")


def kind(names: tuple[str, ...], rises: int, falls: int) -> Kind:
    """The readings have a say: a meter may be called anything, and "energy" may be the use per hour."""
    suggested = set(map(role, names))
    climbs = rises >= max(_RISES_OF_A_COUNTER, falls * 100) and not any(map(names_a_quantity, names))
    if ("counter" in suggested and falls * 2 <= rises) or climbs:
        return "counter"
    return "angle" if "angle" in suggested else "measurement"
