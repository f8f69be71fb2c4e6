"""What the manual promises, drilled on plain sensors: a level, a ramp or a wave, with normal noise or none."""

import numpy as np

from . import noises
from .dice import Array, Dice, lagged
from .loads import reporting_on_change
from .recording import Recording


class _Script:
    """A recording under construction. Each event starts at sample `at`, and returns how many samples it takes up."""

    def __init__(self, dice: Dice, n: int, period: float) -> None:
        self.dice, self.noisy = dice, dice.chance(0.75)
        self.quick, self.hasty = period < 0.3, period > dice.size(12, 40)
        self.index = np.arange(n + 40)
        self.truth, self.errors, self.hold, self.pauses, self.codes = np.zeros((5, n + 40))
        self.unknowable = np.zeros(n + 40, bool)
        self.stopped = n + 40
        self.loudness = np.full(n + 40, 1.0 * self.noisy)

    def height(self, least: float = 7) -> float:
        dice = self.dice
        return (
            dice.sign()
            * least
            * dice.pick({dice.size(1, 2): 4, dice.size(2, 6): 4, dice.size(6, 30): 2, dice.size(30, 1e6): 2})
        )

    def unlike(self, *heights: float) -> float:
        """A height that is near none of these, and is sometimes in line with the last."""
        while True:
            last = heights[-1]
            height = self.dice.pick(
                {self.height(): 2, last + self.height(): 3, last * self.dice.uniform(-1.5, 3): 2, 2 * last: 1}
            )
            if all(abs(height - other) > max(8, 0.25 * abs(other)) for other in (0, *heights)):
                return height

    def spike(self, at: int, height: float | None = None) -> int:
        self.errors[at], self.hold[at] = height or self.height(), 1
        return 2

    def unlike_spikes(self, at: int) -> int:
        first = self.height()
        second = self.unlike(first)
        if self.dice.chance(0.2):  # the least that still stand out
            first, second = self.dice.sign() * self.dice.uniform(6.5, 10, 2) * [1, -1]
        self.spike(at, first)
        self.spike(at + 1, second)
        if self.hasty and 1 < second / first < 6:  # to a slow sensor, this is the start of a rise
            self.hold[at + 1 : at + 3], self.unknowable[at + 1] = (0, np.nan), True
        return 3

    def like_spikes(self, at: int) -> int:
        """They pass as a step, but the good readings after them, and between any more, are taken."""
        dice, height, length = self.dice, self.height(10), self.dice.choice([2, 2, 3, 4])
        self.truth[at : at + length] += height
        self.doubt(at)
        if dice.chance(0.5):
            again = at + length + 1 + np.flatnonzero(dice.events(10, 0.35))
            self.errors[again], self.hold[again], self.unknowable[again] = height, np.nan, True
        return len(self.index) if self.quick else 20

    def pulses(self, at: int) -> int:
        """A load that runs for a few samples at a time. However often it comes, it is real."""
        dice, height, silent_when_off = self.dice, self.height(20), self.dice.chance(0.4)
        if silent_when_off:
            self.loudness[:] = 0
        for _ in range(dice.integers(2, 10)):
            end = at + dice.integers(2, 10)
            if end < len(self.index):
                self.truth[at:end] += height
                self.loudness[at:end] = self.noisy
                self.doubt(at)
                self.hold[end], self.unknowable[end] = np.nan, True
            at = end + int(dice.size(4, 90))
        return len(self.index)

    def stop(self, at: int) -> int:
        """The reading jumps to one value, and stays there."""
        self.step(at, self.height(20))
        self.stopped, self.loudness[at:] = at, 0
        return len(self.index)

    def excursions(self, at: int) -> int:
        """Once a quick sensor has taken back a jump, its next ones must last longer to count."""
        dice, end = self.dice, at + self.dice.integers(2, 5)
        self.truth[at:end] += self.height(20)
        self.doubt(at)
        for _ in range(dice.integers(1, 4)):
            start = end + int(dice.size(10, 150))
            end = start + dice.integers(1, 4)
            self.errors[start:end], self.hold[start:end] = self.height(20), 1
        return len(self.index)

    def same_spike(self, at: int) -> int:
        every = int(self.dice.size(2, 12))
        length = every * (2 if every == 2 else int(self.dice.size(2, 60)))
        self.errors[at : at + length : every], self.hold[at : at + length : every] = (
            self.height(12 if length < 3 * every else max(12, 100 / every)),
            1,
        )
        return length

    def same_spike_now_and_then(self, at: int) -> int:
        """On a schedule it is no load, however often it comes."""
        places = at + np.r_[0, np.cumsum(self.dice.integers(3, 13, int(self.dice.size(2, 30))))]
        places = places[places < len(self.index)]
        (self.codes if self.dice.chance(0.5) else self.errors)[places], self.hold[places] = self.height(30), 1
        return places[-1] - at + 2

    def fault_code(self, at: int) -> int:
        """Seen alone once or more, and then in runs."""
        dice, code, end = self.dice, self.height(25), at
        for length in [1] * dice.integers(1, 4) + list(dice.integers(1, 7, dice.integers(1, 4))):
            self.codes[end : end + length], self.hold[end : end + length] = code, 1
            end += length + int(dice.size(2, 40))
        return end - at

    def doubt(self, *places: int) -> None:
        self.hold[[*places]], self.unknowable[[*places]] = 1, True

    def step(self, at: int, height: float | None = None) -> int:
        self.truth[at:] += height or self.height(5.5)
        self.doubt(at)
        return 3

    def modest_step(self, at: int) -> int:
        """Its first two readings often differ more than usual, which makes it look like two spikes."""
        self.errors[at : at + 2] += self.noisy * self.dice.chance(0.4) * self.dice.uniform(-1.6, 1.6) * np.r_[1, -1]
        return self.step(at, self.dice.sign() * self.dice.size(4.5, 14))

    def step_where_a_spike_was(self, at: int) -> int:
        later, height = self.dice.integers(90, 250), self.height(10)
        self.spike(at, height)
        return later + (self.step(at + later, height) if at + later < len(self.index) else 0)

    def step_beside_a_spike(self, at: int) -> int:
        dice, height, offset = self.dice, self.height(10), self.dice.choice([-2, -1, 1, 1, 2, 2, 3])
        modest = height + dice.sign() * dice.size(8, 14)
        spike = dice.pick({self.unlike(height): 4, self.height(50 * abs(height)): 1, modest: 3 * (abs(modest) > 8)})
        self.step(at + 2, height)
        self.spike(at + 2 + offset, spike - height * (offset > 0))
        if offset == 1:
            self.unknowable[at + 3] = True
        if self.hasty and abs(offset) == 1:
            self.hold[at + 2 + (offset > 0) : at + 6] = np.nan
        return 7

    def turn(self, at: int) -> int:
        slope = self.dice.sign() * self.dice.pick({self.dice.size(0.05, 10): 2, abs(self.height()): 2})
        bulge = np.minimum(self.index[: 1 - at], 4) ** self.dice.choice([0, self.dice.uniform(0, 0.4)])
        self.truth[at - 1 :] += slope * self.index[: 1 - at] * bulge
        if abs(slope) > 7:
            self.doubt(*range(at, at + 2 - self.hasty))
        elif abs(slope) > 1.5 or not self.noisy:
            self.hold[at : at + 2] = np.nan
        return 10

    def rise_after_a_spike(self, at: int) -> int:
        later = self.dice.integers(5, 30)
        self.spike(at)
        return later + self.turn(at + later)

    def edge_after_spikes(self, at: int) -> int:
        """A flood or a motor takes a few samples to get there. Earlier spikes are no reason to wait for it longer."""
        dice, end = self.dice, at
        for _ in range(dice.integers(2, 9)):
            end += self.spike(end, self.height(10)) + dice.integers(2, 15)
            if end + 25 > len(self.index):
                return end - at
        rises = np.cumsum(dice.uniform(0.5, 1.5, dice.integers(3, 7))) * dice.sign() * dice.size(12, 100)
        self.truth[end : end + len(rises)] += rises
        self.truth[end + len(rises) :] += rises[-1]
        self.doubt(*range(end, end + 2 - self.hasty))
        self.hold[end + len(rises)] = np.nan
        return end - at + 10

    def pause(self, at: int) -> int:
        self.pauses[at] = self.dice.size(20, 1e8)
        return self.dice.pick({self.step: 2, self.spike: 1, lambda at, height: 1: 1})(at, self.height(40))

    def other_noise(self, at: int) -> int:
        """From or to none, perhaps with a step, as when a load is switched."""
        if not self.noisy:
            return 0
        if self.dice.chance(0.6):
            self.step(at, self.height(20))
        elif at < 20:
            return 0
        self.loudness[slice(at, None) if self.dice.chance(0.4) else slice(at)] *= self.dice.choice([0, 1e-3, 0.1, 0.2])
        self.hold[at + 2 : at + 10] = np.nan
        return 40


