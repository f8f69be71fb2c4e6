"""A plant's rules and live settings, through Mosquitto."""

import asyncio
import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import paho.mqtt.client as paho
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

import planish
from planish.notices import Notices
from planish.runtime.reloading import Reloader
from tests.delivery.rig import DEEP_QUEUE, NO_TIMERS, get, metric, without_repeats
from tests.servers import HOST, Client, Daemon, Mosquitto, wait_until

START = 1_773_480_600
PLANT = """
[[rules]]
topic = "plant/press"
output = { format = "mirror" }

[[rules]]
topic = "plant/+/vibration"
output = { every = "1s", fields = ["min", "max", "count"], topic = "clean/{topic}/{field}" }

[[rules]]
topic = "plant/tank"
pipeline = [{ stage = "calibrate", points = [[0, 0], [100, 500]] }, "auto", { stage = "rate", per = "1m" }]

[[rules]]
topic = "plant/oven"
"""
RELOADED = "the settings were reloaded"


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "broker", DEEP_QUEUE) as mosquitto:
        yield mosquitto


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    with (
        Mosquitto(folder / "broker", DEEP_QUEUE) as broker,
        Daemon(folder, broker.url, config=PLANT) as daemon,
        Client(broker.port, "smooth/#", "clean/#", "planish/health/#") as client,
    ):
        yield broker, daemon, client


def noisy(count, level=20):
    return (level + np.random.default_rng(0).normal(0, 0.1, count)).round(3).tolist()


def test_a_mirror_keeps_content_type_and_user_properties(plant):
    heard, subscribed = [], []
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5)
    client.on_message = lambda _client, _data, message: heard.append(message)
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect(HOST, plant[0].port)
    client.subscribe("smooth/plant/press", 1)
    client.loop_start()
    try:
        wait_until(lambda: subscribed)
        properties = Properties(PacketTypes.PUBLISH)
        properties.ContentType, properties.UserProperty = "application/json", [("line", "7"), ("line", "ß")]
        for number, value in enumerate([*noisy(30), 900.5]):
            client.publish("plant/press", json.dumps({"batch_id": number, "TT1": value}), 1, properties=properties)
        client.publish("plant/press", b"maintenance", 1)
        wait_until(lambda: len(heard) == 32)
    finally:
        client.disconnect()
        client.loop_stop()
    spike, text = heard[-2:]
    assert json.loads(spike.payload) == {"batch_id": 30, "TT1": pytest.approx(20, abs=0.3)}
    assert (spike.properties.ContentType, spike.properties.UserProperty) == (
        "application/json",
        properties.UserProperty,
    )
    assert (text.payload, text.properties.isEmpty()) == (b"maintenance", True)


def test_windows_go_to_their_template_and_the_last_closes_by_itself(plant):
    client, t = plant[2], np.arange(150) / 50
    rows = [{"ts": START + at, "x": 10 + np.sin(2 * np.pi * 3.05 * at)} for at in t.tolist()]
    client.publish("plant/7/vibration", json.dumps(rows))
    windows = client.outputs("clean/plant/7/vibration/x", 3)[:3]
    assert [(one["ts"] - START, one["count"]) for one in windows] == [(0, 50), (1, 50), (2, 50)]
    assert [windows[2][key] for key in ("value", "min", "max")] == pytest.approx([10, 9, 11], abs=0.2)


def test_a_tank_gives_litres_a_minute_and_then_zero(plant):
    client = plant[2]
    rows = [{"ts": START + second, "level": level - 0.1 * second} for second, level in enumerate(noisy(300, 90))]
    client.publish("plant/tank", json.dumps(rows))
    *running, last = client.outputs("smooth/plant/tank/level", 300)
    assert np.median([one["value"] for one in running[100:]]) == pytest.approx(-30, rel=0.1)
    assert (last["flag"], last["value"], last["raw"]) == ("settled", 0, rows[-1]["level"])


def test_a_stuck_sensor_is_told_to_the_broker_the_api_and_prometheus(plant):
    broker, daemon, client = plant
    client.publish("plant/oven", *map(str, noisy(150) + [20.01] * 60))
    wait_until(lambda: client.payloads("planish/health/smooth/plant/oven") == [b"stuck"])
    with Client(broker.port, "planish/health/#") as latecomer:
        assert wait_until(lambda: latecomer.payloads("planish/health/smooth/plant/oven")) == [b"stuck"]
    assert metric(daemon, "series_health", "plant/oven", '"stuck"') == 1
    assert [one["health"] for one in json.loads(get(daemon, "/api/series?search=oven")[1])["series"]] == ["stuck"]


