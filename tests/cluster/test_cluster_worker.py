"""Workers on a single server."""

import json
import random
import shutil
import subprocess
import time

import pytest

from tests.cluster.rig import NEWEST, PASSWORD, Cluster, Worker, planish
from tests.home import devices
from tests.home.rig import retained
from tests.servers import HOST, program, wait_until

SMALL = 'cluster.partitions = 4\ncluster.lease = "3s"\n'
CONFIG = SMALL + 'silence.settle = "never"\n'


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    config = CONFIG + 'home_assistant.discovery = true\nbroker.client_id = "works"\ncluster.stream_bytes = 8_000_000'
    with Cluster(tmp_path_factory.mktemp("cluster"), config, release=NEWEST) as cluster:
        devices.publish(cluster.client(), devices.descriptions())
        cluster.wait_until_shared_by(cluster.worker(wait=False), cluster.worker())
        yield cluster


@pytest.fixture(scope="module")
def client(running):
    return running.client("#", qos=2)


@pytest.mark.parametrize(
    "topic", ["in", "in/192.168.1.7/temp", "in//b/", "in/größe", "in/a b/>/*", "in" + "/deep" * 60, "/x"]
)
def test_any_topic_is_smoothed(client, topic):
    client.publish(topic, "1.5", "1.5")
    assert [(output["seq"], output["value"]) for output in client.outputs(f"smooth/{topic}", 2)] == [(1, 1.5), (2, 1.5)]


@pytest.mark.parametrize("qos", [0, 1, 2])
def test_outputs_keep_their_qos_up_to_1(client, qos):
    client.publish(f"in/qos{qos}", "1.5", qos=qos)
    client.outputs(f"smooth/in/qos{qos}", 1)
    assert [message.qos for message in client.messages if message.topic == f"smooth/in/qos{qos}"] == [min(qos, 1)]


def test_a_home_is_announced_and_its_bridges_will_reaches_every_partition(running, client):
    devices.publish(client, devices.reports())
    outputs = [f"smooth/zigbee2mqtt/{name}/temperature" for name in ("attic", "hall")]

    def announced():
        kept = retained(running.broker)
        configs = [json.loads(kept[topic]) for topic in kept if topic.startswith("homeassistant/sensor/planish_")]
        ours = [config for config in configs if config["state_topic"] in outputs]
        return len(ours) == 2 and (kept, ours)

    kept, configs = wait_until(announced)
    assert {config["unit_of_measurement"] for config in configs} == {"°C"}
    assert [kept[config["availability"][0]["topic"]] for config in configs] == 2 * [kept["planish/works/status"]]
    assert kept["planish/works/status"] == b"online"
    assert set(outputs) <= set(kept)
    client.publish(devices.BRIDGE, {"state": "offline"})
    wait_until(lambda: all(client.payloads(f"planish/availability/{one}")[-1] == b"offline" for one in outputs))


def test_a_description_larger_than_a_nats_message_reaches_every_partition(client):
    rng, exposes = random.Random(1), [{"type": "numeric", "property": "frost", "access": 3}]
    listed = [
        {"friendly_name": f"v{number}", "definition": {"exposes": exposes, "description": rng.randbytes(50000).hex()}}
        for number in range(12)
    ]
    client.publish("zigbee2mqtt2/bridge/devices", json.dumps(listed))
    for number in range(12):
        client.publish(f"zigbee2mqtt2/v{number}", {"frost": 7.5, "temp": 20.5})
    assert all(client.outputs(f"smooth/zigbee2mqtt2/v{number}/temp", 1) for number in range(12))
    assert not [message.topic for message in client.messages if message.topic.endswith("/frost")]


def test_metrics_and_the_page_cover_each_workers_partitions(running, client):
    def total(name):
        return sum(sum(worker.metric(name).values()) for worker in running.workers)

    topics, before = [f"spread/{number}" for number in range(20)], total("samples_total")
    for topic in topics:
        client.publish(topic, "1.5")
        client.outputs(f"smooth/{topic}", 1)
    assert total("samples_total") == before + 20
    wait_until(lambda: total("partition_lag_messages") == 0)
    listed = [worker.api("series?search=spread")["series"] for worker in running.workers]
    assert all(listed)
    assert sorted(series["topic"] for some in listed for series in some) == sorted(topics)
    assert [(len(one["partitions"]), one["ready"]) for one in (w.api("status") for w in running.workers)] == 2 * [
        (2, True)
    ]