def _course(dice: Dice, index: Array) -> Array:
    slope = dice.sign() * dice.pick({dice.size(0.05, 1): 4, dice.size(1, 10): 5, dice.size(10, 200): 1})
    wave = dice.pick({dice.size(5, 40): 3, dice.size(40, 300): 1}) * np.sin(
        index / dice.size(15, 150) + dice.choice([0, dice.uniform(0, 7)])
    )
    return dice.pick({lambda: 0.0 * index: 4, lambda: slope * index: 4, lambda: wave: 2})()


def _rounded(dice: Dice, t: Array) -> Recording:
    """Steady movement, seen in whole counts."""
    n = len(t)
    truth = (
        dice.sign()
        * dice.pick({dice.size(0.2, 4): 1, dice.integers(1, 4) + dice.uniform(-0.12, 0.12): 1})
        * np.arange(n)
        + dice.random()
    )
    readings = np.round(truth + dice.choice([0, 0, 0.1]) * dice.white(n))
    return Recording(t, 3 * readings, 3 * truth, np.ones(n), np.zeros(n), np.zeros(n, bool), False)


def _tied(dice: Dice, t: Array) -> Recording:
    """Samples share their stamps: the clock is coarse, or they were taken at once."""
    index, size = np.arange(len(t)), dice.integers(2, 8)
    told = index // size * size
    truth = _course(dice, told if dice.chance(0.4) else index)
    none = np.zeros(len(t))
    return Recording(t[told], truth + dice.white(len(t)), truth, none + 1, none, index < 4 * size, False)


