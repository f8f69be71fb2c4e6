"""The promise on each broker that can be run, with default settings."""

import json
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.brokers import Nats, NewMosquitto, RabbitMq
from tests.delivery.rig import DEEP_QUEUE, NO_TIMERS, SOAK, Proxy, fed, get, metric, without_repeats
from tests.servers import HOST, Client, Daemon, Mosquitto, free_port, wait_until

# What is lost in the last moments before each kill: acknowledgements, the answers that confirm them, both, or nothing.
LOSSES = [{"to broker"}, {"to daemon"}, {"to broker", "to daemon"}, set()] * (5 if SOAK else 1)


@pytest.mark.parametrize(
    ("kind", "scheme", "protocol"),
    [
        (Mosquitto, "mqtt", "auto"),
        (Mosquitto, "ws", "3.1.1"),
        (NewMosquitto, "mqtt", "3.1.1"),
        (NewMosquitto, "ws", "auto"),
        ("RabbitMq", "mqtt", "auto"),
        ("RabbitMq", "mqtt", "3.1.1"),
        (Nats, "mqtt", "auto"),
    ],
)
def test_kills_with_acknowledgements_in_flight_lose_and_repeat_no_sample(request, tmp_path, kind, scheme, protocol):
    root, dice, sent, over = f"in{random.getrandbits(32)}", random.Random(1), [], threading.Event()

    def publish():
        """Bare numbers, a third of them the same."""
        while not over.wait(0.02):
            for name, value in (("a", len(sent)), ("constant", 5), ("b", round(dice.gauss(20, 1), 6))):
                client.paho.publish(f"{root}/{name}", value, qos=1)
                sent.append((f"smooth/{root}/{name}", value))

    with ExitStack() as stack:
        if kind == "RabbitMq":
            broker = request.getfixturevalue("rabbit")
        elif kind is Nats:
            broker = stack.enter_context(Nats(tmp_path / "broker"))
        else:
            lines = DEEP_QUEUE, f"listener {(web_port := free_port())} {HOST}", "protocol websockets"
            broker = stack.enter_context(kind(tmp_path / "broker", *lines))
        proxy = stack.enter_context(Proxy(web_port if scheme == "ws" else broker.port, scheme))
        client = stack.enter_context(Client(broker.port, f"smooth/{root}/#", qos=0 if kind == "RabbitMq" else 1))
        config = f'{NO_TIMERS}[broker]\nprotocol = "{protocol}"'
        daemon = stack.enter_context(Daemon(tmp_path, proxy.url, "--topic", f"{root}/#", config=config))
        (publisher := threading.Thread(target=publish)).start()
        repeats = 0
        try:
            for lost in LOSSES:
                wait_until(lambda: metric(daemon, "planish_samples_total") > 60, explain=lambda: daemon.log)
                repeats += metric(daemon, "planish_redeliveries_total")
                proxy.lost = lost
                time.sleep(1.3 if lost else 0.1)  # acknowledgements follow a sync, which comes each second
                daemon.kill()
                daemon.start()
        finally:
            over.set()
            publisher.join()

        def samples():
            return sum(series["samples"] for series in json.loads(get(daemon, "/api/series")[1])["series"])

        wait_until(lambda: samples() >= len(sent), explain=lambda: f"{samples()} of {len(sent)}\n{daemon.log}")
        time.sleep(3.5 if kind is Nats else 0.3)  # for any that would come twice
        assert samples() == len(sent)
        wait_until(lambda: len({(one.topic, one.payload) for one in client.messages}) >= len(sent))
    outputs = without_repeats(client.messages)
    assert Counter((topic, one["raw"]) for topic in outputs for one in outputs[topic]) == Counter(sent)
    assert repeats


@pytest.mark.parametrize("qos", [0, 1])
def test_an_output_that_rabbitmq_denies_starves_no_other(tmp_path, rabbit, qos):
    url, root = rabbit.url.replace("//", "//limited:limited@"), f"acl{qos}"
    config = f"{NO_TIMERS}[output]\nqos = {qos}"
    with (
        Daemon(tmp_path, url, "--topic", f"{root}/#", "--pipeline", "H", config=config) as daemon,
        Client(rabbit.port, f"smooth/{root}/#") as client,
    ):
        count = 0
        while f"publish_denied 'smooth/{root}/denied'" not in daemon.log:
            count += 1
            assert count < 300, daemon.log
            for name in ("a", "denied", "b"):
                client.publish(f"{root}/{name}", count)
            time.sleep(0.1)
        assert "hangs up on it: check its ACL" in daemon.log
        client.publish(f"{root}/denied", *"123")
        client.publish(f"{root}/c", *"123")
        assert fed(client, f"{root}/c") == [1, 2, 3]
        assert not qos or fed(client, f"{root}/a") == list(range(1, count + 1))
        assert "take" not in daemon.log
        assert "publish_denied 'smooth/acl" not in daemon.log.replace(f"'smooth/{root}/denied'", "")


