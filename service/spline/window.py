"""One series' sliding window: O(1) to take a sample in, O(window) to refit.

`t` and `y` hold the recent samples in order, up to `window.end`. The last `window.waiting` of them are not yet in the
running solution, which stands at the sample before them: the current one.
"""

import numpy as np

from ..jit import Floats, Record, inline, kernel
from .criteria import log_gcv, reml
from .selection import FEWEST_TO_CHOOSE, around, bottom, candidates, lowest
from .solver import NOTHING, Past, advance, flexibility_of, join, newest, observe, rebase, uncertainty

# A stage's options in the form that kernels read. NaN marks `lam` and `bandwidth` as not given.
RULES = np.dtype(
    [(name, "i8") for name in ("size", "refit_every", "lag", "gcv", "curve")]
    + [(name, "f8") for name in ("refit_period", "max_age", "lam", "bandwidth")]
)

WINDOW = np.dtype(
    [(name, "i8") for name in ("seen", "end", "waiting", "refitted", "due_count")]
    + [(name, "f8") for name in ("due_time", "lam", "flexibility", "variance", *Past._fields)]
)

_SURPRISE = 25.0  # variances: a sample that costs more shows that the chosen smoothness no longer fits
_SPACING = 3.0  # of the first candidates for log lam: about a factor of two in bandwidth
_LONGEST_GAP = 4.0  # in bandwidths: an outage does not make the samples on either side of it any sparser
_SCRAMBLE = 1009.618


def capacity(size: int) -> int:
    """How long `t` and `y` must be. The spare room makes it rare that they have to be moved up."""
    return size + size // 8 + 1


@inline
def append(window: Record, rules: Record, t: Floats, y: Floats, time: float, value: float) -> None:
    if window.end == len(t):
        dropped = window.end - rules.size
        for i in range(rules.size):
            t[i], y[i] = t[i + dropped], y[i + dropped]
        window.end = rules.size
    t[window.end], y[window.end] = time, value
    window.end += 1
    window.seen += 1
    window.waiting += 1


@inline
def _past(window: Record) -> Past:
    return Past(window.weight, window.lever, window.offset, window.stiffness, window.slope)


@inline
def _keep(window: Record, past: Past) -> None:
    window.weight, window.lever, window.offset, window.stiffness, window.slope = past


@inline
def _take(past: Past, t: Floats, y: Floats, before: int, i: int, flexibility: float) -> tuple[Past, float]:
    return observe(advance(past, abs(t[i] - t[before]), flexibility)[0], y[i] - y[before], 1.0)


@inline
def move_on(window: Record, rules: Record, t: Floats, y: Floats) -> None:
    """Make the oldest waiting sample the current one."""
    at = window.end - window.waiting
    past, cost = _take(_past(window), t, y, max(at - 1, 0), at, window.flexibility)
    _keep(window, past)
    window.waiting -= 1
    surprised = cost > _SURPRISE * window.variance and np.isnan(rules.lam) and np.isnan(rules.bandwidth)
    if surprised or t[at] >= window.due_time:
        window.due_count = 0


@inline
def estimate(window: Record, t: Floats, y: Floats) -> tuple[float, float, float]:
    """The value, slope and standard error at the current sample, in the light of those waiting."""
    last = window.end - 1
    at, past = last - window.waiting, _past(window)
    if at < last:
        future = NOTHING
        for i in range(last, at, -1):
            future, _ = _take(future, t, y, min(i + 1, last), i, window.flexibility)
        future, _ = advance(future, t[at + 1] - t[at], window.flexibility)
        past = join(past, rebase(future, y[at] - y[at + 1]))
    return y[at] + newest(past), past.slope, np.sqrt(window.variance * uncertainty(past))


@kernel
def refit(window: Record, rules: Record, t: Floats, y: Floats) -> None:
    """Drop what has left the window, choose the smoothness, and rebuild the running solution."""
    end = window.end
    at, start = end - 1 - window.waiting, max(end - rules.size, 0)
    now = t[max(at, 0)]
    while now - t[start] > rules.max_age:
        start += 1
    window.refitted = end - start
    window.lam = _lam(rules, t[start:end], y[start:end])
    window.flexibility = flexibility_of(window.lam, 1.0, 1.0)
    past, total = NOTHING, 0.0
    for i in range(start, end):
        past, cost = _take(past, t, y, max(i - 1, start), i, window.flexibility)
        total += cost
        if i == at:
            _keep(window, past)
    window.variance = total / max(window.refitted - 2, 1)
    # A young series refits whenever it has grown by an eighth or so. How much more differs from series to series,
    # so those that start together soon refit at different moments.
    growth = 1 + int(window.seen * (1 + _fingerprint(y[start:end])) / 8)
    window.due_count, window.due_time = window.seen + min(growth, rules.refit_every), now + rules.refit_period


@inline
def _lam(rules: Record, t: Floats, y: Floats) -> float:
    if not np.isnan(rules.lam):
        return float(rules.lam)
    if not np.isnan(rules.bandwidth):
        covered = 0.0
        for i in range(1, len(t)):
            covered += min(t[i] - t[i - 1], _LONGEST_GAP * rules.bandwidth)
        return float(rules.bandwidth**4 * max(len(t) - 1, 1) / (covered or rules.bandwidth))
    if len(t) < FEWEST_TO_CHOOSE or t[0] == t[-1] or _is_flat(y):
        return 0.0  # with nothing to go on, follow the readings
    w = np.empty(len(t))
    w.fill(1.0)
    grid = candidates(t, w, _SPACING)
    grid = around(grid, lowest(_scores(rules, t, y, w, grid)))
    return float(np.exp(bottom(grid, _scores(rules, t, y, w, grid))))


@inline
def _is_flat(y: Floats) -> bool:
    same = 1
    while same < len(y) and y[same] == y[0]:
        same += 1
    return same == len(y)


@inline
def _scores(rules: Record, t: Floats, y: Floats, w: Floats, grid: Floats) -> Floats:
    return log_gcv(t, y, w, grid) if rules.gcv else reml(t, y, w, grid)


@inline
def _fingerprint(y: Floats) -> float:
    """A number from 0 to 1 that depends erratically on the shape of `y`, but not on its unit or offset."""
    movement = weighted = 0.0
    for i in range(1, len(y)):
        movement += abs(y[i] - y[i - 1])
        weighted += abs(y[i] - y[i - 1]) * i
    return weighted / movement * _SCRAMBLE % 1 if weighted < np.inf and movement > 0 else 0.0