def test_mirrors_and_windows_survive_a_kill(broker, tmp_path):
    values = noisy(120)
    press = [{"ts": START + at, "count": at, "temp": value} for at, value in enumerate(values)]
    config = NO_TIMERS + PLANT.replace('"1s"', '"10m"')
    with Daemon(tmp_path, broker.url, config=config) as daemon, Client(broker.port, "smooth/#", "clean/#") as client:
        for start in range(0, 120, 40):
            client.publish("plant/press", *press[start : start + 30])
            client.publish("plant/7/vibration", *press[start : start + 30])
            daemon.kill()
            client.publish("plant/press", *press[start + 30 : start + 40])
            client.publish("plant/7/vibration", *press[start + 30 : start + 40])
            daemon.start()
        client.publish("plant/7/vibration", {"ts": START + 600, "temp": 20})
        assert client.outputs("clean/plant/7/vibration/temp", 1)[0]["count"] == 120
        wait_until(lambda: len(set(client.payloads("smooth/plant/press"))) >= 120)
        mirrored = map(json.loads, dict.fromkeys(client.payloads("smooth/plant/press")))
    smoothed = planish.smooth(START + np.arange(120.0), values).tolist()
    assert list(mirrored) == [sent | {"temp": value} for sent, value in zip(press, smoothed, strict=True)]


@pytest.mark.parametrize(("before", "count"), [('[output]\nevery = "24h"', 1), ('pipeline = "3RH"', 4)])
def test_a_restart_under_other_settings_lets_out_what_was_held(broker, tmp_path, before, count):
    with Client(broker.port, "smooth/#") as client:
        with Daemon(tmp_path, broker.url, config=f"{before}\n{NO_TIMERS}") as daemon:
            client.publish("temp", *[json.dumps({"ts": START + i, "value": 1.5}) for i in range(4)])
            wait_until(lambda: metric(daemon, "planish_samples_total") == 4)
        with Daemon(tmp_path, broker.url, config=NO_TIMERS):
            client.publish("temp", json.dumps({"ts": START + 4, "value": 1.6}))
            wait_until(lambda: any(one["raw"] == 1.6 for one in client.outputs("smooth/temp/value")))
    assert [one["raw"] for one in without_repeats(client.messages)["smooth/temp/value"]] == [1.5] * count + [1.6]


def test_reloads_under_load_lose_no_sample_and_are_followed_after_a_kill(broker, tmp_path):
    settings = [f'topics = {topics}\npipeline = "{stages}"\n{NO_TIMERS}' for topics, stages in [
        (["in/a"], "3RH"), (["in/a", "more/#"], "auto"), (["in/a"], "5"), (["in/a"], "auto")
    ]]  # fmt: skip
    with (
        Daemon(tmp_path, broker.url, config=settings[0]) as daemon,
        Client(broker.port, "smooth/in/#", "planish/availability/#") as client,
    ):
        sent = []
        for count, text in enumerate(settings[1:], 1):
            daemon.config.write_text(text)
            deadline = time.monotonic() + 120
            while daemon.log.count(RELOADED) < count:
                assert time.monotonic() < deadline, daemon.log
                sent.append(len(sent) % 11 + 0.5)
                client.publish("in/a", str(sent[-1]))
                time.sleep(0.005)
        daemon.kill()
        client.publish("in/a", "-1")
        daemon.start()
        wait_until(lambda: any(one["raw"] == -1 for one in client.outputs("smooth/in/a")))
        outputs = without_repeats(one for one in client.messages if one.topic == "smooth/in/a")["smooth/in/a"]
        assert [one["raw"] for one in outputs] == [*sent, -1]
        assert set(client.payloads("planish/availability/smooth/in/a")) == {b"online"}


def test_a_bad_file_is_reported_and_a_hangup_reloads(broker, tmp_path):
    with (
        Daemon(tmp_path, broker.url, config='topics = ["a"]') as daemon,
        Client(broker.port, "smooth/#", "tidy/#") as client,
    ):
        for text, fault in [("topics = [", "not valid TOML"), ('pipeline = "splin"', "did you mean 'spline'")]:
            daemon.config.write_text(text)
            daemon.wait_for_log(fault)
        client.publish("a", "1")
        assert client.outputs("smooth/a", 1)[0]["seq"] == 1
        assert metric(daemon, "refused", "bad_settings") == 2

        daemon.config.write_text('topics = ["a", "b"]\n[output]\nprefix = "tidy"\n[broker]\nkeep_alive = "9s"')
        daemon.wait_for_log(RELOADED)
        assert "the changes to [broker] wait for a restart" in daemon.log
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log(RELOADED, 2)
        client.publish("a", "1")
        client.publish("b", "1")
        assert [client.outputs(topic, 1)[0]["seq"] for topic in ("tidy/a", "tidy/b")] == [2, 1]
        assert metric(daemon, "reconnects") == 0
        assert daemon.stop() == 0


async def test_settings_from_a_pipe_are_not_taken_to_have_become_empty():
    reading, writing = os.pipe()
    os.write(writing, b'topics = ["a"]')
    os.close(writing)
    reloader, notices = Reloader(Path(f"/dev/fd/{reading}"), {}), Notices()
    reloader.listen()
    async with reloader.following(pytest.fail, notices):
        signal.raise_signal(signal.SIGHUP)
        await asyncio.to_thread(wait_until, lambda: notices.refused)
    os.close(reading)
    assert "cannot be read again" in notices.recent()[0].why
    assert reloader.settings.topics == ("a",)
