import numpy as np
import pytest

import planish
from planish.engine.records import Tally
from planish.messages import Batch
from tests.engine.rig import START, Rig

YEAR = 365 * 86400


def stamped(rig, stamps, values, every=10):
    rig.send_each("a", [{"ts": ts, "v": value} for ts, value in zip(stamps, values, strict=True)], every)
    return rig.outputs("a/v", "ts")


def test_one_wild_stamp_gives_way():
    for wild in (START + 20 * YEAR, START - 20 * YEAR):
        stamps = (START + 10 * np.arange(1, 21)).tolist()
        assert stamped(Rig(), [*stamps[:10], wild, *stamps[11:]], range(20)) == stamps


def test_a_clock_that_really_moves_is_followed():
    stamps = START + 10 * np.arange(1, 41)
    stamps[20:] -= 7200
    rig = Rig()
    assert stamped(rig, stamps, range(40))[21:] == stamps[21:].tolist()
    assert np.allclose(rig.outputs("a/v", "value")[10:], range(10, 40), atol=0.5)


def test_a_recording_from_years_ago_keeps_its_times():
    stamps = START - 12 * YEAR + np.cumsum(np.random.default_rng(1).exponential(5000, 100))
    assert stamped(Rig(), stamps, range(100), every=0.001) == stamps.tolist()


def test_late_and_tied_samples_are_used():
    stamps = START + np.array([10, 20, 20, 40, 30, 50, 50])
    assert stamped(Rig(), stamps, [5] * 7) == stamps.tolist()


def test_a_resend_with_the_same_fine_stamp_and_value_counts_once():
    rig = Rig()
    stamped(rig, START + np.array([10.25, 10.25, 10.25, 20.25]), [5, 5, 6, 6], every=0.1)
    assert rig.outputs("a/v", "raw") == [5, 6, 6]


def test_the_output_does_not_settle_on_a_late_sample():
    rig = Rig(pipeline="3")
    stamped(rig, START + np.array([10, 20, 40, 30]), [1, 2, 4, 3])
    rig.wait(100)
    assert rig.outputs("a/v")[-1]["value"] == 4


def test_a_backlog_without_stamps_is_not_taken_for_a_fast_signal():
    rng = np.random.default_rng(3)
    truth = 20 * np.sin(np.arange(600) / 30)
    y = truth + rng.normal(size=600)
    rig = Rig(output={"fields": ["slope"]})
    rig.send_each("a", y[:300], every=10)
    for part in np.split(y[300:], 6):
        rig.now += 0.001
        rig.process(
            Batch(["a"] * 50, [b"%r" % value for value in part.tolist()], [rig.now] * 50, [1] * 50, [False] * 50)
        )
    live = planish.smooth(10.0 * np.arange(600), y)
    assert np.abs(rig.outputs("a", "value") - truth)[300:].mean() < 1.2 * np.abs(live - truth)[300:].mean()
    assert np.abs(rig.outputs("a", "slope")[300:]).max() < 0.2


def test_a_retained_message_seeds_once_and_proves_nothing():
    rig = Rig()
    rig.send("a", 5, retained=True)
    rig.send("a", 5, retained=True, after=60)
    assert (rig.outputs("a", "value"), rig.availability("a")) == ([5], [])
    rig.send("a", 5, after=1)
    rig = rig.restarted(rig.save())
    rig.send("a", 5, retained=True, after=1)
    assert not rig.outputs("a")


@pytest.mark.parametrize(("first", "every", "doubtful"), [(946_600_001, 0.1, 0), (1_200_000_001, 10, 1)])
def test_an_uptime_of_the_size_of_an_epoch_time_gives_way(first, every, doubtful):
    steps = np.arange(1000)
    times = stamped(Rig(), (first + round(1001 * every) * steps).tolist(), [5] * 1000, every)
    assert np.allclose(times[doubtful:], START + every * (steps[doubtful:] + 1), rtol=0, atol=0.01)


@pytest.mark.parametrize(("gap", "rule"), [(3600, {}), (1001, {"time_unit": "s"}), (1, {})])
def test_a_replay_at_the_speed_of_an_uptime_keeps_its_times(gap, rule):
    stamps = (START - 12 * YEAR + gap * np.arange(20)).tolist()
    assert stamped(Rig(rules=[rule]), stamps, [5] * 20, every=gap / 1000) == stamps


def test_a_clock_that_gets_set_is_followed_at_once():
    stamps = [10, 20, START + 29, START + 39]
    assert stamped(Rig(), stamps, [5] * 4) == [START + 10, START + 20, *stamps[2:]]


def test_a_step_back_of_our_own_clock_loses_nothing():
    rig = Rig(pipeline="3")
    rig.send_each("a", [5] * 10)
    rig.send("zigbee2mqtt/b", {"x": 1})
    rig.now -= 3600
    rig.send("a", 0)
    rig.send("zigbee2mqtt/b", {"x": 1})
    rig.wait(10)
    assert (rig.outputs("a")[-1]["value"], rig.engine.tally[Tally.REPEATS]) == (0, 0)