@pytest.mark.parametrize(
    ("login", "config", "why"),
    [
        ("wrong-secret", CONFIG, "the login was refused: check cluster.username"),
        (PASSWORD, "cluster.partitions = 5", "cluster.partitions is 5, but the cluster 'planish' was created with 4"),
        (PASSWORD, 'cluster.name = "other"', "there is no cluster 'other'"),
    ],
)
def test_a_worker_that_cannot_join_says_why(running, tmp_path, login, config, why):
    url = running.servers[0].url.replace(PASSWORD, login)
    with Worker(tmp_path, running.broker_url, "--cluster", url, config=config, wait=False) as worker:
        assert worker.process.wait(60) == 1
        assert why in worker.log
        assert login not in worker.log


def test_new_settings_apply_without_a_restart(running, client):
    client.publish("live/level", "1.2345")
    client.outputs("smooth/live/level", 1)
    for worker in running.workers:
        worker.config.write_text(running.config + "\noutput.decimals = 1")
    for worker in running.workers:
        worker.wait_for_log("the settings were reloaded")
    client.publish("live/level", "1.2345")
    assert [(one["seq"], one["value"]) for one in client.outputs("smooth/live/level", 2)] == [(1, 1.2345), (2, 1.2)]


def test_forget_waits_for_the_workers_to_stop(running):
    assert "has workers: stop them first" in running.command("forget", "in/#").stderr


def test_a_replay_repeats_timers_and_arrival_times_exactly(tmp_path):
    async def forget_deliveries(js):
        records = await js.key_value("planish-records")
        for key in "0123":
            record = json.loads((await records.get(key)).value)
            await records.put(key, json.dumps(record | {"delivered": record["saved"]}).encode())

    with Cluster(tmp_path, SMALL + 'silence.settle = "300ms"\npipeline = "3RH"') as cluster:
        first, client = cluster.worker(), cluster.client("smooth/#")
        for settled in (1, 2):
            client.publish("in/a", "1.5", "2.5", "1.5", "2.5", "9.5")
            wait_until(lambda wanted=settled: b"".join(client.payloads("smooth/in/a")).count(b"settled") == wanted)
        first.kill()
        once = client.outputs("smooth/in/a")
        cluster.servers[0].ask(forget_deliveries)
        cluster.worker()
        assert client.outputs("smooth/in/a", 2 * len(once)) == 2 * once


def test_state_outlasts_a_kill_other_settings_and_a_brokers_restart_until_it_is_forgotten(tmp_path):
    async def delivered(js):
        records = await js.key_value("planish-records")
        found = [json.loads((await records.get(key)).value) for key in "0123"]
        return any(record["delivered"] > record["saved"] for record in found)

    def next_seq(topic):
        seen = len(client.outputs(f"smooth/{topic}"))
        client.publish(topic, "2.5")
        wait_until(lambda: 2.5 in [output["raw"] for output in client.outputs(f"smooth/{topic}")[seen:]])
        return client.outputs(f"smooth/{topic}")[-1]["seq"]

    with Cluster(tmp_path, CONFIG + "output.retain = true\n") as cluster:
        first, client = cluster.worker(), cluster.client("smooth/#", client_id="subscriber")
        client.publish("in/a", *["1.5"] * 200)
        client.outputs("smooth/in/a", 200)
        wait_until(lambda: cluster.servers[0].ask(delivered))
        first.kill()

        cluster.config += "output.dead_band = 0.5\n"  # under which a replay would count just one output
        second = cluster.worker()
        assert (next_seq("in/a"), next_seq("in/b")) == (201, 1)
        assert cluster.broker.stop() == 0
        wait_until(lambda: not second.partitions)
        cluster.broker.start()
        wait_until(lambda: second.api("status")["ready"], explain=cluster.logs)
        assert len(second.api("points?series=smooth/in/a")["points"]) == 201
        assert second.stop() == 0

        assert cluster.command("forget", "in/a", "--dry-run").stdout == "smooth/in/a\n"
        assert "smooth/in/a" in retained(cluster.broker)
        assert cluster.command("forget", "in/a").stdout == "smooth/in/a\n"
        assert [topic for topic in retained(cluster.broker) if topic.endswith("/a")] == []
        cluster.config = cluster.config.replace("output.dead_band = 0.5", "")
        third, client = cluster.worker(), cluster.client("smooth/#")
        client.outputs("smooth/in/b", 1)
        assert (next_seq("in/a"), next_seq("in/b")) == (1, 2)
        assert third.stop() == 0
        assert "WARNING" not in third.log

        assert cluster.command("forget", "--all").stdout == "smooth/in/a\nsmooth/in/b\n"
        assert (retained(cluster.broker), cluster.servers[0].ask(lambda js: js.streams_info())) == ({}, [])