def test_outputs_resume_at_once_when_rabbitmq_is_reached_again_under_every_topic(tmp_path):
    with (
        RabbitMq(tmp_path / "broker") as broker,
        Proxy(broker.port) as proxy,
        Client(broker.port, "smooth/#", qos=0) as client,
        Daemon(tmp_path, proxy.url, config=f'{NO_TIMERS}[broker]\nprotocol = "3.1.1"') as daemon,
    ):
        for turn in range(3):
            client.publish(f"in/{turn}", *"123")
            client.outputs(f"smooth/in/{turn}", 3)
            proxy.lost = {"to broker"}
            client.publish("in/a", *map(str, range(12 * turn, 12 * turn + 12)))
            time.sleep(0.2)
            proxy.cut()
            daemon.wait_until_ready(turn + 2)
            wait_until(lambda turn=turn: len(set(client.payloads("smooth/in/a"))) == 12 * turn + 12, 15)
            time.sleep(2.5)
            assert metric(daemon, "planish_lag_seconds") < 1


def test_a_filter_that_rabbitmq_denies_is_named_and_the_others_work(tmp_path, rabbit):
    url = rabbit.url.replace("//", "//limited:limited@")
    with Daemon(tmp_path, url, "--topic", "denied/#", "--topic", "free/#", "--pipeline", "H", wait=False) as daemon:
        daemon.wait_for_log("subscription_denied 'denied/#': the broker refused it: not authorized")
        with Client(rabbit.port, "smooth/free/#") as client:
            assert fed(client, "free/a") == []
        assert get(daemon, "/readyz") == (503, "not ready: the broker denied the subscription to denied/#\n")


@pytest.mark.parametrize("server", ["rabbit", "broker"])
def test_home_assistant_is_given_topics_as_the_broker_delivers_them(request, tmp_path, server):
    broker = request.getfixturevalue(server)
    with (
        Client(broker.port, "homeassistant/#", "smooth/tele/#", "planish/#") as client,
        Daemon(tmp_path, broker.url, "--topic", "tele/#", "--home-assistant"),
    ):
        client.publish("tele/plug/SENSOR", {"AM2301": {"Temperature": 21.5}})

        def is_heard(config):
            topics = [config["state_topic"], *(watch["topic"] for watch in config["availability"])]
            return all(map(client.payloads, topics))

        def configs():
            return [json.loads(one.payload) for one in client.messages if one.topic.endswith("/config")]

        wait_until(lambda: configs() and is_heard(configs()[-1]), explain=configs)
        assert ("." in configs()[-1]["state_topic"]) == (server == "broker")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.parametrize("kind", [Mosquitto, NewMosquitto])
def test_a_restart_fetches_the_retained_input_but_not_our_own_messages(tmp_path, kind, protocol):
    config = f'{NO_TIMERS}[broker]\nprotocol = "{protocol}"'
    with (
        kind(tmp_path / "broker") as broker,
        Client(broker.port, "smooth/room/#", "smooth/lone") as client,
        Daemon(tmp_path, broker.url, config=config) as daemon,
    ):
        client.publish("wide/levels", {f"level{i}": 1 for i in range(300)})
        for topic in ("room/loose", "room/sure", "lone"):
            client.publish(topic, "1", retain=True)
            client.outputs(f"smooth/{topic}", 1)
        if protocol == "3.1.1":  # which echoes all that we publish
            wait_until(lambda: metric(daemon, "planish_messages_received_total") > 610)
        daemon.stop()
        client.publish("room/loose", "2", qos=0, retain=True)
        client.publish("lone", "2", qos=0, retain=True)
        client.publish("room/sure", "2", "3", retain=True)
        daemon.start()
        for topic, expected in {"room/loose": [1, 2, 4], "lone": [1, 2, 4], "room/sure": [1, 2, 3, 4]}.items():
            client.publish(topic, "4")
            assert [one["raw"] for one in client.outputs(f"smooth/{topic}", len(expected))] == expected
        assert metric(daemon, "planish_messages_received_total") < 30
