"""A recording as the messages that its sensors might have sent."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import msgspec
import polars as pl

from ..engine.naming import topic_level
from ..messages import Publications
from .recording import Recording

_BATCH = 500


def messages(
    recording: Recording, prefix: str, start: float, speed: float, longest_wait: float
) -> Iterator[tuple[float, Publications]]:
    """Batches, each with the seconds after `start` at which it is due. A row is one JSON message."""
    fields = [recording.sheet.names[key] for key in recording.keys]
    fields = [
        name if ["ts", *fields].count(name) == 1 else name + key
        for name, key in zip(fields, recording.keys, strict=True)
    ]
    topics = ["/".join([prefix, *map(topic_level, series.entity)]) for series in recording.series[:: len(fields)]]
    rows = pl.concat(recording.rows.chunks(recording.newest_first))
    rows = rows.filter(pl.any_horizontal(pl.col(recording.keys).is_not_null()))
    # Entities that follow one another in the file play together, each in its own order.
    rows = rows.with_columns(due=pl.col("t").cum_max().over("entity")).sort("due", maintain_order=True)
    waits = (pl.col("due").diff().fill_null(0) / speed).clip(0, longest_wait)
    stamps = pl.col("t") if recording.timeline.on_calendar else pl.col("t") - pl.col("t").first() + start
    for batch in rows.select(waits.cum_sum().round(2), "entity", stamps, *recording.keys).iter_slices(_BATCH):
        for due, together in groupby(batch.iter_rows(), itemgetter(0)):
            group = Publications([], [], qos=1)
            for _, entity, *numbers in together:
                group.topics.append(topics[entity])
                group.payloads.append(msgspec.json.encode(dict(zip(("ts", *fields), numbers, strict=True))))
            yield due, group
