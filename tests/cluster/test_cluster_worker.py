"""A worker on a single server."""

import json
import subprocess
import time
from urllib.request import urlopen

import pytest

from tests.cluster.rig import PASSWORD, Cluster, Worker, planish
from tests.servers import HOST, program, wait_until

CONFIG = 'topics = ["in/#", "tele/+/#", "lone/topic"]\ncluster.partitions = 4\ncluster.lease = "3s"\n'


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), CONFIG + 'silence.settle = "never"') as cluster:
        cluster.worker()
        yield cluster


@pytest.fixture(scope="module")
def client(running):
    return running.client("in/#", "smooth/#", "planish/#")


@pytest.mark.parametrize("topic", ["in", "in/a", "in//b/", "in/größe", "lone/topic", "in" + "/deep" * 60])
def test_a_topic_of_any_depth_is_smoothed(client, topic):
    client.publish(topic, "1.5", "1.5")
    assert [(output["seq"], output["value"]) for output in client.outputs(f"smooth/{topic}", 2)] == [(1, 1.5), (2, 1.5)]


@pytest.mark.parametrize("qos", [0, 1])
def test_raw_topics_still_arrive_and_outputs_keep_their_qos(client, qos):
    topics = f"in/qos{qos}", f"smooth/in/qos{qos}"
    client.publish(topics[0], "1.5", "2.5", qos=qos)
    for topic in topics:
        client.outputs(topic, 2)
        assert [message.qos for message in client.messages if message.topic == topic] == [qos, qos]


def test_a_description_reaches_every_partition(client):
    exposes = [{"type": "numeric", "property": "frost", "access": 3}]
    devices = [{"friendly_name": f"valve{number}", "definition": {"exposes": exposes}} for number in range(12)]
    client.publish("in/z/bridge/devices", json.dumps(devices))
    time.sleep(2)  # the copies have no output to wait for
    for number in range(12):
        client.publish(f"in/z/valve{number}", {"frost": 7.5, "temp": 20.5})
    assert all(client.outputs(f"smooth/in/z/valve{number}/temp", 1) for number in range(12))
    assert not [message.topic for message in client.messages if message.topic.endswith("/frost")]


def test_what_nats_cannot_carry_is_escaped(client):
    client.publish("tele/loft/SENSOR", {"BME280": {"Temperature": 20.5}, "dew point": 3.5, ">": 4.5})
    for field, value in {"BME280%2ETemperature": 20.5, "dew%20point": 3.5, "%3E": 4.5}.items():
        assert client.outputs(f"smooth/tele/loft/SENSOR/{field}", 1)[0]["value"] == value


@pytest.mark.parametrize("topic", ["in/a\tb", "in/a\nb", "in/>/x", "in/x/>", "tele/loft/>", "tele/>/x"])
def test_a_topic_that_means_something_to_nats_is_smoothed(client, topic):
    client.publish(topic, "1.5", "2.5")
    escaped = topic.replace("\t", "%09").replace("\n", "%0A").replace(">", "%3E")
    assert [output["raw"] for output in client.outputs(f"smooth/{escaped}", 2, timeout=5)] == [1.5, 2.5]


def test_an_output_too_long_for_nats_is_refused_alone(running, client):
    topic = "in/" + "long" * 240
    client.publish(topic, {"x" + " " * 1000 + "x": 1.5, "short": 2.5})
    client.outputs(f"smooth/{topic}/short", 1)
    assert set(running.workers[0].metric("refused_total")) == {"publish_denied"}


def test_a_last_will_reaches_the_partition_of_its_device(client):
    for device in "abcdefgh":
        client.publish(f"tele/{device}/SENSOR", {"Temperature": 20.5})
        client.publish(f"tele/{device}/LWT", "Offline")
    for device in "abcdefgh":
        topic = f"planish/availability/smooth/tele/{device}/SENSOR/Temperature"
        wait_until(lambda topic=topic: client.payloads(topic) == [b"online", b"offline"])


