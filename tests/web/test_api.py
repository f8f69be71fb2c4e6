import tomllib

import numpy as np
import pytest

from planish.engine import EngineSettings
from tests.engine.rig import START, Rig
from tests.web.site import hear

NOISE = np.random.default_rng(1).normal(0, 0.1, 90)


def fed(readings, topic="attic", **settings):
    rig = Rig(**{"history": len(NOISE)} | settings)
    rig.send_each(topic, np.asarray(readings, float).tolist())
    return rig


async def get(client, path, **query):
    return await (await client.get(f"/api/{path}", params=query)).json()


async def post(client, path, series="smooth/attic", code=200, **body):
    response = await client.post(f"/api/{path}", json={"series": series, **body})
    assert response.status == code, await response.text()
    return await response.json()


async def test_series_are_searched_sorted_and_paged(connect):
    rig = Rig()
    for topic in ("Hall/b", "hall/a", "hall/c", "shed/a"):
        rig.send(topic, 1)
    client = await connect(rig)
    found = await get(client, "series", search="HALL", limit=2)
    assert (found["matches"], [series["topic"] for series in found["series"]]) == (3, ["hall/a", "Hall/b"])
    rest = await get(client, "series", search="hall", after=found["series"][-1]["name"])
    assert [series["topic"] for series in rest["series"]] == ["hall/c"]
    assert (await get(client, "series", search="/a shed"))["matches"] == 1
    assert "limit" in (await get(client, "series", limit=10**6))["error"]


async def test_the_unit_that_a_series_shows_finds_it(connect):
    rig = Rig(rules=[{"topic": "tank", "pipeline": [{"stage": "calibrate", "scale": 2, "unit": "hl"}, "auto"]}, {}])
    for topic in ("tank", "pump"):
        rig.send(topic, 1.5)
    client = await connect(rig)
    assert (await get(client, "series", search="hl"))["matches"] == 1
    rig.send("homeassistant/sensor/pump/config", {"stat_t": "pump", "unit_of_meas": "L/min"})
    rig.send("pump", 2.5, after=1)
    assert (await get(client, "series", search="l/min"))["matches"] == 1


async def test_a_summary_sees_through_a_trend_and_a_spike(connect):
    readings = np.arange(90) / 10 + NOISE
    readings[50] = 500
    (series,) = (await get(await connect(fed(readings)), "series"))["series"]
    assert series["noise"] == pytest.approx(0.1, rel=0.3)
    assert [series[key] for key in ("interval", "samples", "outliers", "state")] == [1, 90, 1, "online"]


async def test_points_are_the_newest_outputs(connect):
    rig = fed(20 + NOISE, history=32)
    answer = await get(await connect(rig), "points", series="smooth/attic")
    assert answer["end"] == 90
    assert answer["points"] == [{key: out[key] for key in answer["points"][0]} for out in rig.outputs("attic")[-32:]]


async def test_the_spline_skips_a_spike_and_keeps_a_step(connect):
    truth = np.where(np.arange(90) < 45, 20.0, 30.0)
    ripple = 0.1 * np.sin(2.4 * np.arange(90))  # bounded and even, so that none of it can pass for a spike or a bend
    rig = fed(truth + ripple + 50 * (np.arange(90) == 20))
    assert np.flatnonzero(np.array(rig.outputs("attic", "flag")) != "ok").tolist() == [20, 45, 46]
    rig.wait(60)  # the settled point is no sample
    curve = await post(await connect(rig), "spline", at=(START + 1 + np.arange(90)).tolist())
    assert curve["value"] == pytest.approx(truth, abs=0.1)
    assert np.all((curve["low"] < truth) & (truth < curve["high"]))
    assert np.subtract(curve["high"], curve["low"]).max() < 0.3


async def test_the_spline_is_evaluated_anywhere_on_given_points(connect):
    points = [{"ts": t, "raw": 2 * t} for t in (5, 1, 2, 8, 3, 4)]
    curve = await post(await connect(fed([1])), "spline", points=points, at=[100, 2.5, -1])
    assert (curve["value"], curve["slope"]) == (pytest.approx([200, 5, -2]), pytest.approx([2, 2, 2]))


async def test_an_angle_is_fitted_and_tried_across_north(connect):
    rig = fed((360 + 20 * NOISE) % 360, "wind_direction", rules=[{"kind": "angle"}])
    client = await connect(rig)
    curve = await post(client, "spline", "smooth/wind_direction")
    trial = await post(client, "try", "smooth/wind_direction", pipeline="auto")
    assert np.abs((np.array(curve["value"]) + 180) % 360 - 180).max() < 2
    assert all(0 <= value < 360 for value in curve["value"])
    assert trial["value"] == rig.outputs("wind_direction", "value")


