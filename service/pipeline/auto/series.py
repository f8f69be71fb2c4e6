"""What `auto` remembers of one series."""

import numpy as np

from ... import ring
from ...jit import Floats, Record, inline, kernel
from . import bank, noise, swing, ties

WINDOW = 16

SERIES = np.dtype(
    [
        ("bank", bank.BANK),
        ("noise", noise.NOISE),
        ("ties", ties.TIES),
        ("swing", swing.SWING),
        ("times", ring.layout(WINDOW)),
        ("values", ring.layout(WINDOW)),
        ("seen", "i8"),
        ("left_out", "i8"),  # a bit for each reading in the window, the newest lowest
        ("held", "i8"),  # how many readings were left out since the last one taken
        ("age", "i8"),  # readings since the last step, counting the one that proved it
        ("spikes", "i8"),  # outliers since the last step
        ("interval", "f8"),  # the mean gap; 0 while all times tie
        ("doubt", "f8"),  # the part of the recent readings that were held back
        ("count", "f8"),  # the smallest change seen, which is one count of a quantised sensor; 0 before any
        ("confirmed", "i8"),  # by an exact repeat of it or of a reading; on a noisy ramp it is only the least rise
        ("lowest", "f8"),  # of all the readings taken
        ("highest", "f8"),
        ("floor", "f8"),  # the same once they have been read again, as 0 W or 100% is; until then infinite
        ("ceiling", "f8"),
        ("t", "f8"),  # the time of the last reading taken, and the estimates for it
        ("value", "f8"),
        ("slope", "f8"),
        ("sigma", "f8"),
        ("former_value", "f8"),  # how things stood before the last step
        ("former_sigma", "f8"),
        ("former_noise", "f8"),
    ]
)

_INTERVAL_MEMORY = 64
_OUTAGE = 30.0  # intervals; a longer gap moves the mean interval no further than this one does
_LONGEST_GAP = 1e9  # intervals


@kernel
def begin(series: Record, t: float, reading: float) -> None:
    """Start afresh from one reading."""
    bank.begin(series.bank, reading)
    ties.begin(series.ties, t, reading)
    swing.forget(series.swing)
    noise.reset(series.noise, 0.0)
    series.seen = series.age = series.left_out = series.held = series.spikes = series.confirmed = 0
    series.slope = series.sigma = series.interval = series.former_noise = series.count = series.doubt = 0.0
    series.t, series.floor, series.ceiling = t, -np.inf, np.inf
    series.value = series.lowest = series.highest = reading
    remember(series, t, reading)


@inline
def remember(series: Record, t: float, reading: float) -> tuple[Floats, Floats]:
    """Add a sample to the window, and return the window's times and values."""
    ring.push(series.times, series.seen, t)
    ring.push(series.values, series.seen, reading)
    series.seen, series.age = series.seen + 1, series.age + 1
    series.left_out = (series.left_out << 1) % (1 << WINDOW)
    return ring.contents(series.times, series.seen), ring.contents(series.values, series.seen)


@inline
def keep_pace(series: Record, gap: float) -> float:
    """Update the mean interval, and return the factor by which it grew."""
    if series.interval == 0 or gap == 0:
        series.interval = max(series.interval, gap)
        return 1.0
    stretch: float = 1 + (min(gap / series.interval, _OUTAGE) - 1) / min(series.seen, _INTERVAL_MEMORY)
    series.interval *= stretch
    return stretch


@inline
def in_intervals(series: Record, duration: float) -> float:
    return min(duration / series.interval, _LONGEST_GAP) if duration > 0 else 0.0


@inline
def miss(series: Record, times: Floats, values: Floats, back: int) -> float:
    """How far a reading, `back` before the newest, lies above the course that the series was last known to take."""
    return float(values[-1 - back] - series.value - series.slope * (times[-1 - back] - series.t))


@inline
def predict(series: Record, gap: float, stretch: float) -> None:
    push, pull = swing.spring(series.swing, stretch, series.bank.reading)
    bank.predict(series.bank, in_intervals(series, gap), stretch, push, pull)


@kernel
def trusted_range(series: Record, values: Floats) -> tuple[float, float]:
    """The least and the greatest of the readings in the window that were taken since the last step."""
    low = high = series.bank.reading
    for back in range(min(series.age, len(values))):
        if not series.left_out >> back & 1:
            low, high = min(low, values[-1 - back]), max(high, values[-1 - back])
    return low, high


@inline
def expected(series: Record, times: Floats, values: Floats) -> float:
    """The value now, on the last known course. After a gap too, it moves only about as far as recent readings."""
    low, high = trusted_range(series, values)
    move = series.slope * (times[-1] - series.t)
    return float(series.value + (move if abs(move) <= 2 * (high - low) else 0.0))
