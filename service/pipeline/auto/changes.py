"""Telling spikes from real changes, by whether later readings bear them out.

`size` is the noise's deviation, and `far` says whether the newest reading `is_far`.
"""

from math import sqrt

from ...jit import Floats, Record, inline, kernel
from ...spline.solver import newest, uncertainty
from . import bank, counts, noise, swing
from .series import expected, in_intervals, miss, predict

_FAR = 4.5  # deviations of the prediction
_VAGUEST = 10  # a prediction's variance counts up to this many times the noise's, or a gap would excuse any spike
_AGREEMENT = 4.0  # deviations
_CLOSE_AGREEMENT = 2.8  # asked after many spikes without a step, when a pair of spikes has become the likelier cause
_MANY_SPIKES = 16
_LIKENESS = 0.05  # readings also agree within this part of their jump, as the noise often changes with the level
_STRAIGHTNESS = 0.1  # likewise for three readings and the line through them
_DWARFING = 10  # times further out


@kernel
def is_far(series: Record, times: Floats, values: Floats, size: float) -> bool:
    """Whether the newest reading is too far to be noise, both from the models' blend and from the present course."""
    blended = bank.blend(series.bank, size)
    from_blend = abs(values[-1] - series.bank.reading - newest(blended))
    from_course = abs(values[-1] - expected(series, times, values))
    return bool(min(from_blend, from_course) > _FAR * size * sqrt(1 + min(uncertainty(blended), _VAGUEST)))


@inline
def is_new_event(series: Record, times: Floats, values: Floats) -> bool:
    """Whether the newest reading is so much further out than the one before that they have different causes."""
    return abs(miss(series, times, values, 0)) > _DWARFING * abs(miss(series, times, values, 1))


@inline
def _find_step(series: Record, times: Floats, values: Floats, size: float, burst: int) -> tuple[int, float]:
    """How far back the last held reading lies that agrees with the newest, and how far apart they are.

    The first is 0 unless `burst` of them agree. For one, this is the median of three: two like readings outvote the
    old level.
    """
    agreement = _CLOSE_AGREEMENT if series.spikes > _MANY_SPIKES else _AGREEMENT
    tolerance = max(agreement * size, _LIKENESS * abs(values[-1] - series.value) / sqrt(2))
    agreeing, nearest, disagreement, run = 0, 0, 0.0, 0
    while series.left_out >> (run + 1) & 1:
        run += 1
    for back in range(run, 0, -1):
        # Most steps keep the slope. Some end on the level, which must agree twice as well.
        rise = values[-1] - values[-1 - back]
        apart = min(2 * abs(rise), abs(rise - series.slope * (times[-1] - times[-1 - back]))) / sqrt(2)
        if apart <= tolerance:
            agreeing, nearest, disagreement = agreeing + 1, back, apart
    return nearest if agreeing >= burst else 0, disagreement


@inline
def _has_turned(series: Record, times: Floats, values: Floats, rough: float, size: float, burst: int) -> bool:
    """Readings that keep missing without agreeing show a new slope: soon if they are in line, and later regardless."""
    crookedness = rough - _STRAIGHTNESS * abs(values[-1] - values[-3])
    if series.seen == 3:
        return bool(crookedness <= 0)
    patience = burst if crookedness <= _AGREEMENT * size else burst + 1
    return series.held > patience and not is_new_event(series, times, values)


@inline
def _keeps_climbing(series: Record, values: Floats, rough: float, size: float) -> bool:
    """Readings on a moderate slope agree in pairs, so a low step straight after another the same way is a turn."""
    onward = (series.value - series.former_value) / (values[-1] - series.value) > 0
    just_stepped = series.age < series.seen and series.age - series.held <= 3
    return bool(just_stepped and onward and rough < _CLOSE_AGREEMENT * size)


@inline
def _step_or_turn(series: Record, times: Floats, values: Floats, size: float, far: bool, burst: int) -> bool:
    previous, rough = series.bank.reading, noise.roughness(times, values)
    back, disagreement = _find_step(series, times, values, size, burst)
    if back and not _keeps_climbing(series, values, rough, size):
        bank.jump(series.bank, values[-1 - back], 1.0)
    elif back or (far and _has_turned(series, times, values, rough, size, burst)):
        back, disagreement = 1, rough
        span = in_intervals(series, times[-1] - times[-3])
        bank.turn(series.bank, values[-2], (values[-1] - values[-3]) / span if span > 0 else 0.0)
    else:
        return False
    swing.forget(series.swing)
    predict(series, times[-1] - times[-1 - back], 1.0)
    if disagreement > _AGREEMENT * size:
        noise.reset(series.noise, disagreement)
    counts.note_move(series, previous, values[-1])
    series.left_out &= -1 << (series.held + 1)  # the held readings were no outliers after all
    series.spikes = 0
    established = series.age - series.held > 3
    series.former_value, series.former_sigma = series.value, series.sigma
    series.former_noise = size if established else 0.0
    return True


@inline
def _step_back(series: Record, reading: float) -> bool:
    """A step that is undone by the very next reading was a burst of like spikes, or a pulse: resume the old level."""
    if series.age > 2 or not abs(reading - series.former_value) < _AGREEMENT * series.former_noise:
        return False
    bank.jump(series.bank, series.former_value, min((series.former_noise / series.former_sigma) ** 2, series.seen))
    series.noise.size, series.former_noise = series.former_noise, 0.0
    return True


@kernel
def change_course(series: Record, times: Floats, values: Floats, size: float, far: bool, burst: int) -> bool:
    """Given a doubtful reading, move the models to where it lies if it proves a change, and say whether it did."""
    if series.held:
        changed = _step_or_turn(series, times, values, size, far, burst)
    else:
        changed = far and _step_back(series, values[-1])
    if changed:
        series.age = 1
    return changed
