import shutil
import signal

import pytest

from tests.delivery.rig import Proxy
from tests.home.rig import forget, retained
from tests.servers import Client, Daemon, Mosquitto, wait_until

STRANGERS = {"smooth/by/hand": b"1", "homeassistant/sensor/theirs/config": b'{"name": "x"}'}


@pytest.fixture
def stopped(tmp_path, broker):
    """A daemon that has announced three series."""
    with Client(broker.port, "homeassistant/#") as client, Daemon(tmp_path, broker.url, "--home-assistant") as daemon:
        client.publish("attic", {"temp": 1.5, "hum": 40.5})
        client.publish("cellar/temp", "2.5")
        wait_until(lambda: len({message.topic for message in client.messages}) == 3)
        daemon.stop()
        for topic, payload in STRANGERS.items():
            client.publish(topic, payload, retain=True)
        yield daemon


def test_chosen_series_and_then_all_are_forgotten(stopped, broker):
    def stored():
        return {path.name: path.read_bytes() for path in stopped.state.iterdir()}

    before, files = retained(broker), stored()
    assert forget(stopped, broker, "attic", "--dry-run").stdout.split() == ["smooth/attic/hum", "smooth/attic/temp"]
    assert (retained(broker), stored()) == (before, files)

    assert forget(stopped, broker, "smooth/+/hum", "cellar/#").stdout.split() == [
        "smooth/attic/hum",
        "smooth/cellar/temp",
    ]
    assert retained(broker) == {
        topic: before[topic] for topic in before if "hum" not in topic and "cellar" not in topic
    }

    with Client(broker.port) as client:
        client.publish("queued/temp", "3.5")
    assert forget(stopped, broker, "--all").stdout.split() == ["smooth/attic/temp"]
    assert retained(broker) == STRANGERS
    with Client(broker.port, "smooth/+/temp") as client:
        stopped.start()
        client.publish("attic", {"temp": 1.5})
        assert client.outputs("smooth/attic/temp", 1)[0]["seq"] == 1
        assert not client.payloads("smooth/queued/temp")
    assert "0 series resumed" in stopped.log
    assert "WARNING" not in stopped.log


def test_the_broker_is_cleared_although_the_store_is_lost(stopped, broker):
    shutil.rmtree(stopped.state)
    assert "there is no store" in forget(stopped, broker, "attic").stderr
    assert len(forget(stopped, broker, "--all").stdout.split()) == 3
    assert (retained(broker), stopped.state.exists()) == (STRANGERS, False)


@pytest.mark.parametrize("prefix", ["smooth", "smooth/second"])
def test_another_instance_keeps_its_messages(tmp_path, stopped, broker, prefix):
    config = f'topics = "barn"\noutput.prefix = "{prefix}"'
    with Client(broker.port, "homeassistant/#") as client:
        with Daemon(tmp_path / "other", broker.url, "--home-assistant", config=config) as other:
            client.publish("barn", {"temp": 1.5})
            wait_until(lambda: any("barn" in message.topic for message in client.messages))
            other.stop()
        assert "Other instances were left alone" in forget(stopped, broker, "--all").stderr
    left = retained(broker).keys() - STRANGERS.keys()
    assert (len(left), len([topic for topic in left if "barn" in topic])) == (5, 3)


@pytest.mark.parametrize(("prefix", "is_lost"), [("smooth", False), ("smooth/second", False), ("smooth", True)])
def test_an_instance_that_does_not_announce_itself_keeps_its_messages(tmp_path, stopped, broker, prefix, is_lost):
    config = f'topics = "barn"\nbroker.announce = false\noutput = {{ prefix = "{prefix}", retain = true }}'
    with Client(broker.port, "smooth/#") as client, Daemon(tmp_path / "other", broker.url, config=config) as other:
        client.publish("barn", {"temp": 1.5})
        client.outputs(f"{prefix}/barn/temp", 1)
        other.stop()
    if is_lost:
        shutil.rmtree(stopped.state)
        stopped.config.write_text('topics = ["attic", "cellar/#"]')
    assert len(forget(stopped, broker, "--all").stdout.split()) == 3
    theirs = {f"{prefix}/barn/temp", f"planish/availability/{prefix}/barn/temp"}
    assert retained(broker).keys() - STRANGERS.keys() == theirs


ELSEWHERE = """
[[rules]]
topic = "attic/+"
output = { format = "mirror", retain = true, topic = "clean/{2}_mirror" }
[[rules]]
topic = "cellar"
output = { retain = true, topic = "tidy/{topic}" }
"""


@pytest.mark.parametrize("is_lost", [False, True])
def test_mirrors_and_topics_outside_the_prefix_are_cleared(tmp_path, broker, is_lost):
    with Client(broker.port, "tidy/#") as client, Daemon(tmp_path, broker.url, config=ELSEWHERE) as daemon:
        client.publish("clean/stranger", "1", retain=True)
        client.publish("attic/north", {"temp": 1.5, "hum": 40.5})
        client.publish("attic/door", "open")
        client.publish("cellar", {"temp": 2.5})
        wait_until(lambda: client.messages)
        daemon.stop()
    assert {"clean/north_mirror", "clean/door_mirror", "tidy/cellar/temp"} < retained(broker).keys()
    if is_lost:
        shutil.rmtree(daemon.state)
    else:
        for field, stays in (("hum", True), ("temp", False)):
            assert forget(daemon, broker, f"clean/+/{field}").returncode == 0
            assert ("clean/north_mirror" in retained(broker)) == stays
    assert forget(daemon, broker, "--all").returncode == 0
    assert list(retained(broker)) == ["clean/stranger"]


def test_outputs_that_a_kill_left_unsent_do_not_come_back(tmp_path, broker):
    with (
        Proxy(broker.port) as proxy,
        Client(broker.port, "smooth/#") as client,
        Daemon(tmp_path, proxy.url, config="output.retain = true") as daemon,
    ):
        proxy.lost = {"to broker"}
        client.publish("attic", {"hum": 40.5, "temp": 1.5}, qos=0)
        wait_until(lambda: b"smooth/attic/temp" in proxy.vanished)
        daemon.stop(signal.SIGKILL)
        assert forget(daemon, broker, "smooth/attic/hum").returncode == 0
        daemon.start()
        assert client.outputs("smooth/attic/temp", 1)
    assert not [topic for topic in retained(broker) if "hum" in topic]


def test_a_broker_that_is_away_leaves_the_store_as_it_was(tmp_path, stopped, broker):
    failed = forget(stopped, Mosquitto(tmp_path / "not started"), "--all")
    assert (failed.returncode, "Traceback" in failed.stderr) == (1, False)
    assert len(forget(stopped, broker, "#", "--dry-run").stdout.split()) == 3


@pytest.mark.parametrize(("arguments", "why"), [([], "either"), (["a", "--all"], "either"), (["a/#/b"], "comes last")])
def test_it_does_nothing_unless_told_what(tmp_path, broker, arguments, why):
    assert why in forget(Daemon(tmp_path, broker.url), broker, *arguments).stderr
