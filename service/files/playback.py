"""A recording as the messages that its sensors might have sent."""

import heapq
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from ..engine.naming import topic_level
from ..messages import Publications
from .names import distinct
from .recording import Recording

_BATCH = 500


def messages(
    recording: Recording, prefix: str, start: float, speed: float, longest_wait: float
) -> Iterator[tuple[float, Publications]]:
    """Batches, each with the seconds after `start` at which it is due. A row is one JSON message."""
    fields = distinct([recording.sheet.names[key] for key in recording.keys], taken={"ts"})
    topics = ["/".join([prefix, *map(topic_level, series.entity)]) for series in recording.series[:: len(fields)]]

    def timed() -> Iterator[tuple[float, str, bytes]]:
        waited, previous, shift = 0.0, None, 0.0
        for due, t, entity, *values in _in_playing_order(recording):
            if previous is not None:
                waited += min((due - previous) / speed, longest_wait)
            elif not recording.timeline.on_calendar:
                shift = start - t
            previous = due
            payload = {"ts": t + shift, **dict(zip(fields, values, strict=True))}
            yield round(waited, 2), topics[int(entity)], msgspec.json.encode(payload)

    for due, together in groupby(timed(), itemgetter(0)):
        while batch := list(islice(together, _BATCH)):
            yield due, Publications([row[1] for row in batch], [row[2] for row in batch], qos=1)


def _in_playing_order(recording: Recording) -> Iterator[list[float]]:
    """Entities that follow one another in the file play together, each in its own order: a merge sort on disk."""
    latest = np.full(len(recording.series), -np.inf)  # by entity
    runs: list[Iterator[list[float]]] = []
    for chunk in recording.in_order():
        read = chunk.select(pl.any_horizontal(pl.col(recording.keys).is_not_null())).to_series()
        chunk = chunk.filter(read)
        entity = chunk["entity"].to_numpy()
        due = np.maximum(chunk.select(pl.col("t").cum_max().over("entity"))["t"].to_numpy(), latest[entity])
        np.maximum.at(latest, entity, due)
        rows = np.column_stack([due, chunk.select("t", "entity").to_numpy(), recording.readings(chunk)])
        path = Path(str(recording.rows.folder), f"run{len(runs)}")
        rows[np.argsort(due, kind="stable")].tofile(path)
        runs.append(_rows(path, rows.shape[1]))
    return heapq.merge(*runs, key=itemgetter(0))


def _rows(path: Path, width: int) -> Iterator[list[float]]:
    for offset in range(0, path.stat().st_size, _BATCH * width * 8):
        yield from np.fromfile(path, count=_BATCH * width, offset=offset).reshape(-1, width).tolist()
