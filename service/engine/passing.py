"""Passes a reading through in place of the filters' output, while its series may be a total, a time or a state.

The filters run all the while, so they are warm when a series proves to be a measurement.
"""

import numpy as np

from ..jit import Record, Records, inline, kernel
from ..payloads.behaviour import Prior, Verdict, is_known_code, is_reset, judge, observe
from ..pipeline.stage import Flag
from .records import MUTED, Trust

_LARGEST_STATE, _LARGEST_CODE = 16, 255
_WILD = 2  # times the last reading
_HARMLESS = 10  # a total that starts near zero doubles often, by less than this
_RISES_BEFORE_A_RESET = 8


@inline
def _is_glitch(habit: Record, raw: float) -> bool:
    """Whether neither a total nor a state would move so, such as a steady sensor's 85 or -127."""
    if not habit.varied:
        is_code = habit.last <= _LARGEST_STATE and 0 <= raw <= _LARGEST_CODE
        return not (is_code or is_known_code(habit, raw)) and abs(raw - habit.last) > _WILD * abs(habit.last)
    if raw < habit.last:
        return bool(habit.rises < _RISES_BEFORE_A_RESET or not is_reset(habit, raw))
    return bool(habit.last > 0 and not habit.resets and raw - habit.last > max(_WILD * habit.last, _HARMLESS))


@kernel
def pass_through(policies: Records, statuses: Records, all_series: Records, outputs: Records) -> int:
    """Returns how many series became a total, or ceased to be one."""
    trust, changed = policies[0].trust, 0
    if trust == Trust.FULL:
        return changed
    for output in outputs:
        series, prior = all_series[output.row], statuses[output.row].prior
        if output.tag == MUTED or prior == Prior.CERTAIN:
            continue
        habit, before = series.habit, series.verdict
        is_glitch, last = output.flag == Flag.OUTLIER and _is_glitch(habit, output.raw), habit.last
        observe(habit, output.raw)
        series.verdict = verdict = judge(habit, prior)
        changed += (verdict == Verdict.TOTAL) != (before == Verdict.TOTAL)
        if verdict == Verdict.MEASUREMENT or (verdict == Verdict.UNSURE and trust == Trust.UNTIL_DISPROVED):
            continue
        output.value, output.flag = (last, Flag.OUTLIER.value) if is_glitch else (output.raw, Flag.OK.value)
        output.slope = output.sigma = np.nan
    return changed
