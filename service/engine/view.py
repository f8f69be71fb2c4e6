"""Reading the engine from outside. Whatever is returned is a copy, which another thread may keep.

The values of a secret or a position are never given.
"""

import math
from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np

from ..jit import Floats, Ints, Records
from ..payloads.readings import Source
from ..pipeline.stage import Flag, Stage
from .core import Engine
from .group import Group
from .records import Presence

_NOISE_POINTS = 96
_NOISE_QUANTILE = 0.8  # high enough for coarsely rounded readings, and low enough to miss the spikes
_SECOND_DIFFERENCE = 1.2816 * math.sqrt(6)  # that quantile of its size, for normal noise of deviation one


class Summary(msgspec.Struct):
    """One series, named by its output topic. NaN stands for what is not known yet."""

    name: str
    source: Source
    kind: str
    evidence: str
    pipeline: str
    delay: int
    state: str
    value: float
    raw: float
    arrival: float
    interval: float
    noise: float
    samples: int
    outliers: int


class Recent(NamedTuple):
    """A series' newest points, oldest first, and how they were treated."""

    points: Records
    end: int  # how many points it has ever had
    source: Source
    stages: tuple[Stage, ...]
    stamped: bool


class Latest(NamedTuple):
    """The present of several series, as columns."""

    names: list[str]
    sources: list[Source]
    presence: Ints
    value: Floats
    raw: Floats
    arrival: Floats
    outliers: Ints


class View:
    """One engine, and with it those of a worker's partitions, which come and go."""

    def __init__(self, engine: Engine, partitions: Collection[Engine] = ()) -> None:
        self.settings = engine.settings
        self._engine, self._partitions = engine, partitions

    def __contains__(self, name: str) -> bool:
        return any(name in engine.directory.numbers for engine in self._engines)

    @property
    def tally(self) -> Ints:
        return sum((engine.tally for engine in self._partitions), self._engine.tally.copy())

    @property
    def stage_seconds(self) -> float:
        return sum(engine.stage_seconds for engine in self._engines)

    @property
    def series_limit(self) -> int:
        return self.settings.limits.series * max(len(self._partitions), 1)

    def names(self) -> list[str]:
        return list(chain.from_iterable(engine.directory.numbers for engine in self._engines))

    def census(self) -> dict[str, int]:
        """How many series are in each state."""
        counts = np.zeros(len(Presence), np.int64)
        for group in self._groups:
            counts += np.bincount(group.statuses["presence"][group.statuses["serial"] > 0], minlength=len(Presence))
        return {presence.name.lower(): int(counts[presence]) for presence in Presence}

    def oldest(self, count: int) -> list[Latest]:
        """The series that came first, group by group: a choice that newcomers and restarts do not change."""
        groups = self._groups
        serials = np.concatenate([np.empty(0, np.int64), *(group.statuses["serial"] for group in groups)])
        serials = serials[serials > 0]
        end = np.partition(serials, count)[count] if count < len(serials) else math.inf
        chosen = ((group.statuses["serial"] > 0) & (group.statuses["serial"] < end) for group in groups)
        return [_latest(group, np.flatnonzero(mask)) for group, mask in zip(groups, chosen, strict=True)]

    def summary(self, name: str) -> Summary:
        group, row = self._locate(name)
        series, source = group.series[row], group.sources[row]
        return Summary(
            name=name,
            source=source,
            kind=group.kind(row),
            evidence=group.evidence(row),
            pipeline=group.pipeline.label,
            delay=group.pipeline.delay,
            state=Presence(group.statuses["presence"][row]).name.lower(),
            value=float(series["value"]) if series["published"] and not source.private else math.nan,
            raw=float(series["raw"]) if series["samples"] and not source.private else math.nan,
            arrival=float(series["arrival"]) or math.nan,
            interval=float(group.pipeline.clocks["interval"][row]) or math.nan,
            noise=_noise(self.recent(name, _NOISE_POINTS).points),
            samples=int(series["samples"]),
            outliers=int(series["outliers"]),
        )

    def recent(self, name: str, most: int) -> Recent:
        group, row = self._locate(name)
        end = 0 if group.sources[row].private else int(group.series["remembered"][row])
        positions = np.arange(end - min(end, most, group.history.shape[1]), end)
        points = group.history[row, positions % group.history.shape[1]]
        return Recent(
            points, end, group.sources[row], group.pipeline.stages, bool(group.pipeline.clocks["stamped"][row])
        )

    @property
    def _engines(self) -> list[Engine]:
        return [self._engine, *self._partitions]

    @property
    def _groups(self) -> list[Group]:
        return [group for engine in self._engines for group in engine.directory.groups]

    def _locate(self, name: str) -> tuple[Group, int]:
        directory = next(engine.directory for engine in self._engines if name in engine.directory.numbers)
        return directory.locate(directory.numbers[name])


def _latest(group: Group, rows: Ints) -> Latest:
    series, listed = group.series, rows.tolist()
    sources, heard = [group.sources[row] for row in listed], series["samples"][rows] > 0
    public = np.array([not source.private for source in sources], bool)
    return Latest(
        names=[group.topics[row] for row in listed],
        sources=sources,
        presence=group.statuses["presence"][rows],
        value=np.where(series["published"][rows] & public, series["value"][rows], np.nan),
        raw=np.where(heard & public, series["raw"][rows], np.nan),
        arrival=np.where(heard, series["arrival"][rows], np.nan),
        outliers=series["outliers"][rows],
    )


def _noise(points: Records) -> float:
    """The deviation of ordinary readings, from second differences, which a trend does not enter."""
    raw = points["raw"][points["flag"] == Flag.OK.value]
    with np.errstate(over="ignore", invalid="ignore"):
        bends = np.sort(np.abs(raw[2:] - 2 * raw[1:-1] + raw[:-2]))
    return float(bends[int(_NOISE_QUANTILE * len(bends))]) / _SECOND_DIFFERENCE if len(bends) > 4 else math.nan
