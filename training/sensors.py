"""Random sensors: a truth, a clock, and all that goes wrong between them.

A new kind of fault belongs here, and not in a branch of the filter.
"""

import numpy as np
from scipy.ndimage import percentile_filter

from . import clocks, faults, noises, truths
from .dice import Array, Dice
from .loads import reporting_on_change
from .recording import Recording

FAULTY = 4.5  # deviations of the noise; a reading that is further from the truth is not just noisy


def sensor(dice: Dice, n: int) -> Recording:
    """About `n` samples."""
    if dice.chance(0.04):
        return reporting_on_change(dice, n)
    period = dice.size(0.003, 3600) if dice.chance(0.7) else dice.size(0.5, 60)
    times = clocks.sample_times(dice, n)
    quiet = np.interp(np.log10(period), [0, 1, 2, 2.7], [0.02, 0.08, 0.35, 0.55])
    kind = _drawn if dice.chance(0.03) else _quiet if dice.chance(quiet) else _noisy
    truth, readings, noise, threshold = kind(dice, times, period)
    # With no schedule, a slow sensor that only scatters about one level is more likely a load that reports its changes.
    if kind is _noisy and period > dice.size(60, 300) and clocks.has_no_schedule(times) and np.ptp(truth) < 10:
        kind = _quiet
        truth, readings, noise, threshold = kind(dice, times, period)
    unknowable = _jumps(times, truth, noise, threshold, hasty=period > dice.size(8, 40))
    readings, hold, unproven = _with_faults(dice, readings, truth, noise, period, rarely=kind is _quiet)
    aftermath = np.roll(unknowable, 2) & (np.abs(np.diff(truth, prepend=0)) > 5 * noise) & (kind is _noisy)
    hold = np.where(unknowable, 1.0, np.where(aftermath & (hold == 0) & ~np.roll(unknowable, 1), np.nan, hold))
    recording = Recording(
        period * clocks.stamps(dice, times), readings, truth, noise, hold, unknowable | unproven, kind is not _noisy
    )
    return _as_sent(dice, recording, period) if kind is _noisy else recording


def _sampled(x: Array, times: Array) -> Array:
    """The shape at these times, with its jumps kept sharp."""
    rises, index = np.diff(x), times.astype(int)
    jumps = np.abs(rises) > 5 * np.minimum(np.abs(np.roll(rises, 1)), np.abs(np.roll(rises, -1)))
    return x[index] + (times - index) * np.where(jumps, 0, rises)[index]


def _truth(dice: Dice, times: Array, period: float) -> Array:
    """A short recording is cut from a longer shape, so that it need not start at rest."""
    start = dice.integers(300)
    if dice.chance(0.3 if period < 100 else 0.1):  # most sensors are much quicker than what they measure
        times = times / dice.size(2, 20)
        shape = truths.truth(dice, start + int(times[-1]) + 200, slow=False)
        return _sampled(shape, start + times) * dice.size(0.15, 1)
    return _sampled(truths.truth(dice, start + int(times[-1]) + 200, slow=period > dice.size(10, 300)), start + times)


def _noisy(dice: Dice, times: Array, period: float) -> tuple[Array, Array, Array, float]:
    n = len(times)
    at_rest = dice.chance(np.interp(np.log10(period), [-1, 0, 1, 2], [0.36, 0.22, 0.1, 0.06]))
    truth = np.zeros(n) if at_rest else _truth(dice, times, period)
    if period < 60 and dice.chance(0.12):
        truth = truth * dice.size(3, 100)
    noise = noises.loudness(dice, truth)
    readings = truth + noise * noises.noise(dice, n, period)
    if dice.chance(0.3):
        count = dice.size(0.3, 6 if at_rest else 4)
        offset = count * dice.random()
        readings, noise = count * np.round((readings - offset) / count) + offset, np.hypot(noise, count / 3)
    return truth, readings, np.where(noise > 0, np.maximum(noise, 0.05), 0.5), 4


def _quiet(dice: Dice, times: Array, period: float) -> tuple[Array, Array, Array, float]:
    """A sensor whose noise is small beside what happens between samples. It is best left alone."""
    if period > 100 and dice.chance(0.15):  # a solar panel: next to nothing by night, and restless by day
        truth = _sampled(truths.solar(dice, int(times[-1]) + 2, longest=300), times)
        truth = 30 * truth / (truth.max() + 1e-9) + dice.size(1e-4, 0.03) * dice.white(len(times))
        return truth, truth, np.ones(len(times)), 20
    truth = _truth(dice, times, period)
    if dice.chance(0.6):
        rough = truths.gusts(dice, len(times))
        truth = truth + rough * dice.size(0.1, 2) * _usual_move(truth) / _usual_move(rough)
    move = _usual_move(truth)
    truth = truth / move + dice.size(0.02, 0.6) * noises.independent(dice, len(times))
    if dice.chance(0.5):
        count = dice.size(0.05, 2)
        truth = count * np.round(truth / count)
    if dice.chance(0.15):
        truth = np.maximum(truth, np.quantile(truth, dice.uniform(0.1, 0.7)))
    return truth, truth, np.ones(len(times)), 10


