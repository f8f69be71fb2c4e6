"""The whole program, between a real Mosquitto and an independent client."""

import json
import re
import signal
import sys
from urllib.request import urlopen

import numpy as np
import pytest

import planish
from tests.servers import HOST, Client, Daemon, Mosquitto, Process, free_port, wait_until

CHAINS = ["H", "HH", "HHH", "3", "3R", "3RH"]


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "broker") as broker:
        yield broker


def test_the_papers_examples_come_out_exactly(tmp_path, broker, golden):
    config = 'silence = { settle = "never" }\n'
    config += "".join(f'[[rules]]\ntopic = "{chain}/#"\npipeline = "{chain}"\n' for chain in CHAINS)
    cases = {case["name"]: case for case in golden["tukey"]}
    with Daemon(tmp_path, broker.url, config=config), Client(broker.port, "smooth/#") as client:
        for name, case in (("spike", cases["seed_example1"]), ("returns", cases["seed_table1"])):
            y = case["y"]
            for chain in CHAINS:
                # A stream has no end, so the last value is repeated, which is the end rule of the medians.
                client.publish(f"{chain}/{name}", *map(str, y + y[-1:] * 5))
                outputs = client.outputs(f"smooth/{chain}/{name}", len(y))
                exact = len(y) if "H" not in chain or name == "spike" else len(y) - chain.count("H")
                assert [output["value"] for output in outputs[:exact]] == case[chain][:exact], (name, chain)
                assert [output["raw"] for output in outputs[: len(y)]] == y


@pytest.mark.parametrize("pipeline", ["auto", "3RH,spline"])
def test_the_daemon_gives_the_librarys_numbers(tmp_path, broker, pipeline):
    rng = np.random.default_rng(1)
    t = 1.4e9 + np.cumsum(rng.exponential(60, 600))
    y = 10 * np.sin(t / 3000) + rng.normal(size=600) + 50 * (rng.random(600) < 0.02)
    with (
        Daemon(tmp_path, broker.url, "--pipeline", pipeline, config='silence = { settle = "never" }'),
        Client(broker.port, "smooth/#") as client,
    ):
        client.publish("boiler", *({"ts": ts, "inlet": {"temp": value}} for ts, value in zip(t, y, strict=True)))
        outputs = client.outputs("smooth/boiler/inlet.temp", 590)[:590]
    assert [output["value"] for output in outputs] == planish.smooth(t, y, pipeline)[:590].tolist()
    assert [output["seq"] for output in outputs] == list(range(1, 591))


def test_bad_messages_disturb_nothing_and_a_quiet_sensor_settles(tmp_path, broker):
    with Daemon(tmp_path, broker.url) as daemon, Client(broker.port, "smooth/#") as client:
        for value in [500] * 20 + [0]:
            client.publish("washer/power", str(value))
            client.publish("junk", b'{"t": 21.', b"\xff\xfe", b"[" * 5000)
        last = client.outputs("smooth/washer/power", 22)[-1]
        assert (last["value"], last["flag"]) == (0, "settled")
        assert {message.topic for message in client.messages} == {"smooth/washer/power"}
        with urlopen(f"{daemon.http}/metrics") as response:
            assert b"\nplanish_samples_total 21.0\n" in response.read()
        assert daemon.log.count("junk") <= 3
        assert daemon.stop() == 0


def test_home_assistant_is_told_of_each_series(tmp_path, broker):
    source = {"name": "Depth", "stat_t": "well/depth", "unit_of_meas": "m", "dev_cla": "distance"}
    with Client(broker.port, "homeassistant/#", "planish/#") as client:
        client.publish("homeassistant/sensor/well/depth/config", source, retain=True)
        with Daemon(tmp_path, broker.url, "--topic", "well/#", "--home-assistant"):
            client.publish("well/depth", "3.2")
            (message,) = wait_until(lambda: [one for one in client.messages if "/planish_" in one.topic][:1])
            config = json.loads(message.payload)
            assert (config["unit_of_measurement"], config["device_class"]) == ("m", "distance")
            daemon_topic, series_topic = (entry["topic"] for entry in config["availability"])
            wait_until(lambda: client.payloads(daemon_topic)[-1:] == client.payloads(series_topic)[-1:] == [b"online"])
        wait_until(lambda: client.payloads(daemon_topic)[-1] == b"offline")


def test_the_demo_shows_raw_beside_smoothed_and_stops_cleanly(tmp_path):
    address = f"{HOST}:{free_port()}"
    with Process([sys.executable, "-m", "planish", "demo", "--http", address], tmp_path / "demo.log") as demo:
        demo.wait_for_log("demo/cistern/level", count=10)
        assert f"http://{address}/" in demo.log
        assert re.search(r"raw +[\d.]+ +smoothed +[\d.]+", demo.log)
        assert demo.stop(signal.SIGINT) == 0
        assert "Traceback" not in demo.log
        assert "ERROR" not in demo.log


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_large_list_of_devices_is_read_and_outlasts_a_kill(tmp_path, broker, protocol):
    exposes = [{"type": "numeric", "property": "frost", "access": 3, "description": "long " * 400}]
    devices = [{"friendly_name": f"valve{number}", "definition": {"exposes": exposes}} for number in range(600)]
    config = f'broker.protocol = "{protocol}"'
    with Daemon(tmp_path, broker.url, config=config) as daemon, Client(broker.port, "smooth/#") as client:
        client.publish("zigbee2mqtt/bridge/devices", json.dumps(devices))
        for number in (598, 599):
            client.publish(f"zigbee2mqtt/valve{number}", {"frost": 7.5, "temperature": 20.5, "pin": "73519"})
            assert client.outputs(f"smooth/zigbee2mqtt/valve{number}/temperature", 1)
            daemon.kill()
            daemon.start()
        assert {message.topic.rpartition("/")[2] for message in client.messages} == {"temperature"}
    assert not [file for file in daemon.state.rglob("*") if file.is_file() and b"73519" in file.read_bytes()]