def test_metrics_and_the_page_cover_all_partitions(running, client):
    worker, topics = running.workers[0], [f"in/spread/{number}" for number in range(20)]
    before = worker.metric("samples_total")[None]
    for topic in topics:
        client.publish(topic, "1.5")
        client.outputs(f"smooth/{topic}", 1)
    assert worker.metric("samples_total")[None] == before + 20
    assert worker.metric("series_limit")[None] == 400_000
    wait_until(lambda: worker.metric("partition_lag_messages") == dict.fromkeys("0123", 0))
    listed = json.load(urlopen(f"{worker.http}/api/series?search=spread"))["series"]
    assert sorted(series["topic"] for series in listed) == sorted(topics)
    assert len(json.load(urlopen(f"{worker.http}/api/status"))["partitions"]) == 4


@pytest.mark.parametrize(
    ("login", "config", "why"),
    [
        ("wrong-secret", CONFIG, "the login was refused"),
        (PASSWORD, CONFIG.replace("= 4", "= 5"), "the stream is for planish with 4 partitions"),
    ],
)
def test_a_worker_that_cannot_join_says_why(running, tmp_path, login, config, why):
    with Worker(tmp_path, running.servers[0].url.replace(PASSWORD, login), config=config, wait=False) as worker:
        assert worker.process.wait(60) == 1
        assert why in worker.log
        assert login not in worker.log


def test_a_replay_repeats_timers_and_arrival_times_exactly(tmp_path):
    async def forget_deliveries(js):
        await js.purge_stream("KV_planish-partitions")

    with Cluster(tmp_path, CONFIG + 'silence.settle = "300ms"\npipeline = "3RH"') as cluster:
        first, client = cluster.worker(), cluster.client("smooth/#")
        for settled in (1, 2):
            client.publish("in/a", "1.5", "2.5", "1.5", "2.5", "9.5")
            wait_until(lambda wanted=settled: b"".join(client.payloads("smooth/in/a")).count(b"settled") == wanted)
        first.kill()
        once = client.outputs("smooth/in/a")
        cluster.servers[0].ask(forget_deliveries)
        cluster.worker()
        assert client.outputs("smooth/in/a", 2 * len(once)) == 2 * once


def test_a_stopped_worker_hands_over_and_a_dropped_backlog_is_reported(tmp_path):
    with Cluster(tmp_path, CONFIG + 'silence.settle = "never"\ncluster.stream_bytes = 65536') as cluster:
        first, client = cluster.worker(), cluster.client("smooth/#")
        client.publish("in/kept", "1.5", "1.5")
        client.outputs("smooth/in/kept", 2)
        assert first.stop() == 0
        assert "WARNING" not in first.log

        client.publish("in/flood", *["1.5"] * 1000)
        second = cluster.worker()
        wait_until(lambda: second.metric("refused_total").get("stream_dropped"))
        client.publish("in/kept", "1.5")
        assert [output["seq"] for output in client.outputs("smooth/in/kept", 3)] == [1, 2, 3]


def test_a_new_stream_starts_afresh(tmp_path):
    with Cluster(tmp_path, CONFIG) as cluster:
        first, client = cluster.worker(), cluster.client("smooth/#", qos=0)
        client.publish("in/a", *["1.5"] * 50)
        client.outputs("smooth/in/a", 50)
        first.stop()
        cluster.servers[0].ask(lambda js: js.delete_stream("$MQTT_msgs"))
        cluster.create_streams()
        cluster.worker()
        client.publish("in/a", "7.5")
        wait_until(lambda: (1, 7.5) in [(output["seq"], output["raw"]) for output in client.outputs("smooth/in/a")])


def test_tls(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=nats -addext subjectAltName=IP:{HOST}".split()
    subprocess.run([program("openssl"), *command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = f'tls {{ cert_file: "{certificate}", key_file: "{key}" }}'
    config = f'{CONFIG}broker = {{ url = "nats://{HOST}", ca_file = "{certificate}" }}'  # --broker adds the port
    with Cluster(tmp_path, config, extra=tls) as cluster:
        cluster.worker()
        client = cluster.client("smooth/#")
        client.publish("in/a", "1.5")
        client.outputs("smooth/in/a", 1)
        distrustful = planish("cluster", "--topic", "in/#", "--broker", cluster.servers[0].url)
        assert "certificate was rejected" in distrustful.stderr
