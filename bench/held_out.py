"""Signals that are only scored, and never used to choose anything in `auto`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from .signals import Array, Signal, as_truth, epoch, held, lowpass, measured, rows, spikes


def synthetic(rng: np.random.Generator, n: int = 4000) -> Iterator[Signal]:
    t = np.arange(n, dtype=float)

    def normal(size: float = 1) -> Array:
        return rng.normal(0, size, n)

    def daily() -> Array:
        return 15 * np.sin(t / 170 + rng.uniform(0, 6)) + lowpass(np.cumsum(normal(0.15)), 0.05)

    yield measured(rng, "tides", t, 14 * np.sin(t / 19) + 9 * np.sin(t / 37 + 1) + 4 * np.sin(t / 8.3))
    yield measured(rng, "mean revert", t, lfilter([1], [1, -0.98], normal(0.6)))
    yield measured(rng, "resonance", t, lfilter([1], [1, -1.96, 0.97], normal(0.12)))
    yield measured(rng, "battery", t, 60 * (1 - (t % 900 / 900) ** 6) - 0.02 * (t % 900))
    yield measured(rng, "polyline", t, np.cumsum(held(rng, normal(0.2), 120)))
    yield measured(rng, "staircase", t, 7 * (t // 130))
    yield measured(rng, "duty", t, 25 * (t % 170 < 45) + 4 * np.sin(t / 300))
    yield measured(rng, "co2", t, lowpass(lowpass(held(rng, rng.integers(0, 4, n) * 20.0, 250), 1 / 60), 1 / 6))
    shade = lowpass(held(rng, rng.uniform(0.3, 1, n), 40), 0.4)
    yield measured(rng, "clouds", t, np.maximum(0, 50 * np.sin(t / 220)) * shade)

    x = daily()
    yield Signal("laplace", t, x, x + rng.laplace(0, 0.8, n) + spikes(rng, n, 0.01))
    x = daily()
    yield Signal("uniform", t, x, x + rng.uniform(-1.7, 1.7, n) + spikes(rng, n))
    x = daily()
    yield Signal("dropouts", t, x, np.where(rng.random(n) < 0.04, -80, x + normal()))
    x = daily()
    yield Signal("echoes", t, x, x + normal() + (rng.random(n) < 0.07) * rng.exponential(30, n))
    x = daily()
    noise = normal() + (rng.random(n) < 0.04) * rng.choice([-1, 1], n) * rng.uniform(4, 12, n)
    yield Signal("small spikes", t, x, x + noise)
    x = daily() + 25
    yield Signal("proportional", t, x, x + normal() * x / 25 + spikes(rng, n))
    x = daily()
    yield Signal("ma noise", t, x, x + lfilter([0.9, 0.4], [1], normal()) + spikes(rng, n))
    x = daily()
    yield Signal("counts of 3", t, x, 3 * np.round((x + normal(0.7) + spikes(rng, n)) / 3))
    yield measured(rng, "tied stamps", t // 5, daily())
    jittered = np.cumsum(rng.uniform(0.2, 1.8, n))
    yield measured(rng, "jitter", jittered, 20 * np.sin(jittered / 60) + 18 * (jittered // 700 % 2))


def real(rng: np.random.Generator, folder: Path) -> Iterator[Signal]:
    imu = rows(folder / "imu_accelerometer.csv")[1:]
    for name, column in {"gyro x": 1, "gyro z": 3, "accel y": 5, "accel z": 6, "magnet x": 7, "magnet z": 9}.items():
        yield as_truth(rng, name, ((row[0], row[column]) for row in imu))
    machine = rows(folder / "nab_machine_temperature.csv")[12001:20001]
    yield as_truth(rng, "machine late", ((300 * i, row[1]) for i, row in enumerate(machine)))
    fridge = rows(folder / "tracebase_fridge_power.csv", ";")
    yield as_truth(rng, "fridge 8 s", ((epoch(row[0], "%d/%m/%Y %H:%M:%S"), row[2]) for row in fridge))
    water = [row for row in rows(folder / "ultrasonic_water_level.csv") if len(row) >= 4 and row[0].startswith("17")]
    yield as_truth(rng, "water", ((row[0], row[1]) for row in water[:8000]))
    energy = rows(folder / "ha_history_energy_counter.csv")[1:]
    meter = [row for row in energy if row[0] == energy[0][0] and row[1][0].isdigit()]
    yield as_truth(rng, "energy", ((datetime.fromisoformat(row[2]).timestamp(), row[1]) for row in meter))