def _flicker(dice: Dice, t: Array) -> Recording:
    """A level between two counts, with a little noise."""
    n = len(t)
    truth = np.full(n, dice.uniform(0.2, 0.8))
    readings = np.round(truth + dice.uniform(0.2, 0.5) * dice.white(n))
    return Recording(t, 3 * readings, 3 * truth, np.full(n, 1.5), np.zeros(n), np.arange(n) < 20, False)


def _creeping(dice: Dice, t: Array) -> Recording:
    """It flickers to the next count before it stays there. Once it has moved by counts, that is no fault code."""
    index = np.arange(int(dice.size(200, 1200)))
    level = dice.uniform(2, 8) * np.sin(index / dice.size(40, 600) + dice.uniform(0, 7)) + dice.random()
    exact = dice.chance(0.55)  # or else there is flicker enough to average
    readings = np.round(level + (dice.size(0.02, 0.08) if exact else dice.size(0.15, 0.4)) * dice.white(len(index)))
    has_moved = np.maximum.accumulate(readings) - np.minimum.accumulate(readings) > 1
    doubtful = ~has_moved | (np.diff(readings, prepend=readings[0]) != 0) & exact
    truth, noise = 6 * (readings if exact else level), np.full(len(index), 1.0 if exact else 3.0)
    return Recording(t[1] * index, 6 * readings, truth, noise, np.where(doubtful, np.nan, 0), doubtful, exact)


