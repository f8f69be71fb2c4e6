"""Whether a sensor behaves as it used to. Only its readings count, so the answer is the same behind any pipeline."""

import math
from enum import IntEnum

import numpy as np

from ..filters.median import middle
from ..jit import Floats, Ints, Record, Records, inline


class Health(IntEnum):
    """Published in lower case."""

    OK = 0
    STUCK = 1
    NOISY = 2
    SPIKY = 3


# A move is the difference between two readings, a bend that between two moves, and a turn a move against the last.
VITALS = np.dtype(
    [
        ("last", "f8"),
        ("move", "f8"),
        ("bend", "f8"),
        ("resolution", "f8"),  # the smallest difference seen, or 0
        ("least_move", "f8"),  # or 0. Counts that were rounded again move by far more than their resolution.
        ("noise", "f8"),  # its deviation, lately
        ("small_bend", "f8"),  # the size that a quarter of the recent bends stay below
        ("plain_noise", "f8"),  # without the bends far above that, so also where spikes are too many to be told from it
        ("swing", "f8"),  # the size of a move, lately
        ("level", "f8"),
        ("highest", "f8"),  # the level's size when the past began
        ("spike", "f8"),  # the size of a turn that may prove to be one
        ("past_noise", "f8"),
        ("past_level", "f8"),  # without its sign
        ("seen", "i4"),
        ("past", "i4"),  # how many samples the past consists of
        ("past_spikes", "f4"),  # per sample
        ("cleared", "i4"),  # how many samples that rate was taken from
        ("repeats", "i4"),  # of the last reading
        ("most_repeats", "i4"),
        ("roughness", "f4"),  # the share of recent moves that look like noise
        ("loudness", "f4"),  # the share of recent turns that are far larger than in the past
        ("evidence", "f4"),  # the log odds that spikes have become far more frequent
        ("suspect_samples", "i4"),  # since that evidence began to gather
        ("suspect_spikes", "i4"),
        ("since_spike", "i2"),
        ("calm", "u1"),  # samples since that turn
        ("large_bends", "u1"),  # lately, less the small ones between them
        ("state", "u1"),
    ],
    align=True,
)

_MEMORY = 32  # samples, in what is "lately"
_LONGEST_PAST = 1_000_000
_SHORTEST_PAST = 100
_WEEK = 7 * 86400.0  # a change that lasts this long has become the sensor's past
_BEND = 0.94 * math.sqrt(12 / math.pi)  # the mean size of the bends that count, in deviations of normal noise
_ROUNDING = 1e-6  # of a reading: a smaller bend may come from floating point alone
_SPIKE_BENDS = 6  # as from two spikes close together
_LARGE = 3.5  # times the usual bend
_FAR_ABOVE = 11.0  # times the small bend
_UP, _DOWN = math.exp(0.05), math.exp(-0.15)  # a size that moves so comes to rest with a quarter of all below it
_HIGHER = 1.5
_AT_REST = 8  # repeats, after which samples say nothing of the noise

_FEWEST_REPEATS, _LONGER = 30, 10
_ROUGH = 0.1
_IDLE = 0.05  # of the usual level: a plug on standby, or an inverter at night

_LOUD = 3.0  # deviations of the past noise
_NOISY, _ALMOST_NOISY, _QUIET = 0.56, 0.5, 0.15  # shares of loud turns
_RAISED = 1.6  # deviations of the past noise; the small bend of normal noise is 0.4

_SPIKE = 4.0  # times the moves around it
_PLAIN_SPIKE = 20.0  # times the move before: it counts even where many spikes have inflated the noise
_CALM = 2
_MORE_SPIKES, _FEWEST_SPIKES = 5.0, 0.03
_PROOF = 12.0
_NO_CHANCE = 10.0  # the log odds that a past had truly fewer spikes, and not just luck
_OUTWEIGHS = 4  # times its samples, after which a past is too short ever to show that
_SPIKES_OVER = 150  # samples without one


@inline
def _lesser(least: float, size: float) -> float:
    """0 stands for none."""
    return size if size and (size < least or not least) else least


@inline
def _is_stuck(vitals: Record) -> bool:
    """No sensor is stuck where a quantity comes to rest by itself: near 0, or at 100 percent."""
    rests = abs(vitals.last) <= _IDLE * vitals.past_level or vitals.last == 100
    too_long = vitals.repeats >= max(_FEWEST_REPEATS, _LONGER * (vitals.most_repeats + 1))
    return bool(too_long and not rests and vitals.roughness > _ROUGH and vitals.seen > _MEMORY)


