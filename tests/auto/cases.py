"""Made-up series in the shape of public reports and files. CASES[name]() gives (t, y, check).

check(out) takes one output per sample. Each check also asks for something that doing nothing, or never moving,
cannot give: a lone spike removed, or a real step followed. The part of a name before "/" is the kind of fault.
"""

import numpy as np


def _noise(seed, n, size):
    return size * np.random.default_rng(seed).standard_normal(n)


def _spike(y, at, value):
    """Plant one absurd reading; return the test that it was removed."""
    y[at] = value
    return lambda out: abs(out[at] - y[at - 1]) < 0.25 * abs(value - y[at - 1])


def _after_gaps(t):
    return np.flatnonzero(np.diff(t) > 5 * np.median(np.diff(t))) + 1


# --- A slope is carried across a long gap, and a value that was never near any reading is published.


def gap_filling():
    """A tank is filling when the link drops for 20 minutes; it must not be published as 140% full."""
    i = np.arange(140)
    y = np.select([i < 40, i < 72], [20, 20 + 2.4 * (i - 40)], 96.8 - 0.6 * (i - 72)) + _noise(1, 140, 0.3)
    heard = (i < 70) | (i >= 90)
    t, y = 60.0 * i[heard], np.round(y[heard], 1)
    gone = _spike(y, len(y) - 10, 6553.5)
    return t, y, lambda out: bool(gone(out) and out.max() <= 100)


# --- After a long gap the old value is published twice, although two new readings agree that it is gone.


def stale_tide():
    """After hours of silence the water stands elsewhere and moves; the second reading must be followed.

    https://github.com/djdunc/housemill
    """
    ts, ys = [], []
    for k in range(6):
        u = np.arange(24)
        ts.append(k * 44700 + 600.0 * u)
        ys.append(1400 + 60 * (k % 3) + 11 * (u - 8) ** 2)
    t = np.concatenate(ts)
    y = np.round((np.concatenate(ys) + _noise(3, len(t), 8)) / 5) * 5
    gone = _spike(y, len(y) - 12, 30000)
    second = _after_gaps(t) + 1
    return t, y, lambda out: bool(gone(out) and np.all(np.abs(out - y)[second] < 400))


# --- A clean rise out of a flat stretch is called two outliers, every time it happens.


def _never_twice(out, y, limit, skip):
    wrong = np.abs(out - y) > limit
    wrong[skip] = False
    return not np.any(wrong[1:] & wrong[:-1])


def rise_flood():
    """Street depth rests at 0, with a blip; then a flood rises steadily and must show by its second reading.

    https://github.com/floodnet-nyc/flood-filters (flood_filters/filters/blip.py)
    """
    y = np.r_[np.zeros(60), 35, 80, 130, 175, 205, 220, 215, 190, 150, 105, 60, 25, np.zeros(10)]
    t = np.arange(len(y)) * 60.0
    gone = _spike(y, 40, 1400)
    return t, y, lambda out: bool(gone(out) and _never_twice(out, y, 25, 40))


# --- After a fall the output swings through the floor, to values that cannot be.


def floor_load():
    """A heater's load falls to stand-by; consumption must never be published as negative.

    https://github.com/patrickvorgers/Home-Assistant-Import-Energy-Data (Shelly EM3 sample)
    """
    rng = np.random.default_rng(9)
    parts = []
    for _ in range(6):
        parts += [6 + rng.normal(0, 0.8, 14), [70, 180], 200 + rng.normal(0, 14, 10), [150, 35, 10]]
    y = np.round(np.concatenate([*parts, 6 + rng.normal(0, 0.8, 14)]), 1)
    t = np.arange(len(y)) * 600.0
    gone = _spike(y, len(y) - 3, 6553.5)
    return t, y, lambda out: bool(gone(out) and out.min() >= 0)


# --- A fault value, already seen alone and rejected, passes as a step when it comes two or more times in a row.


def _runs(seed, level, size, fault, pattern, step, decimals=0):
    """60 good readings, then `pattern` (x is a fault), then a real step that must be followed by its third reading."""
    bad = np.array([c == "x" for c in "." * 60 + pattern + "." * 20])
    truth = np.full(len(bad), float(level))
    truth[-10:] = step
    y = np.round(truth + _noise(seed, len(bad), size), decimals)
    y[bad] = fault if np.isscalar(fault) else np.resize(fault, bad.sum())
    return np.arange(len(y)) * 10.0, y, truth, bad, lambda out: np.all(np.abs(out - step)[-8:] < 6 * size)