def _ranging(dice: Dice, t: Array) -> Recording:
    """A quick ranger before a moving target. The further off that is, the more echoes go astray or never come."""
    index = np.arange(int(dice.size(300, 2500)))
    turns = np.cumsum(dice.held(1 / (dice.size(150, 1500) * dice.uniform(0.5, 2, len(index))), 500)) + dice.random()
    away = np.clip(dice.uniform(1, 1.3) * (1 - np.abs(2 * (turns % 1) - 1)), dice.uniform(0, 0.1), 1)
    reach = dice.size(100, 1500)
    truth, noise = reach * lagged(away, dice.size(0.5, 10)), 1 + dice.uniform(0, 3) * away
    rate, lost = dice.uniform(0.25, 0.65) * away ** dice.uniform(0.5, 2), dice.uniform(0, 0.6) * away
    ends = np.where(dice.events(len(index), dice.choice([0, 1, dice.random()])), reach * dice.uniform(1.3, 3), 0)
    stray = truth * np.where(
        dice.events(len(index), dice.uniform(0, 0.3)), 1 + dice.random(len(index)), dice.random(len(index))
    )
    wild = np.where(dice.events(len(index), lost), ends, stray)
    readings = np.where(dice.events(len(index), rate) & (index > 20), wild, truth + noise * dice.white(len(index)))
    error = np.abs(readings - truth) / noise
    hold = np.where(error > 8, 1, np.where(error > 3, np.nan, 0))
    sign = dice.sign()
    return Recording(t[1] * index, sign * readings, sign * truth, noise, hold, index < 12, False)


def _restless(dice: Dice, t: Array) -> Recording:
    """A quick sensor whose noise looks like movement or like faults. Once misled, it is hard to think again."""
    n = int(dice.size(500, 6000)) if dice.chance(0.15) else len(t)
    truth = _course(dice, np.arange(n)) * dice.choice([0, 0, 0.1])
    if dice.chance(0.3):
        noise = dice.pick({noises.averaged: 2, noises.stalling: 1, noises.coarse: 1})(dice, n)
    else:
        noise = noises.hopping(dice, n, least_noise=0.08)
        noise = np.round(noise / (count := dice.size(0.3, 1))) * count if dice.chance(0.5) else noise
    readings = truth + noise - noise.mean()
    recording = Recording(t[1] * np.arange(n), readings, truth, np.ones(n), np.zeros(n), np.arange(n) < 12, False)
    return recording.at(~dice.events(n, dice.choice([0, 0.1]) * (np.arange(n) > 4)))  # some messages are lost


def _calm(dice: Dice, t: Array) -> Recording:
    """Long, slow waves. Most simulated truths are rougher, and would leave `sigma` too wide for these."""
    index = np.arange(int(dice.size(500, 4000)))
    waves = (dice.size(2, 30) * np.sin(index / dice.size(30, 600) + dice.uniform(0, 7)) for _ in range(2))
    truth, none = sum(waves), np.zeros(len(index))
    return Recording(t[1] * index, truth + dice.white(len(index)), truth, none + 1, none, index < 12, False)


def _unhurried(dice: Dice, t: Array) -> Recording:
    """A slow sensor with no schedule. Its noise is small beside its course, which no load's switching is."""
    n = int(dice.size(150, 1500))
    times = np.cumsum(dice.exponential(1, n) ** dice.uniform(0.6, 1.8))
    drift = dice.sign() * dice.size(0.03, 0.5) * times
    truth, none = dice.pick({0: 1, 1: 1}) * drift + dice.size(6, 30) * np.sin(times / dice.size(30, 300)), np.zeros(n)
    return Recording(t[1] * times, truth + dice.white(n), truth, none + 1, none, np.arange(n) < 40, False)