@pytest.mark.parametrize("raws", [[], [1], [1, 1, 1, 1, 1, 1], [1e308, -1e308] * 4])
@pytest.mark.parametrize("interval", [0, 1])
async def test_few_or_odd_points_still_get_an_answer(connect, raws, interval):
    client, points = await connect(fed([1])), [{"ts": i * interval, "raw": raw} for i, raw in enumerate(raws)]
    assert len((await post(client, "spline", points=points))["value"]) == len(raws)
    assert len((await post(client, "try", points=points, pipeline="auto"))["value"]) == len(raws)


@pytest.mark.parametrize("pipeline", ["3RH", '["3R", { stage = "spline", bandwidth = "5s", lag = 2 }]'])
async def test_a_trial_changes_nothing_and_its_rule_gives_the_same_values(connect, pipeline):
    def run(**settings):
        rig = Rig(history=len(NOISE), **settings)
        rig.send_each("attic", [{'t"[0]': 20 + noise, "level": 1} for noise in NOISE.tolist()])
        return rig

    rig = run(rules=[{"include": "*", "output": {"retain": True}}])
    before = [bytes(blob) for blob in rig.save()]
    trial = await post(await connect(rig), "try", 'smooth/attic/t"[0]', pipeline=pipeline)
    assert rig.save() == before

    changed = run(**tomllib.loads(trial["rule"]))
    assert [value for value in trial["value"] if value is not None] == changed.outputs('attic/t"[0]', "value")
    assert changed.flags['smooth/attic/t"[0]'] == (0, True)
    assert "#" in changed.engine.settings.subscriptions


@pytest.mark.parametrize(
    ("pipeline", "why"),
    [
        ("splin", "did you mean 'spline'"),
        ("[{", "not valid TOML"),
        ('[{ stage = "spline", window = 100000 }]', "too large"),
        ("H" * 100, "too large"),
        ("H" * 1000, "length"),
    ],
)
async def test_a_trial_is_bounded_and_explains_itself(connect, pipeline, why):
    assert why in (await post(await connect(fed([1])), "try", pipeline=pipeline, code=400))["error"]


async def test_a_slow_trial_is_cut_short(connect, monkeypatch):
    monkeypatch.setattr("planish.web.trial._MOST_SECONDS", -1)
    assert "too slow" in (await post(await connect(fed([1])), "try", pipeline="auto", code=400))["error"]


async def test_bad_requests_name_their_fault(connect):
    client = await connect(fed([1]))
    assert "no such series" in (await post(client, "spline", "smooth/cellar", code=404))["error"]
    assert "$.at" in (await post(client, "spline", at="now", code=400))["error"]
    assert (await client.post("/api/spline", data='{"series": "smooth/attic"}')).status == 415


async def test_notices_say_why_a_sensor_is_absent(connect):
    rig = Rig(limits={"series": 1})
    rig.send_each("first", [1, 1])
    rig.send("second", 2)
    rig.notices.skip("odd", "why not", "\ud800")
    odd, refused = (await get(await connect(rig), "notices"))["notices"]
    assert (refused["topic"], refused["reason"], odd["field"]) == ("second", "series_limit", "\\ud800")


async def test_a_summary_says_which_evidence_decided(connect):
    rig = Rig()
    rig.send_each("a", [{"gas": total / 8, "temp": 20.5} for total in range(40)])
    listed = (await get(await connect(rig), "series"))["series"]
    assert [(one["kind"], one["evidence"]) for one in listed] == [
        ("counter", "its readings"),
        ("measurement", "its name"),
    ]


async def test_a_range_is_thinned_to_the_limit_and_a_zoom_is_exact(connect):
    rig, readings = Rig(), 20 + np.resize(NOISE, 9000)
    readings[1234] = 85
    hear(rig, [(START + at + 5000 * (at >= 6000), "temp", value) for at, value in enumerate(readings.tolist())])
    client = await connect(rig)
    day = await get(client, "points", series="smooth/temp", since=0)
    assert (day["thinned"], day["gaps"]) == (True, [[START + 5999, START + 11000]])
    assert 500 < len(day["points"]) <= 2000
    # At the very start `auto` may doubt an ordinary reading, as its manual says. Thinning keeps those too.
    start = await get(client, "points", series="smooth/temp", since=START, until=START + 4)
    doubted = [point["raw"] for point in start["points"] if point["flag"] == "outlier"]
    assert [point["raw"] for point in day["points"] if point["flag"] == "outlier"] == [*doubted, 85]
    zoom = await get(client, "points", series="smooth/temp", since=START + 1000, until=START + 1999)
    assert (zoom["thinned"], [point["raw"] for point in zoom["points"]]) == (False, readings[1000:2000].tolist())
    newest = await get(client, "points", series="smooth/temp")
    assert [point["raw"] for point in newest["points"]] == readings[-2000:].tolist()
    for wrong in ({"since": "yesterday"}, {"since": "nan"}, {"limit": 0}, {"last": -1}):
        assert next(iter(wrong)) in (await get(client, "points", series="smooth/temp", **wrong))["error"]


