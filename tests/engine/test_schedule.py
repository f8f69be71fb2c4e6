"""A held reading is a spike or a change, depending on when it came."""

import json

import numpy as np
import pytest

from planish.messages import Batch
from tests.engine.devices import SPIKE, Wary, Watched, bridged, on_change, scheduled, switches, with_stamps
from tests.engine.rig import START, Rig

PATIENT = pytest.mark.parametrize("patience", [1, 15])
STUDY = "zigbee2mqtt/study"


def play(messages, stamped=False, pipeline=None, **settings):
    rig = Watched("a/v" if stamped else "a", pipeline=pipeline or [Wary()], **settings)
    return rig.play("a", with_stamps(messages) if stamped else messages)


def missed(rig, edges):
    """How many states of a load did not show within two minutes, or did not then last."""
    count = 0
    rig.wait(200)
    for number, (start, end) in enumerate(zip(edges, [*edges[1:], edges[-1] + 200], strict=True)):
        due = min(start + 120, end - 1)
        shown = [rig.shown_at(due), *(output["value"] for output in rig.log if due < output["at"] < end - 0.01)]
        count += not np.allclose(shown, 0 if number % 2 else 2000, atol=100)
    return count


@PATIENT
@pytest.mark.parametrize("stamped", [False, True])
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("heartbeat", "on", "off", "running"),
    [
        (300, (70, 240), (1000, 6000), None),
        (300, (150, 150), (1000, 1000), None),
        (300, (130, 240), (1000, 6000), 10),
        (3600, (600, 20_000), (600, 20_000), None),
    ],
)
def test_every_change_between_heartbeats_shows(heartbeat, on, off, running, restarts, stamped, patience):
    rng = np.random.default_rng(1)
    edges = 7 + switches(rng, 35, on, off)  # so that round numbers do not fall on a heartbeat
    messages = on_change(rng, edges, heartbeat, restarts, noise=5, running=running)
    assert missed(play(messages, stamped, [Wary(patience=patience)]), edges) == 0


@pytest.mark.parametrize("restarts", [False, True])
def test_a_jittery_heartbeat_hides_only_the_changes_that_come_on_it(restarts):
    rng = np.random.default_rng(2)
    edges = switches(rng, 150, (130, 240), (1000, 3000))
    assert missed(play(on_change(rng, edges, 300, restarts, noise=5, jitter=1)), edges) <= 0.02 * len(edges)


@PATIENT
@pytest.mark.parametrize(("on", "off"), [((600, 600),) * 2, ((600, 600), (1200, 1200)), ((200, 900), (200, 3000))])
def test_a_heater_that_only_reports_its_switching_is_right_from_the_start(on, off, patience):
    rng = np.random.default_rng(3)
    edges = switches(rng, 20, on, off)
    assert missed(play(on_change(rng, edges), pipeline=[Wary(patience=patience)]), edges) == 0


@pytest.mark.parametrize(("on", "off"), [((600, 600),) * 2, ((1800, 1800),) * 2, ((200, 900), (200, 3000))])
@pytest.mark.parametrize("noise", [0, 5])
def test_with_the_default_pipeline_a_heater_is_right_from_the_start(on, off, noise):
    rng = np.random.default_rng(3)
    edges = switches(rng, 20, on, off)
    assert missed(play(on_change(rng, edges, noise=noise), pipeline="auto"), edges) == 0


def test_with_the_default_pipeline_a_kettle_shows_its_boils():
    rng = np.random.default_rng(4)
    edges = 3600 + switches(rng, 35, (130, 240), (3000, 9000))
    edges = edges // 2 * 2 + np.arange(1, 71) % 2  # odd gaps, so that no boil starts just when a heartbeat is due
    assert missed(play(on_change(rng, edges, 300), pipeline="auto"), edges) == 0


@pytest.mark.parametrize("running", [None, 300, 600])
def test_a_load_shows_that_it_is_off_even_through_a_filter_that_averages_its_switches(running):
    rng = np.random.default_rng(3)
    edges = switches(rng, 25, (700, 2400), (3000, 9000))
    rig = Watched("heater/power", pipeline="spline").play("heater/power", on_change(rng, edges, running=running))
    rig.wait(200)
    assert [rig.shown_at(edge + 120) for edge in edges[1::2]] == [0] * 25


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("count", "spacing"), [(2, 1), (3, 2), (5, 1), (3, 10)])
def test_a_sensor_that_sends_a_few_readings_when_it_wakes_keeps_a_schedule(count, spacing, seed):
    rng = np.random.default_rng(seed)
    times = (300 * np.arange(40.0)[:, None] + rng.normal(0, 0.2, (40, 1)) + spacing * np.arange(count)).ravel()
    values = rng.normal(21, 0.05, len(times))
    values[5 * count - 1 : -count : 4 * count] = SPIKE
    rig = play(zip(times.tolist(), values.tolist(), strict=True))
    assert not rig.spikes()
    rig.play("a", [(times[-1] + 100, 21.0), (times[-1] + 101, SPIKE)]).wait(120)
    assert rig.log[-1]["value"] == SPIKE