@inline
def _are_more_spikes(vitals: Record, high: float) -> bool:
    """Whether the suspect samples reach this rate, and the past's lower one is more than luck."""
    before, since = vitals.past_spikes * vitals.cleared, vitals.suspect_spikes
    shared = (before + since) / (vitals.cleared + vitals.suspect_samples)
    odds = since * math.log(since / vitals.suspect_samples / shared)
    odds += before * math.log(vitals.past_spikes / shared) if before > 0 else 0.0
    return bool(since >= high * vitals.suspect_samples and odds >= _NO_CHANCE)


@inline
def _weigh_spikes(vitals: Record, is_spike: bool, interval: float) -> None:
    """Page's cumulative sum test. Samples join the past only once they are cleared of suspicion."""
    vitals.suspect_samples += 1
    vitals.suspect_spikes += is_spike
    vitals.since_spike = 0 if is_spike else min(vitals.since_spike + 1, _SPIKES_OVER)
    if is_spike or vitals.evidence:
        usual = vitals.past_spikes + 1 / max(vitals.cleared, 1)
        high = max(_MORE_SPIKES * usual, _FEWEST_SPIKES)
        gain = math.log(high / usual) if is_spike else 0.0
        vitals.evidence = min(max(vitals.evidence + gain - (high - usual), 0.0), 1.5 * _PROOF)
        if vitals.evidence > _PROOF and vitals.state != Health.SPIKY and not _are_more_spikes(vitals, high):
            vitals.evidence = 0.0 if vitals.suspect_samples > _OUTWEIGHS * vitals.cleared else _PROOF
    is_over = vitals.since_spike == _SPIKES_OVER
    if is_over or vitals.past < _SHORTEST_PAST or vitals.suspect_samples * interval > _WEEK or not vitals.evidence:
        if not (is_over and vitals.state == Health.SPIKY):
            surplus = vitals.suspect_spikes - vitals.suspect_samples * vitals.past_spikes
            vitals.cleared = min(vitals.cleared + vitals.suspect_samples, max(vitals.past, vitals.suspect_samples))
            vitals.past_spikes += surplus / vitals.cleared
        vitals.evidence = vitals.suspect_samples = vitals.suspect_spikes = 0


@inline
def _follow_plain_noise(vitals: Record, size: float, most: float, lately: float) -> None:
    """One spike in five spoils half of the bends, but hardly moves the small ones."""
    if vitals.seen <= _AT_REST or not vitals.small_bend:
        vitals.small_bend, vitals.plain_noise = vitals.noise / 2, vitals.noise
        return
    if size > _ROUNDING * vitals.noise:
        vitals.small_bend *= _UP if size > vitals.small_bend else _DOWN
    most = min(
        most, max(_LARGE * vitals.plain_noise, _FAR_ABOVE / 2 * vitals.small_bend), _FAR_ABOVE * vitals.small_bend
    )
    vitals.plain_noise = min(vitals.plain_noise + (size - vitals.plain_noise) * lately * (size <= most), most)


@inline
def _follow(vitals: Record, move: float, bend: float) -> None:
    """A large bend does not count, unless more of them come than spikes would explain."""
    lately, size = 1 / min(vitals.seen - 1, _MEMORY), abs(bend) / _BEND
    most = _LARGE * max(vitals.noise, vitals.resolution) if vitals.seen > _AT_REST else math.inf
    vitals.large_bends = min(vitals.large_bends + 1, _MEMORY) if size > most else max(vitals.large_bends - 1, 0)
    if size <= most or vitals.large_bends > _SPIKE_BENDS:
        vitals.noise += (min(size, most * max(vitals.large_bends - _SPIKE_BENDS - 1, 1) ** 2) - vitals.noise) * lately
    _follow_plain_noise(vitals, size, most, lately)
    vitals.swing += (abs(move) - vitals.swing) * lately
    vitals.level += (vitals.last + middle(-vitals.move, 0.0, move) - vitals.level) * lately
    if abs(vitals.level) > _HIGHER * vitals.highest + vitals.swing:  # the past says nothing of such a level
        vitals.highest, vitals.past = abs(vitals.level), 0
        vitals.loudness = vitals.evidence = 0