def test_the_receiver_can_be_stopped_while_nats_is_down(tmp_path):
    with Cluster(tmp_path, CONFIG + 'broker.client_id = "works"') as cluster:
        worker = cluster.worker()
        cluster.servers[0].stop()
        worker.wait_for_log("cannot write the journal")
        worker.process.terminate()
        assert (worker.process.wait(20), "Traceback" in worker.log) == (0, False)
        assert retained(cluster.broker)["planish/works/status"] == b"offline"


def test_a_worker_says_what_to_do_when_the_servers_have_lost_their_data(tmp_path):
    with Cluster(tmp_path, CONFIG) as cluster:
        worker, server = cluster.worker(), cluster.servers[0]
        server.stop()
        shutil.rmtree(tmp_path / server.name / "data")
        server.start()
        assert worker.process.wait(30) == 1
        assert "run `planish cluster`" in worker.log.splitlines()[-1]


def test_a_small_journal_holds_input_back_and_loses_none(tmp_path):
    rng, count = random.Random(1), 3000
    with Cluster(tmp_path, CONFIG + "cluster.stream_bytes = 1048576") as cluster:
        worker, client = cluster.worker(), cluster.client("smooth/#")
        client.publish("in/a", *({"level": number, "note": "x" + rng.randbytes(500).hex()} for number in range(count)))
        assert [output["raw"] for output in client.outputs("smooth/in/a/level", count, 60)] == list(range(count))
        assert worker.metric("refused_total").keys() <= {"store_write", "lag"}
        assert worker.metric("refused_total")["store_write"]


def test_a_receiver_that_finds_the_journal_full_and_cut_short_carries_on(tmp_path):
    async def fill(js):
        last = await js.get_last_msg("planish-journal", "$planish.planish.journal")
        for _ in range(50):
            await js.publish(last.subject, last.data)
        info = await js.stream_info("planish-journal")
        await js.update_stream(info.config, max_bytes=info.state.bytes)
        records = await js.key_value("planish-records")
        for key in "0123":
            record = json.loads((await records.get(key)).value)
            await records.put(key, json.dumps(record | {"delivered": info.state.last_seq + 20}).encode())

    with Cluster(tmp_path, CONFIG + "cluster.snapshot_interval = 1") as cluster:
        assert cluster.worker().stop() == 0
        cluster.servers[0].ask(fill)
        client = cluster.client("smooth/#")
        client.publish("in/a", "1.5")
        cluster.worker(wait=False)
        assert client.outputs("smooth/in/a", 1, 60)[0]["seq"] == 1


def test_the_servers_own_mqtt_listener_can_be_the_broker_even_over_tls(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=nats -addext subjectAltName=IP:{HOST}".split()
    subprocess.run([program("openssl"), *command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls, config = (
        f'tls {{ cert_file: "{certificate}", key_file: "{key}" }}',
        f'{CONFIG}cluster.ca_file = "{certificate}"',
    )
    with Cluster(tmp_path, config, release=NEWEST, mosquitto=(), change=lambda text: text + tls) as cluster:
        worker, client = cluster.worker(), cluster.client("#")
        client.publish("in/192.168.1.7/temp", "1.5")
        client.outputs("smooth/in/192.168.1.7/temp", 1)
        time.sleep(1)  # the cluster's own traffic would have come round several times by now
        assert {message.topic.partition("/")[0] for message in client.messages} == {"in", "smooth", "planish"}
        assert len(worker.api("series")["series"]) == 1
        distrustful = planish("cluster", "--broker", cluster.broker_url, "--cluster", cluster.servers[0].url)
        assert "certificate was rejected" in distrustful.stderr