@pytest.mark.parametrize("seed", range(10))
def test_a_change_shows_from_a_sensor_with_no_schedule(seed):
    rng = np.random.default_rng(seed)
    rig = play(zip(np.cumsum(rng.exponential(900, 20)), [*rng.normal(20, 1, 19), SPIKE], strict=True))
    rig.wait(120)
    assert (rig.log[-1]["value"], rig.log[-1]["flag"]) == (SPIKE, "settled")


@pytest.mark.parametrize("taken_back_after", [2, 20, 60])
def test_a_device_gets_time_to_take_a_reading_back(taken_back_after):
    glitches = [(3600 * hour + 1000 + taken_back_after * i, (SPIKE, 20)[i]) for hour in range(3, 9) for i in (0, 1)]
    assert not play(sorted([(3600 * hour, 20) for hour in range(10)] + glitches)).spikes()


def test_a_device_with_short_gaps_is_not_waited_for_long():
    rig = play([(0, 20), (3600, 20), (4000, 21), (4004, 22), (7604, 22), (9000, SPIKE)])
    rig.wait(11)
    assert rig.log[-1]["value"] == SPIKE


@pytest.mark.parametrize("period", [10, 60, 600])
@pytest.mark.parametrize(
    "faults",
    [
        {},
        {"jitter": 0.1},
        {"jitter": 0.2, "drifts": True},
        {"jitter": 0.01, "loss": 0.3},
        {"jitter": 0.1, "loss": 0.2},
        {"outages": "backlog"},
        {"outages": "backlog", "spacing": 0.25, "jitter": 0.02},
        {"outages": "restart"},
        {"outages": "extra", "jitter": 0.05, "loss": 0.1},
    ],
    ids=str,
)
def test_a_spike_on_schedule_is_never_published(period, faults):
    for seed in range(4):
        rig = play(scheduled(np.random.default_rng(seed), period, **faults), stamped=seed % 2)
        assert sum(output["raw"] == SPIKE for output in rig.log) > 5
        assert not rig.spikes()


@pytest.mark.parametrize("pipeline", [[Wary()], "auto", "3"], ids=["wary", "auto", "3"])
@pytest.mark.parametrize("silence", [1, 6])
@pytest.mark.parametrize(("period", "spacing"), [(5, 0.3), (600, 0), (600, 0.05), (600, 0.3), (600, 1)])
def test_the_spike_after_six_buffered_readings_is_not_published(pipeline, spacing, silence, period):
    before = period * np.arange(30.0)
    burst = before[-1] + period * silence + spacing * np.arange(6)
    times = [*before, *burst, *(burst[0] + period * np.arange(1, 4))]
    values = np.random.default_rng(5).normal(20, 0.2, len(times))
    values[36] = SPIKE
    assert not play(zip(times, values, strict=True), pipeline=pipeline).spikes()


def test_the_first_reading_after_our_own_outage_is_not_early():
    rig = play([(600 * i, 20) for i in range(10)])
    rig.now += 5 * 600 - 10
    rig.engine.resume(rig.now)
    assert not rig.play("a", [(600 * 14, SPIKE), (600 * 15, 20)]).spikes()


@pytest.mark.parametrize("settle", ["auto", "never"])
@pytest.mark.parametrize("period", [60, 600])
@pytest.mark.parametrize("humidity", ["after each", "after spikes", "at random"])
def test_a_cached_copy_confirms_nothing(period, humidity, settle):
    rng = np.random.default_rng(6)
    temperatures = scheduled(rng, period, jitter=0.005)
    times, values = np.transpose(temperatures)
    spikes = times[values == SPIKE]
    reports = {
        "after each": times + 5,
        "after spikes": np.r_[spikes + 5, spikes + 0.7 * period],
        "at random": rng.uniform(times[0], times[-1], 300),
    }
    rig = Watched(f"{STUDY}/temperature", pipeline=[Wary()], silence={"settle": settle})
    rig.play(STUDY, bridged(temperatures, reports[humidity].tolist()))
    assert sum(output["raw"] == SPIKE for output in rig.log) == len(spikes)
    assert not rig.spikes()