def _square(dice: Dice, t: Array) -> Recording:
    """A clean square wave or staircase. Its edges may be doubted or not."""
    n, width = len(t), int(dice.size(2, 20))
    stairs = np.arange(n) // width
    truth = 30.0 * dice.sign() * (stairs if width > 7 and dice.chance(0.4) else stairs % 2)
    edges = np.diff(truth, prepend=0) != 0
    return Recording(t, truth, truth, np.ones(n), np.where(edges, np.nan, 0), edges, True)


def drill(dice: Dice) -> Recording:
    n = int(dice.pick({dice.size(10, 60): 3, dice.size(60, 450): 7}))
    period = dice.size(0.003, 3600) if dice.chance(0.5) else dice.size(0.3, 10)
    if dice.chance(0.1):
        shapes = {_rounded: 2, _square: 2, _tied: 1.8, _calm: 0.2, _creeping: 0.7}
        shapes |= {_unhurried: 1.0 * (period > 60)}
        shape = dice.pick(
            shapes | {_restless: 2 * (period < 3), _flicker: 0.7 * (period < 60), _ranging: 0.5 * (period < 2)}
        )
        return shape(dice, period * np.arange(min(n, 150) if shape is _square else n))
    if dice.chance(0.13):
        return reporting_on_change(dice, int(dice.size(12, 120)))
    script = _Script(dice, n, period)
    at = int(dice.size(2, min(n, 150)))
    events = {
        script.spike: 4,
        script.unlike_spikes: 12 if at < 4 else 5,
        script.like_spikes: 1.5,
        script.same_spike: 3 if at < 6 else 1,
        script.same_spike_now_and_then: 9 if script.hasty and at < 16 else 1,
        script.step: 5,
        script.modest_step: 7,
    }
    events |= {
        script.step_where_a_spike_was: 0.7,
        script.step_beside_a_spike: 12,
        script.turn: 3,
        script.edge_after_spikes: 1.5 * (at > 10),
        script.rise_after_a_spike: 2 * script.hasty,
        script.excursions: 1.0 * (script.quick and at > 15),
    }
    events |= {script.stop: 1.5, script.pulses: 0 if script.quick else 2}
    events |= {script.pause: 1, script.other_noise: 1.5, script.fault_code: 1.5 if n > 60 and at > 15 else 0}
    if dice.chance(0.12):
        junk = dice.integers(1, 3)
        script.errors[:junk] = [height := script.height(20), script.unlike(height)][:junk]
        script.hold[2 : 2 * junk + 1], script.unknowable[: 4 * junk - 2] = (0 if junk == 1 else np.nan), True
        at += 10
    if dice.chance(0.7):  # most drills end soon after their first event, since calm stretches teach little
        n = min(n, at + dice.pick(events)(at) + 8 if dice.chance(0.9) else n)
        at = n
    while at < n:
        at += dice.pick(events)(at) + int(dice.size(1, 20) if dice.chance(0.2) else dice.size(20, 300))
    is_irregular = dice.chance(0.08) and period < 100  # a slower sensor with no schedule is reporting changes
    times = np.cumsum(dice.exponential(1, len(script.index))) if is_irregular else script.index
    truth = script.truth + _course(dice, times)
    truth[script.stopped :] = truth[script.stopped : script.stopped + 1].sum()
    readings = truth + script.errors + script.loudness * dice.white(len(truth))
    if script.codes.any():
        beyond = np.where(script.codes > 0, truth[:n].max(), truth[:n].min())
        jitter = dice.chance(0.3) * script.loudness * dice.white(len(truth))
        readings = np.where(script.codes != 0, beyond + script.codes + jitter, readings)
    t, noise = period * (times + np.cumsum(script.pauses)), np.ones(len(truth))
    return Recording(t, readings, truth, noise, script.hold, script.unknowable, not script.noisy).at(slice(n))


def drill_more_restless(dice: Dice) -> Recording:
    """The cell decides early whether such noise is movement, so it needs to see many beginnings."""
    if dice.chance(0.05):
        return _restless(dice, dice.size(0.003, 3) * np.arange(int(dice.size(60, 1000))))
    return drill(dice)
