"""Passes a reading through in place of the filters' output, while its series may be a total, a state or an angle.

The filters run all the while, so they are warm when a series proves to be a measurement.
"""

import numpy as np

from ..jit import Record, Records, inline, kernel
from ..payloads.behaviour import Prior, Verdict, is_known_code, is_reset, judge, observe
from ..pipeline.stage import Flag
from .records import MUTED, Trust

_LARGEST_STATE, _LARGEST_CODE = 16, 255
_THREE_DIGITS = 999  # a steady whole number above this is hardly a state
_WILD = 3  # times the last code
_LEAP = 0.25  # of the last reading
_HARMLESS = 10  # a total that starts near zero leaps often, by less than this
_RISES_BEFORE_A_RESET = 8


@inline
def _is_glitch(habit: Record, raw: float) -> bool:
    """Whether neither a state nor a total would move so, such as a steady sensor's 85, 0 or -127."""
    is_small = habit.last <= _LARGEST_STATE
    if not habit.varied and is_known_code(habit, raw):
        return False
    if not habit.varied and raw % 1 == 0 and raw >= 0 and habit.last <= _THREE_DIGITS:
        return bool(raw > (_LARGEST_CODE if is_small else _WILD * habit.last))
    if raw < habit.last:
        return bool(habit.rises < _RISES_BEFORE_A_RESET or not is_reset(habit, raw))
    if habit.varied and (habit.last <= 0 or habit.resets):
        return False
    return bool(raw - habit.last > (_HARMLESS if is_small else _LEAP * habit.last))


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
        # A mirror keeps totals, states and whatever may be an id just as they were sent.
        is_glitch &= not policies[0].mirrored or (verdict == Verdict.UNSURE and (output.raw % 1 != 0 or last % 1 != 0))
        output.discrete = verdict != Verdict.UNSURE
        output.value, output.flag = (last, Flag.OUTLIER.value) if is_glitch else (output.raw, Flag.OK.value)
        output.slope = output.sigma = np.nan
    return changed