@pytest.mark.parametrize("lead", [0.5, 5, 20])
def test_a_spike_is_on_schedule_if_other_fields_always_come_first(lead):
    times = 300 * np.arange(1, 201.0) + np.random.default_rng(8).normal(0, 0.2, 200)
    values = np.round(42 + 2 * np.sin(times / 13750)) / 2
    values[20:190:13] = SPIKE
    messages = bridged(zip(times.tolist(), values.tolist(), strict=True), (times - lead)[1:].tolist())
    assert not Watched(f"{STUDY}/temperature", pipeline=[Wary()]).play(STUDY, messages).spikes()


def test_the_timers_of_two_fields_are_not_taken_for_one_loose_schedule():
    beats = [(300.0 * beat, 0.0) for beat in range(20)]
    messages = bridged([*beats, (5790.0, 2000.0)], np.arange(137.0, 5700, 600).tolist())
    rig = Watched(f"{STUDY}/temperature", pipeline=[Wary()]).play(STUDY, messages)
    rig.wait(120)
    assert rig.log[-1]["value"] == 2000


@pytest.mark.parametrize("settle", ["auto", "never"])
def test_a_lasting_change_behind_a_cache_shows_and_its_copies_keep_it_alive(settle):
    temperatures = [(60 * i, 20 + i % 3 / 10) for i in range(20)] + [(1200, SPIKE)]
    rig = Watched(f"{STUDY}/temperature", pipeline=[Wary()], silence={"settle": settle, "expire": "200s"})
    rig.play(STUDY, bridged(temperatures, range(1205, 5000, 50)))
    assert rig.shown_at(1300) < 21 < rig.shown_at(1600) == rig.shown_at(5000)
    assert rig.log[-1]["at"] > 4900
    assert rig.availability(f"{STUDY}/temperature") == ["online"]


@pytest.mark.parametrize("heartbeat", [None, 300, 3600])
@pytest.mark.parametrize("other_reports", [0, 400])
def test_changes_show_behind_a_cache(heartbeat, other_reports):
    rng = np.random.default_rng(7)
    edges = switches(rng, 20, (130, 900), (1000, 9000))
    messages = bridged(on_change(rng, edges, heartbeat, noise=5), rng.uniform(1, edges[-1], other_reports).tolist())
    assert missed(Watched(f"{STUDY}/temperature", pipeline=[Wary()]).play(STUDY, messages), edges) == 0


@pytest.mark.parametrize("settle", ["auto", "30s"])
def test_a_settled_reading_stands_until_the_filter_catches_up_or_the_old_level_returns(settle):
    start = [(300 * i, 0) for i in range(10)] + [(2800, 2000)]
    later = zip(range(3100, 9000, 300), [2010, 1990, -5000, 2000, 0], strict=False)
    rig = play([*start, *later], pipeline=[Wary(patience=15)], silence={"settle": settle})
    held = [output["value"] for output in rig.log if output["at"] > 3000 and output["flag"] != "settled"]
    assert held[:3] == pytest.approx([2000] * 3, abs=10)
    assert held[3] != 0 == held[4]


def test_a_counters_leap_is_not_hurried():
    rig = play([(600 * i, 100 + i) for i in range(10)] + [(5500, 90_000), (6000, 110)], pipeline="counter")
    assert max(output["value"] for output in rig.log) == 110


@pytest.mark.parametrize("seed", range(5))
def test_timers_do_not_depend_on_where_batches_were_cut(seed):
    rng = np.random.default_rng(seed)
    rigs, now = (Rig(pipeline=[Wary(patience=2)]), Rig(pipeline=[Wary(patience=2)])), START
    for _ in range(60):
        messages = []
        for _ in range(rng.integers(1, 8)):
            now += float(rng.choice([0, 5, 60, 60, 60, 300]))
            payload = json.dumps({"temperature": float(rng.choice([20, 20, 21, SPIKE]))}).encode()
            messages.append((str(rng.choice([STUDY, "plain"])), payload, now, 0, False))
        pause = float(rng.choice([0, 70, 400]))
        for rig, batches in zip(rigs, ([messages], [[message] for message in messages]), strict=True):
            for batch in batches:
                rig.process(Batch(*map(list, zip(*batch, strict=True))))
            rig.collect(rig.engine.tick(now + pause))
        now += pause
    assert "settled" in rigs[0].outputs("plain/temperature", "flag")
    assert rigs[0].heard == rigs[1].heard