@pytest.mark.parametrize(
    ("times", "gaps"),
    [
        ([*range(30), 18030, 18031], [[29, 18030]]),
        ([0, 60, 120, 18000], [[120, 18000]]),
        ([60 * burst + at / 1000 for burst in range(6) for at in range(40)], []),
        ([*range(0, 3000, 100), *range(3000, 3100)], []),
    ],
    ids=["just ended", "few samples", "bursts", "a faster pace"],
)
async def test_an_outage_is_a_gap_and_a_usual_pause_is_not(connect, times, gaps):
    rig = Rig()
    hear(rig, [(START + at, "temp", 20 + NOISE[i % 90]) for i, at in enumerate(times)])
    found = await get(await connect(rig), "points", series="smooth/temp")
    assert np.subtract(found["gaps"], START).tolist() == gaps


async def test_the_spline_does_not_cross_a_gap(connect):
    points = [{"ts": t + 1000 * (t >= 10), "raw": 5 if t < 10 else 9} for t in range(20)]
    curve = await post(await connect(fed([1])), "spline", points=points, at=[9, 500, 1010])
    assert curve["value"] == [pytest.approx(5), None, pytest.approx(9)]


async def test_the_list_follows_series_that_come_and_go(connect):
    rig = Rig(limits={"series": 3})
    client, seen = await connect(rig), []
    for number in range(6):
        rig.send(f"room{10 - number}/temp", 20)
        seen.append([one["name"] for one in (await get(client, "series", sparklines="true"))["series"]])
        assert seen[-1] == sorted(rig.engine.directory.numbers, key=lambda name: int(name[11:-5]))
    assert seen[1] == ["smooth/room9/temp", "smooth/room10/temp"]


async def test_skips_are_dated_by_their_latest_message_and_go_once_they_are_untrue(connect):
    async def skips():
        return {one["field"]: one["last"] - START for one in (await get(client, "notices"))["notices"]}

    rig = Rig()
    client = await connect(rig)
    rig.send_each("a", [{"temp": None, "energy": 1, "humidity": 5}] * 3 + [{"humidity": 5, "serial": 7}] * 3)
    assert await skips() == {"temp": 3, "energy": 3, "serial": 6}
    rig.send_each("a", [{"temp": 20, "energy": 1, "humidity": 5}] * 3)
    assert await skips() == {"energy": 9, "serial": 6}
    for _ in range(2):
        rig.send("a", {"temp": "warm", "energy": 1, "humidity": 5})
        assert "temp" in await skips()
        rig.send("a", {"temp": 20, "energy": 1, "humidity": 5})
        assert "temp" not in await skips()


async def test_endless_new_skips_are_bounded_and_spare_what_is_still_sent(connect, monkeypatch):
    monkeypatch.setattr("planish.notices._MOST_SKIPS", 100)
    rig = Rig()
    for number in range(300):
        rig.send("plug", {"power": 5, "energy": number}, after=1)
        rig.send(f"stray/{number}", {f"serial_{number}": 1})
    assert len(rig.notices.recent()) < 100
    (notice,) = (await get(await connect(rig), "notices", search="plug/energy"))["notices"]
    assert notice["last"] == rig.now


async def test_new_settings_keep_the_history_and_show_in_the_list_and_in_skipped(connect):
    rig = Rig()
    rig.send_each("plug", [{"power": 40 + at % 7, "energy": at} for at in range(200)])
    client = await connect(rig)
    assert (await get(client, "series", search="kettle"))["matches"] == 0
    (notice,) = (await get(client, "notices"))["notices"]
    rules = [*tomllib.loads(notice["rule"])["rules"], {"name": "Kettle", "pipeline": "H"}]
    rig.engine.reconfigure(EngineSettings(rules=rules))
    rig.send("plug", {"power": 40, "energy": 200}, after=1)
    assert [one["title"] for one in (await get(client, "series"))["series"]] == ["Kettle", "plug/energy"]
    assert (await get(client, "notices"))["notices"] == []
    points = (await get(client, "points", series="smooth/plug/power", since=0))["points"]
    assert [point["raw"] for point in points[:200]] == [40 + at % 7 for at in range(200)]
