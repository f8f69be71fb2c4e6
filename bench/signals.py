"""Signals whose truth is known, in noise deviations, and the readings that a sensor would give of them."""

import csv
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

Array = np.ndarray


class Signal(NamedTuple):
    name: str
    t: Array
    truth: Array
    readings: Array


def lowpass(y: Array, gain: float) -> Array:
    return y[0] + lfilter([gain], [1, gain - 1], y - y[0])


def spikes(rng: np.random.Generator, n: int, rate: float = 0.02) -> Array:
    return (rng.random(n) < rate) * rng.choice([-1, 1], n) * rng.uniform(10, 100, n)


def measured(rng: np.random.Generator, name: str, t: Array, truth: Array, spike_rate: float = 0.02) -> Signal:
    faults = spikes(rng, len(t), spike_rate)
    return Signal(name, t, truth, truth + rng.normal(0, 1, len(t)) + faults)


def held(rng: np.random.Generator, levels: Array, length: float) -> Array:
    """Keep a level for `length` samples on average, then take another."""
    n = len(levels)
    return levels[np.maximum.accumulate(np.where(rng.random(n) < 1 / length, np.arange(n), 0))]


def synthetic(rng: np.random.Generator, n: int = 4000) -> Iterator[Signal]:
    t = np.arange(n, dtype=float)
    yield measured(rng, "slow", t, 20 * np.sin(2 * np.pi * t / 1440) + 5 * np.sin(2 * np.pi * t / 410 + 1))
    yield measured(rng, "fast", t, 15 * np.sin(2 * np.pi * t / 80))
    yield measured(rng, "steps", t, held(rng, rng.uniform(0, 60, n), 200))
    yield measured(rng, "tank", t, 80 - 0.12 * (t % 570))
    yield measured(rng, "walk", t, np.cumsum(rng.normal(0, 0.25, n)))
    yield measured(rng, "thermostat", t, lowpass(t // 150 % 2 * 30, 1 / 40))
    uneven = np.cumsum(rng.exponential(1, n) * np.where(rng.random(n) < 0.005, 60, 1))
    yield measured(rng, "uneven", uneven, 20 * np.sin(2 * np.pi * uneven / 600))
    yield measured(rng, "flat", t, np.full(n, 5.0))


def further(rng: np.random.Generator, n: int = 4000) -> Iterator[Signal]:
    """Other shapes, and then other kinds of noise."""
    t = np.arange(n, dtype=float)
    yield measured(rng, "chirp", t, 12 * np.sin(2 * np.pi * (t / 400) ** 2))
    yield measured(rng, "sawtooth", t, 0.4 * (t % 90))
    yield measured(rng, "triangle", t, 0.2 * np.abs(t % 500 - 250))
    yield measured(rng, "small steps", t, held(rng, rng.normal(0, 2, n), 150))
    yield measured(rng, "busy steps", t, held(rng, rng.uniform(0, 30, n), 30))
    yield measured(rng, "decays", t, lfilter([1], [1, -0.96], (rng.random(n) < 1 / 250) * rng.uniform(10, 50, n)))
    yield measured(rng, "slow steps", t, lowpass(held(rng, rng.uniform(0, 80, n), 200), 1 / 5))
    yield measured(rng, "slow walk", t, np.cumsum(rng.normal(0, 0.04, n)))
    yield measured(rng, "fast walk", t, np.cumsum(rng.normal(0, 1.5, n)))
    yield measured(rng, "drift", t, 0.004 * t)
    yield measured(rng, "solar", t, np.maximum(0, 60 * np.sin(2 * np.pi * t / 700)))
    yield measured(rng, "low noise", t, 2000 * np.sin(2 * np.pi * t / 500))

    def weather() -> Array:
        return lowpass(lowpass(np.cumsum(rng.normal(0, 0.5, n)), 1 / 40), 1 / 40)

    def with_noise(name: str, noise: Array) -> Signal:
        truth = weather()
        return Signal(name, t, truth, truth + noise + spikes(rng, n))

    yield measured(rng, "no spikes", t, weather(), spike_rate=0)
    yield measured(rng, "many spikes", t, weather(), spike_rate=0.1)
    yield with_noise("heavy tails", rng.standard_t(3, n))
    yield with_noise("correlated", lfilter([0.87], [1, -0.5], rng.normal(0, 1, n)))
    yield with_noise("loud spells", rng.normal(0, 1, n) * np.where(t // 400 % 2, 3, 0.5))
    for name, count in ("quantised", 2), ("coarse", 5):
        signal = measured(rng, name, t, weather())
        yield signal._replace(readings=count * np.round(signal.readings / count))
    signal = measured(rng, "on change", t, weather())
    readings = 2 * np.round(signal.readings / 2)
    changed = np.r_[True, np.diff(readings) != 0]
    yield Signal(signal.name, t[changed], signal.truth[changed], readings[changed])


def rows(file: Path, delimiter: str = ",") -> list[list[str]]:
    return list(csv.reader(file.read_text().splitlines(), delimiter=delimiter))


def epoch(text: str, form: str) -> float:
    return datetime.strptime(text, form).replace(tzinfo=UTC).timestamp()


def as_truth(rng: np.random.Generator, name: str, pairs: Iterable[tuple[float | str, str]]) -> Signal:
    """A real series in rising time stands in for the truth, under added noise of a tenth of its spread."""
    t, x = np.array(list(pairs), float).T
    rising = np.r_[True, np.diff(np.maximum.accumulate(t)) > 0]
    return measured(rng, name, t[rising] - t[0], x[rising] / (0.1 * x[rising].std()))


def real(rng: np.random.Generator, folder: Path) -> Iterator[Signal]:
    machine = rows(folder / "nab_machine_temperature.csv")[1:6001]
    yield as_truth(rng, "machine", ((epoch(row[0], "%Y-%m-%d %H:%M:%S"), row[1]) for row in machine))
    fridge = rows(folder / "tracebase_fridge_power.csv", ";")[1:]
    yield as_truth(rng, "fridge", ((epoch(row[0], "%d/%m/%Y %H:%M:%S"), row[1]) for row in fridge))
    yield as_truth(rng, "imu", ((row[0], row[4]) for row in rows(folder / "imu_accelerometer.csv")[1:]))
