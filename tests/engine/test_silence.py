import numpy as np
import pytest

from tests.engine.rig import Rig

HOUR = 3600


@pytest.mark.parametrize("pipeline", ["auto", "3", "3RH", "9"])
def test_the_output_settles_to_a_last_value(pipeline):
    rig = Rig(pipeline=pipeline)
    rig.send_each("washer", [*np.random.default_rng(1).normal(500, 5, 30), 0], every=10)
    rig.wait(20)
    assert rig.outputs("washer")[-1]["value"] > 400
    rig.wait(40)
    assert {"value": 0, "flag": "settled"}.items() <= rig.outputs("washer")[-1].items()
    published = rig.outputs("washer")
    rig.wait(HOUR)
    assert rig.outputs("washer") == published


def test_a_long_pause_before_a_short_run_does_not_delay_settling():
    rig = Rig(pipeline="3")
    rig.send("kettle", 0)
    rig.send("kettle", 2000, after=8 * HOUR)
    rig.send_each("kettle", [2010, 1990, 0], every=5)
    rig.wait(30)
    assert rig.outputs("kettle")[-1]["value"] == 0


def test_a_slow_sensors_spike_is_not_settled_on():
    rig = Rig(pipeline="3")
    rig.send_each("cellar", [10, 10, 10, 10, 85, 10, 10], every=600)
    assert set(rig.outputs("cellar", "value")) == {10}


def test_settling_does_not_change_what_tukey_filters_publish():
    values = np.random.default_rng(2).normal(size=40).tolist()
    steady, paused = Rig(pipeline="3RH"), Rig(pipeline="3RH")
    steady.send_each("a", values)
    paused.send_each("a", values[:20])
    paused.wait(100)
    paused.send_each("a", values[20:])
    assert "settled" in paused.outputs("a", "flag")
    assert [out["value"] for out in paused.outputs("a") if out["flag"] != "settled"] == steady.outputs("a", "value")


def test_a_counter_does_not_settle_on_a_dip():
    rig = Rig(pipeline="counter")
    rig.send_each("meter", [100, 101, 102, 103, 0])
    rig.wait(HOUR)
    assert min(rig.outputs("meter", "value")) == 100


def test_a_dead_sensor_goes_unavailable_and_comes_back():
    rig = Rig()
    rig.send_each("a", [20] * 20, every=10)
    rig.wait(600)
    assert rig.availability("a") == ["online"]
    rig.wait(600)
    assert rig.availability("a") == ["online", "offline"]
    rig.send("a", 20)
    assert rig.availability("a") == ["online", "offline", "online"]
    assert rig.flags["planish/availability/smooth/a"] == (1, True)


def test_a_sensor_at_rest_lasts_the_night():
    rig = Rig()
    rig.send_each("solar", range(20, -1, -1), every=10)
    rig.wait(18 * HOUR)
    assert rig.availability("solar") == ["online"]
    rig.wait(8 * HOUR)
    assert rig.availability("solar") == ["online", "offline"]


def test_timers_can_be_set_or_turned_off():
    rig = Rig(pipeline="3", silence={"settle": "never", "expire": "30s"})
    rig.send_each("a", [1, 2, 3])
    rig.wait(31)
    assert rig.availability("a") == ["online", "offline"]
    assert "settled" not in rig.outputs("a", "flag")


def test_a_run_of_sentinels_means_unavailable():
    rig = Rig(pipeline=[{"stage": "range", "sentinels": [85]}, "auto"])
    rig.send_each("fridge", [4, 4, 85, 85, 4])
    assert rig.availability("fridge") == ["online"]
    rig.send_each("fridge", [85] * 5)
    assert rig.availability("fridge") == ["online", "offline"]
    assert rig.outputs("fridge", "value") == [4, 4, 4]


def test_time_away_from_the_broker_is_not_the_sensors_silence():
    rig = Rig(pipeline="3")
    rig.send_each("a", [10] * 10 + [85], every=10)
    rig.now += 10 * HOUR
    rig.engine.resume(rig.now)
    rig.send("a", 10, after=5)
    assert set(rig.outputs("a", "value")) == {10}
    assert rig.availability("a") == ["online"]


def test_one_series_too_many_is_refused_until_an_idle_one_is_evicted():
    rig = Rig(limits={"series": 3})
    for name in "aabbccd":
        rig.send(name, 1)
    assert rig.notices.refused["series_limit"] == 1
    assert not rig.outputs("d")
    for _ in range(25):
        rig.send("a", 1, after=HOUR)
    rig.send("d", 7)
    rig.send("b", 9)
    assert (rig.outputs("d", "value"), rig.outputs("b", "value"), rig.outputs("a")[-1]["seq"]) == ([7], [1, 1, 9], 27)
    assert rig.availability("c")[-1] == ""


def test_a_steady_value_that_is_only_reported_on_change_stays_available():
    rig, topic = Rig(), "N/00000000aa05/system/0/Dc/Battery/Soc"
    rig.send_each(topic, [{"value": charge} for charge in range(80, 101)], every=10)
    rig.wait(12 * HOUR)
    assert rig.availability(f"{topic}/value") == ["online"]


def test_an_output_settles_no_later_than_it_expires():
    rig = Rig(pipeline="3", silence={"expire": "2m"})
    rig.send_each("a", [5, 5, 5, 0], every=60)
    rig.wait(121)
    assert (rig.outputs("a")[-1]["value"], rig.availability("a")) == (0, ["online", "offline"])
