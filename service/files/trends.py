"""Which way each entity's times and readings run, and what that makes of a series."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ..jit import Ints
from ..payloads.names import names_a_quantity
from ..payloads.readings import Kind
from .names import role

_RISES_OF_A_COUNTER = 30


def tally(chunks: Iterable[pl.DataFrame], keys: list[str], entities: int) -> Ints:
    """By entity and by column: how many numbers there are, how many rise from the one before, and how many fall."""
    counts = np.zeros((entities * len(keys), 3), np.int64)
    for chunk in chunks:
        chunk = chunk.drop_nulls("entity").sort("entity", maintain_order=True)
        values = chunk.select(keys).to_numpy().T
        series = chunk["entity"].to_numpy() * len(keys) + np.arange(len(keys))[:, None]
        series, values = series[~np.isnan(values)], values[~np.isnan(values)]
        later, follows = series[1:], series[1:] == series[:-1]
        rising, falling = later[follows & (values[1:] > values[:-1])], later[follows & (values[1:] < values[:-1])]
        counts += np.column_stack([np.bincount(some, minlength=len(counts)) for some in (series, rising, falling)])
    return counts.reshape(entities, len(keys), 3)


def kind(names: tuple[str, ...], rises: int, falls: int) -> Kind:
    """The readings have a say: a meter may be called anything, and "energy" may be the use per hour."""
    suggested = set(map(role, names))
    climbs = rises >= max(_RISES_OF_A_COUNTER, falls * 100) and not any(map(names_a_quantity, names))
    if ("counter" in suggested and falls * 2 <= rises) or climbs:
        return "counter"
    return "angle" if "angle" in suggested else "measurement"
