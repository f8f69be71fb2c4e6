"""Stages chained over many series."""

import numpy as np

from ..jit import Floats, Ints, Records, kernel
from ..table import Table
from .clock import CLOCK, keep_time
from .spec import Spec, parse
from .stage import SAMPLE, TRAIL_LENGTH, Stage


@kernel
def _leave_trail(samples: Records, position: int) -> None:
    for sample in samples:
        sample.trail[position] = sample.value


class Pipeline:
    """Runs samples through the stages. Its state is in `table`: reserve a row there for each series."""

    def __init__(self, spec: Spec, table: Table | None = None, trail: bool = False) -> None:
        self.stages = parse(spec)
        self.table = table or Table()
        (self.clocks,) = self.table.add([CLOCK])
        closing = [last for stage in reversed(self.stages) if (last := stage.closing())]
        self._steps = [(stage, self.table.add(stage.layout())) for stage in (*self.stages, *closing)]
        self._gates = [stage for stage in self.stages if type(stage).admit is not Stage.admit]
        self._traced = min(len(self.stages), TRAIL_LENGTH) if trail else 0

    @property
    def delay(self) -> int:
        """The most samples that an output waits for."""
        return sum(stage.delay for stage in self.stages)

    @property
    def label(self) -> str:
        return ",".join(stage.label for stage in self.stages)

    def admit(self, values: Floats) -> Floats:
        """The readings, with NaN for those that a stage counts as missing."""
        for gate in self._gates:
            values = gate.admit(values)
        return values

    def run(self, samples: Records) -> Records:
        """Take admitted, finite samples with `row`, `tag`, `stamped`, `ts` and `raw` set. Return the outputs ready."""
        keep_time(self.clocks, samples)
        for position, (stage, state) in enumerate(self._steps):
            samples = stage.run(state, samples)
            if position < self._traced:
                _leave_trail(samples, position)
        return samples

    def finish(self, rows: Ints) -> Records:
        """End these series, and return the outputs that were still held."""
        samples = np.empty(0, SAMPLE)
        for position, (stage, state) in enumerate(self._steps):
            samples = np.concatenate([stage.run(state, samples), stage.finish(state, rows)], dtype=SAMPLE)
            if position < self._traced:
                _leave_trail(samples, position)
        return samples