@inline
def _is_spike_over(vitals: Record, move: float, turn: float, usual: float) -> bool:
    """A turn that comes straight back is a spike if there is calm before and after it. Otherwise it is noise."""
    move_before = abs(vitals.move - vitals.bend)
    above_noise = min(_LOUD * min(usual, vitals.noise), _PLAIN_SPIKE * move_before)
    least = max(_SPIKE * move_before, _SPIKE * vitals.least_move, above_noise)
    if turn > least and abs(move + vitals.move) < turn:
        vitals.spike, vitals.calm = turn, 0
    elif vitals.spike:
        vitals.calm += 1
        if vitals.calm == _CALM or abs(move) > vitals.spike / _SPIKE:
            was_calm, vitals.spike = abs(move) <= vitals.spike / _SPIKE, 0
            return bool(was_calm)
    return False


@inline
def _compare_with_past(vitals: Record, move: float, interval: float) -> None:
    # A motor that runs is noisier than one that idles, so the past is scaled up to the present level.
    scale = max(abs(vitals.level) / (vitals.past_level + _LOUD * vitals.past_noise), 1.0) if vitals.past_noise else 1.0
    usual = max(vitals.past_noise * scale, vitals.resolution)
    turn = min(abs(move), abs(vitals.move)) if (move > 0) != (vitals.move > 0) else 0.0
    is_straight = max(abs(move - vitals.move), abs(vitals.bend)) < _LOUD * usual  # on a ramp, only spikes turn
    if vitals.past >= _SHORTEST_PAST and (turn or is_straight or not move):
        vitals.loudness += ((turn > _LOUD * usual) - vitals.loudness) / _MEMORY
        if vitals.small_bend < _RAISED * usual:  # spikes make loud turns too, but only noise raises the small bends
            vitals.loudness = min(vitals.loudness, _ALMOST_NOISY)
    is_quiet = vitals.loudness < _QUIET
    if is_quiet or vitals.state == Health.SPIKY:
        vitals.past = min(vitals.past + 1, _LONGEST_PAST)
    is_usual = is_quiet and vitals.evidence < _PROOF / 3
    share = 1 / vitals.past if is_usual else min(interval / _WEEK, 1 / _MEMORY)
    vitals.past_noise += (vitals.noise - vitals.past_noise) * share
    vitals.past_level += (abs(vitals.level) - vitals.past_level) * share
    _weigh_spikes(vitals, _is_spike_over(vitals, move, turn, usual), interval)


@inline
def examine(vitals: Record, reading: float, interval: float, period: float) -> int:
    """Take in a reading, and return the sensor's health. `period` is a full turn of an angle, or 0."""
    move = reading - vitals.last if vitals.seen else 0.0
    if period:
        move -= period * np.rint(move / period)
    bend = move - vitals.move
    if not abs(bend) < 1e300:  # sums of such readings would overflow
        move = bend = 0.0
    if move:
        if vitals.state != Health.STUCK and vitals.last != 0:
            vitals.most_repeats = max(vitals.most_repeats, vitals.repeats)
        vitals.repeats = 0
        vitals.least_move = _lesser(vitals.least_move, abs(move))
        real_bend = abs(bend) if abs(bend) > _ROUNDING * abs(reading) else 0.0
        vitals.resolution = _lesser(_lesser(vitals.resolution, abs(move)), real_bend)
        is_rough = move * np.sign(vitals.move) < 0 and abs(bend) > 2.5 * vitals.resolution  # a flicker bends by 2
        vitals.roughness += (is_rough - vitals.roughness) / (2 * _MEMORY)
    elif vitals.seen:
        vitals.repeats = min(vitals.repeats + 1, 1 << 30)
    if vitals.seen > 1 and vitals.repeats <= _AT_REST:
        _follow(vitals, move, bend)
        _compare_with_past(vitals, move, interval)
    elif vitals.repeats == _MEMORY:
        vitals.loudness = vitals.evidence = 0
    vitals.last, vitals.move, vitals.bend, vitals.seen = reading, move, bend, min(vitals.seen + 1, 2 * _MEMORY)

    if vitals.repeats and _is_stuck(vitals):
        vitals.state = Health.STUCK
    elif vitals.loudness > (_QUIET if vitals.state == Health.NOISY else _NOISY):
        vitals.state = Health.NOISY
        vitals.evidence = 0
    elif vitals.evidence > (0 if vitals.state == Health.SPIKY else _PROOF):
        vitals.state = Health.SPIKY
    else:
        vitals.state = Health.OK
    return int(vitals.state)


def noise_of(vitals: Records, rows: Ints) -> Floats:
    noise = np.where(vitals["repeats"][rows] < _MEMORY, vitals["plain_noise"][rows], 0.0)
    return np.where(vitals["seen"][rows] > _AT_REST, noise, np.nan)
