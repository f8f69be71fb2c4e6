"""Decides which of the pipeline's results are published, and numbers them."""

import math

import numpy as np

from ..jit import Floats, Ints, Record, Records, inline, kernel
from ..pipeline.stage import Flag
from .records import Tally

# The columns that every output needs, laid out so that two `tolist` calls fetch them all.
TS, VALUE, RAW = range(3)
ROW, SEQ, FLAG, QOS, POSITION = range(5)


@inline
def _rounded(value: float, decimals: float) -> float:
    scale = 10.0 ** abs(decimals)
    result = np.rint(value * scale) / scale if decimals >= 0 else np.rint(value / scale) * scale
    return result + 0.0 if math.isfinite(result) else value  # adding zero turns -0.0 into 0.0


@inline
def _is_withheld(policy: Record, series: Record, value: float, ts: float) -> bool:
    too_small, too_soon = abs(value - series.value) < policy.dead_band, abs(ts - series.value_ts) < policy.min_interval
    return bool(series.published and (too_small or too_soon))


@inline
def _has_settled(policy: Record, series: Record, value: float) -> bool:
    """Whether settling has nothing to add. A counter never settles on a dip, which would be booked as use."""
    return bool(series.published and (value == series.value or (policy.never_falls and value < series.value)))


@kernel
def release(
    policies: Records,
    state: tuple[Records, Records, Records],
    samples: Records,
    floats: Floats,
    ints: Ints,
    tally: Ints,
) -> tuple[int, int]:
    """Fill the columns with the outputs to publish. Returns how many there are, and how many of them have QoS 1."""
    policy, (watches, all_series, history) = policies[0], state
    count = acknowledged = 0
    for position in range(len(samples)):
        sample = samples[position]
        row, flag = sample.row, sample.flag
        watch, series = watches[row], all_series[row]
        value = sample.value if math.isnan(policy.decimals) else _rounded(sample.value, policy.decimals)
        if flag == Flag.SETTLED and _has_settled(policy, series, value):
            continue
        point = history[row, series.remembered % history.shape[1]]
        point.ts, point.raw, point.value, point.flag = sample.ts, sample.raw, value, flag
        series.remembered += 1
        series.outliers += flag == Flag.OUTLIER
        tally[Tally.OUTLIERS.value] += flag == Flag.OUTLIER
        tally[Tally.STEPS.value] += flag == Flag.STEP
        tally[Tally.SETTLED.value] += flag == Flag.SETTLED
        if flag != Flag.SETTLED and _is_withheld(policy, series, value, sample.ts):
            tally[Tally.WITHHELD.value] += 1
            continue
        watch.seq += 1
        series.published, series.value, series.value_ts = True, value, sample.ts
        floats[TS, count], floats[VALUE, count], floats[RAW, count] = sample.ts, value, sample.raw
        ints[ROW, count], ints[SEQ, count], ints[FLAG, count] = row, watch.seq, flag
        ints[QOS, count], ints[POSITION, count] = sample.tag, position
        count += 1
        acknowledged += sample.tag
    tally[Tally.OUTPUTS.value] += count
    return count, acknowledged