def _held(*args):
    t, y, truth, _, followed = _runs(*args)
    return t, y, lambda out: bool(followed(out) and np.all(np.abs(out - truth)[10:-10] < 6 * args[2]))


def run_modbus_wrap():
    """Grid power near 0 wraps to about 65535 for up to four polls.

    https://github.com/kellerza/sunsynk/issues/398
    """
    return _held(6, 25, 7, [65533, 65521, 65530, 65527], "x......x.....xxxx......xx", 1400)


def run_out_of_range():
    """A laser ranger gives its out-of-range code alone, then three times running.

    https://github.com/pololu/vl53l0x-arduino/issues/28
    """
    return _held(8, 740, 5, 8190, "x.....x.......xxx", 520)


# --- Worse than no filter: a GOOD reading, back at the old level, is replaced by the fault value.


def _unharmed(*args):
    t, y, truth, bad, followed = _runs(*args)
    good = np.flatnonzero(~bad)[10:-10]
    lone = 60
    return (
        t,
        y,
        lambda out: bool(
            followed(out)
            and abs(out[lone] - truth[lone]) < 6 * args[2]
            and np.all(np.abs(out - truth)[good] < 6 * args[2])
        ),
    )


def harm_stutter():
    """Zeros come in quick succession; the good readings between and after them must not be published as 0.

    https://github.com/nathanmarlor/foxess_modbus/issues/1012
    """
    return _unharmed(10, 1850, 12, 0, "x.....xx..xx.x", 900)


# --- Every reading arrives two or three times, so nothing is smoothed and every spike passes.


def _repeated(seed, level, size, decimals, times, spike, offsets):
    once = np.round(level + _noise(seed, 120, size), decimals)
    once[90] = spike
    y = np.repeat(once, times)
    t = np.repeat(np.arange(120) * 5.0, times) + np.tile(offsets, 120)
    calm = slice(30 * times, 85 * times)
    return (
        t,
        y,
        lambda out: bool(
            np.std(out[calm]) < 0.7 * np.std(y[calm]) and np.all(np.abs(out[30 * times :] - level) < 6 * size)
        ),
    )


def twice_ultrasonic():
    """A tank ranger hands over each reading twice; noise and a spike should still go.

    https://github.com/esphome/issues/issues/589
    """
    return _repeated(12, 1.214, 0.002, 6, 2, 0.31, [0, 0.01])


# --- Most readings are wild for a while, and the good ones are then taken for noise.


def dense_echoes():
    """A sonar at the end of its range: four readings in ten are stray echoes or 0, and the rest are good to 2 mm."""
    rng = np.random.default_rng(14)
    truth = 2.2 + 0.002 * np.arange(500)
    wild = (rng.random(500) < np.where(np.arange(500) < 200, 0.05, 0.4)) & (np.arange(500) > 20)
    y = np.where(wild, rng.uniform(0, 8, 500) * (rng.random(500) < 0.6), truth + rng.normal(0, 0.002, 500))
    return np.arange(500) * 0.06, y, lambda out: bool(np.mean(np.abs(out - truth)[200:] < 0.02) > 0.95)


# --- A device reports only when it switches, and gets a value that it never had.


def switching_heater():
    """One message for each switch, half an hour apart. From the fourth cycle on, each must be followed at once."""
    y = np.tile([0.0, 2000.0], 24)
    return np.arange(48) * 1800.0, y, lambda out: bool(np.all(np.abs(out - y)[8:] < 100))


CASES = {
    "gap_extrapolated/filling": gap_filling,
    "stale_after_gap/tide": stale_tide,
    "clean_rise_held/flood": rise_flood,
    "through_the_floor/load": floor_load,
    "fault_run/modbus_wrap": run_modbus_wrap,
    "fault_run/out_of_range": run_out_of_range,
    "good_reading_replaced/stutter": harm_stutter,
    "repeated_readings/twice": twice_ultrasonic,
    "dense_outliers/sonar": dense_echoes,
    "on_change/heater": switching_heater,
}
