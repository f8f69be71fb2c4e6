"""Sensor health."""

import numpy as np
import pytest

from planish.messages import Batch
from tests.engine.rig import START, Rig


def noise(count, deviation=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, count)


def told(*parts, name="temperature", **settings):
    rig, values = Rig(**settings), np.concatenate(parts).tolist()
    count, payloads = len(values), [repr(value).encode() for value in values]
    rig.process(Batch([name] * count, payloads, (START + np.arange(count)).tolist(), [0] * count, [False] * count))
    rig.now += count
    return rig, [payload.decode() for payload in rig.heard.get(f"planish/health/smooth/{name}", [])]


FAULTS = {
    "stuck": np.full(300, 0.03),
    "noisy": noise(300, 1, seed=1),
    "spiky": noise(300, seed=1) + 5 * (np.random.default_rng(2).random(300) < 0.1),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("pipeline", ["auto", "3RH"])
@pytest.mark.parametrize(("level", "unit"), [(20, 1), (1e6, 1), (-20, 1e-12)])
def test_a_fault_is_told_once_and_so_is_its_end(fault, pipeline, level, unit):
    readings = level + np.concatenate([noise(400), FAULTS[fault], noise(400, seed=3)])
    rig, states = told(unit * readings, pipeline=pipeline)
    assert states == [fault, "ok"]
    assert rig.flags["planish/health/smooth/temperature"] == (1, True)


WELL = {
    "flickering between counts of a sixteenth, told in hundredths": [
        np.round(np.round(16 * (np.minimum(60 + 0.02 * np.arange(3000), 85.018) + noise(3000, 0.01))) / 16, 2)
    ],
    "steady": [20 + noise(5000)],
    "never noisy": [np.full(2000, 21.5)],
    "coarse": [(20.5 + noise(300, 0.2)).round(), np.full(2000, 20)],
    "a plug that is switched off": [2000 + noise(500, 20), np.zeros(3000), 2000 + noise(500, 20)],
    "a plug on standby": [2000 + noise(500, 20), np.full(3000, 0.4)],
    "a motor that starts": [1 + noise(500), 2000 + noise(500, 20)],
    "a solar panel": [(3000 * np.sin(np.arange(3000) / 150) * (1 + noise(3000, 0.02))).clip(0)],
    "fog": [95 + noise(500, 1), np.full(2000, 100)],
    "a meter that stops": [np.cumsum(1 + noise(500, 0.3).clip(-0.9)), np.full(2000, 600)],
    "steps": [np.repeat(20 + noise(100, 10), 30) + noise(3000)],
    "a spiky ramp": [1e5 - np.arange(3000) + noise(3000) + 5 * (np.random.default_rng(1).random(3000) < 0.03)],
    "as spiky as ever": [20 + noise(5000) + 5 * (np.random.default_rng(1).random(5000) < 0.03)],
}


@pytest.mark.parametrize("case", WELL)
def test_a_sound_sensor_raises_no_alarm(case):
    assert told(*WELL[case], name="a", rules=[{"pipeline": "auto"}])[1] == []


def test_a_sensor_that_was_always_spiky_is_not_judged_by_a_lucky_start():
    spikes = 5 * (np.random.default_rng(1).random(3000) < 0.03)
    spikes[:110] = 0
    assert told(20 + noise(3000) + spikes)[1] == []


@pytest.mark.parametrize("slope", [10, -10])
def test_spikes_on_a_steep_ramp_are_no_noise(slope):
    for seed in range(12):
        spikes = 20 * (np.random.default_rng(seed).random(3000) < 0.1)
        assert "noisy" not in told(1e6 + slope * np.arange(3000) + noise(3000, 1, seed) + spikes)[1]


def test_spikes_that_come_close_together_are_no_noise():
    spikes = 2 * np.isin(np.arange(500) % 25, [15, 18])
    rig, _ = told(20 + noise(500) + spikes)
    assert rig.engine.directory.groups[0].noise(np.array([0])) == pytest.approx([0.1], rel=0.3)


def test_a_wind_that_turns_north_is_not_noisy():
    rig, states = told(
        (np.linspace(300, 360, 1000).tolist() + [360] * 1000 + noise(2000, 2)) % 360, name="wind_direction"
    )
    assert states == []
    assert rig.engine.directory.groups[0].noise(np.array([0])) == pytest.approx([2], rel=0.35)


def test_noise_is_on_the_calibrated_scale_and_spikes_hardly_count():
    rig, _ = told(
        20 + noise(500) + 9 * (np.arange(500) % 100 == 80), pipeline=[{"stage": "calibrate", "scale": -10}, "auto"]
    )
    assert rig.engine.directory.groups[0].noise(np.array([0])) == pytest.approx([1], rel=0.4)


def test_health_is_restated_after_a_power_cut_and_deleted_with_its_series():
    rig, _ = told(20 + noise(400), 20 + FAULTS["stuck"])
    rig.collect(rig.engine.skip_numbers(5))
    rig.wait(91 * 86400)
    assert rig.heard["planish/health/smooth/temperature"] == [b"stuck", b"stuck", b""]


@pytest.mark.parametrize("size", [50, 1000])
def test_one_spike_in_five_is_no_noise(size):
    found = []
    for seed in range(9):
        rig, _ = told(20 + noise(400, seed=seed) + 0.1 * size * (np.random.default_rng(seed).random(400) < 0.2))
        found += rig.engine.directory.groups[0].noise(np.array([0])).tolist()
    assert np.median(found) == pytest.approx(0.1, rel=0.5)