def _drawn(dice: Dice, times: Array, period: float) -> tuple[Array, Array, Array, float]:
    truth = _sampled(truths.drawn_with_a_ruler(dice, int(times[-1]) + 2), times)
    return truth, truth, np.full(len(times), 0.5), 4


def _usual_move(x: Array) -> float:
    moves = np.abs(np.diff(x))
    return max(np.quantile(moves, 0.6), moves.mean() / 4, 1e-6)


def _jumps(times: Array, truth: Array, noise: Array, threshold: float, hasty: bool) -> Array:
    """Where the truth leaps as a spike would, out of a calm spell.

    A second leap could still be a second spike. A slow sensor cannot afford to wait for a third, and is `hasty`.
    """
    rise, gaps = np.diff(truth, prepend=truth[0]), np.maximum(np.diff(times, prepend=times[0] - 1), 1e-3)
    slope = rise / gaps
    surprise = np.minimum(np.abs(rise), np.abs(rise - np.r_[slope[1], slope[:-1]] * gaps))
    usual = percentile_filter(np.r_[0, surprise[:-1]], 85, 25, origin=12, mode="constant")
    limit = threshold * (1.5 * noise + usual) * np.sqrt(np.maximum(gaps, 1) if hasty else 1)
    first = surprise > limit
    first &= ~np.roll(first, 1) & ~np.roll(first, 2)
    second = np.roll(first, 1) & (
        np.abs(rise - np.roll(slope, 2) * gaps) > np.maximum(limit, 0.3 * np.roll(surprise, 1))
    )
    second &= np.abs(rise + np.roll(rise, 1)) > limit
    return first if hasty else first | second


def _like_steps(faulty: Array, alone: bool) -> Array:
    """The readings of a fault's runs, but for their first, for as long as they cannot be told from a step.

    One earlier run is a warning. If the fault must have come `alone`, it takes one recent such reading, or two.
    """
    later, index = np.r_[False, faulty[:-1]], np.arange(len(faulty))
    warning = faulty & ~np.r_[faulty[1:], False] & ~(later & alone)
    count, last = np.cumsum(warning) - warning, np.maximum.accumulate(np.r_[0, (index * warning)[:-1]])
    return faulty & later & ((count == 0) | (count == 1) & alone & (index - last > 80))


def _with_faults(
    dice: Dice, readings: Array, truth: Array, noise: Array, period: float, rarely: bool
) -> tuple[Array, Array, Array]:
    """The spoilt readings, which of them to hold back, and the faults that must pass as steps."""
    n = len(readings)
    rate = dice.size(0.001, 0.1) if dice.chance(0.15 if rarely else 0.55) else 0.0005
    errors = faults.spikes(dice, n, rate) + faults.spikes(dice, n, 0.04 / (1 + np.arange(n) / 8) * dice.chance(0.7))
    errors = errors * noise * (5 if rarely else 1)
    readings, struck, unproven = readings + errors, errors != 0, np.zeros(n, bool)
    twins = struck & np.roll(struck, 1) & (np.abs(errors - np.roll(errors, 1)) < 6 * noise)  # they look like a step
    if dice.chance(0.07 if rarely else 0.14):
        where, wild = faults.fault_value(dice, truth, max(noise.mean(), 1))
        readings, struck, unproven = np.where(where, wild, readings), struck | where, _like_steps(where, alone=True)
    elif dice.chance(0.12 if period < 0.3 else 0):
        errors = faults.excursions(dice, n) * noise
        readings, struck, unproven = readings + errors, struck | (errors != 0), _like_steps(errors != 0, alone=False)
    elif not rarely and dice.chance(0.1 if period < 60 else 0.015):
        where, wild = faults.stray_echoes(dice, truth, max(noise.mean(), 1))
        readings, struck = np.where(where, wild, readings), struck | where
    if dice.chance(0.12 if n < 200 else 0.04):
        readings[0] += dice.size(20, 1e5) * dice.sign()
    error = np.abs(readings - truth) / noise
    hold = np.where(error > np.where(struck, FAULTY, 9), 1, np.where(error > np.where(struck, 3, FAULTY), np.nan, 0))
    return readings, np.where(unproven, 0, np.where(twins, np.nan, hold)), unproven


def _as_sent(dice: Dice, recording: Recording, period: float) -> Recording:
    """Some devices are asked more often than they measure, some say all twice, and some speak only of changes."""
    index = np.arange(len(recording.t))
    if dice.chance(0.12 if period < 0.3 else 0.05):
        most = 12 if period < 0.3 else 6
        times = dice.size(1.2, most) if dice.chance(0.5) else int(dice.size(2, most))
        stale = recording.at(np.minimum(np.ceil(index // times * times).astype(int), index))
        return stale._replace(t=recording.t, truth=np.where(stale.unknowable, stale.truth, recording.truth))
    if dice.chance(0.03):
        times = dice.integers(2, 4)
        copies = recording.at(index // times)
        return copies._replace(t=np.maximum.accumulate(copies.t + index % times * period * dice.size(1e-4, 0.05)))
    changed = np.r_[True, np.diff(recording.readings) != 0]
    return recording.at(changed) if dice.chance(0.1) and changed.sum() > 8 else recording
