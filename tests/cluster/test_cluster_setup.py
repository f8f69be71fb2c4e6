"""`planish cluster`, and the files that it works with."""

import json
import socket
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from urllib.request import urlopen

import pytest

from planish.notices import Fatal
from planish.settings import load, validated
from tests.cluster import released
from tests.cluster.rig import (
    CONFIG,
    NEWEST,
    PASSWORD,
    RELEASES,
    TUNED,
    Cluster,
    Server,
    Worker,
    nats,
    planish,
    servers_in,
)
from tests.engine.rig import Rig
from tests.servers import HOST, Mosquitto, free_port, program, wait_until


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"broker": {"url": "nats://host"}}, "the NATS servers go in cluster.url"),
        ({"cluster": {"url": "nats://host"}}, "name it with --broker"),
        ({"cluster": {"url": "mqtt://host"}}, "unknown scheme"),
        ({"cluster": {"devices": "site/#"}}, "the first levels of a topic"),
        ({"cluster": {"name": "a.b"}}, "cluster.name"),
    ],
)
def test_settings_that_cannot_work_are_refused(given, why):
    with pytest.raises(Fatal, match=why):
        validated(given)


def test_without_nats_py_the_extra_is_named():
    code = "import sys; sys.modules['nats'] = None; from planish.cli import main; main()"
    flags = "--broker", f"mqtt://{HOST}:1", "--cluster", f"nats://{HOST}:1"
    assert (
        b"planish[cluster]" in subprocess.run([sys.executable, "-c", code, "run", *flags], capture_output=True).stderr
    )


def test_creating_it_again_applies_the_limits_and_keeps_the_rest(tmp_path):
    with Cluster(tmp_path, 'topics = ["site/+/+/level"]\n') as cluster:
        assert "16 partitions. Topics that start with the same site/+/+, +/+ share one" in cluster.created.stdout
        cluster.config += 'cluster.stream_bytes = 5_000_000\ncluster.lease = "4s"'
        assert cluster.command("cluster").stdout == cluster.created.stdout
        configs = {info.config.name: info.config for info in cluster.servers[0].ask(lambda js: js.streams_info())}
        assert (configs["planish-journal"].max_bytes, configs["planish-leases"].max_age) == (5_000_000, 4)


@pytest.mark.parametrize("release", RELEASES)
def test_more_replicas_are_given_to_every_stream(tmp_path, release):
    async def replicas(js):
        return [info.config.num_replicas for info in await js.streams_info()]

    cluster = Cluster(tmp_path, "", 3, release)
    cluster.config = "cluster.replicas = 1"
    with cluster:
        cluster.config = "cluster.replicas = 3"
        assert cluster.command("cluster").stdout == cluster.created.stdout
        wait_until(lambda: len(cluster.servers[0].ask(replicas)) == 4)  # one that elects a leader is not listed
        assert set(cluster.servers[0].ask(replicas)) == {3}


def test_a_list_of_servers_and_an_mqtt_port_are_named_as_such(tmp_path):
    with Server(tmp_path) as server:
        for url, why in [
            (f"{server.url},{server.url}", "takes one server"),
            (f"{server.url},{server.url.removeprefix('nats://')}", "takes one server"),
            (f"nats://{HOST},{HOST}", "takes one server"),
            (f"nats://{HOST}:{server.mqtt_port},nats://{HOST}:{server.mqtt_port}", "takes one server"),
            (f"nats://{HOST}:{server.mqtt_port}", "not an MQTT port"),
        ]:
            started, said = time.monotonic(), planish("cluster", "--broker", server.mqtt_url, "--cluster", url).stderr
            assert (why in said, "JetStream" in said, PASSWORD in said) == (True, False, False), said
            assert time.monotonic() - started < 25


def test_a_single_server_needs_one_replica(tmp_path):
    with Server(tmp_path) as server:
        assert "cluster.replicas = 1" in planish("cluster", "--broker", server.mqtt_url, "--cluster", server.url).stderr


@pytest.mark.parametrize("release", RELEASES)
def test_a_journal_larger_than_the_disk_is_named(tmp_path, release):
    with Cluster(tmp_path, "", release=release) as cluster:
        cluster.config += f"cluster.stream_bytes = {1 << 60}"
        assert "lower cluster.stream_bytes" in cluster.command("cluster").stderr


def test_the_shipped_servers_sync_before_they_acknowledge(tmp_path):
    monitor = f"{HOST}:{free_port()}"
    with (
        Server(tmp_path, NEWEST, change=lambda text: f'{text}http: "{monitor}"'),
        urlopen(f"http://{monitor}/varz") as got,
    ):
        assert json.load(got)["jetstream"]["config"]["sync_always"]


def test_a_worker_waits_for_its_servers_and_can_be_stopped_meanwhile(tmp_path):
    with Worker(tmp_path, f"mqtt://{HOST}:{free_port()}", "--cluster", f"{HOST}:{free_port()}", wait=False) as worker:
        worker.wait_for_log("connection refused; trying again")
        assert (worker.stop(), "Traceback" in worker.log) == (0, False)


def test_without_servers_the_flag_is_named():
    assert "--cluster nats://" in planish("cluster").stderr


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("mosquitto", [(), TUNED], ids=["staying on NATS", "to Mosquitto"])
def test_a_cluster_of_the_first_release_moves_over(tmp_path, mosquitto, release):
    """The old auto is gone, so only the other pipeline can give the very values of an unbroken daemon."""
    before, steps = released.unpack(tmp_path), released.STORED + 5
    unbroken = Rig(**tomllib.loads(released.ENGINE))
    released.send(SimpleNamespace(publish=unbroken.send), range(steps))

    config = "cluster.partitions = 3" + released.ENGINE
    change = str if mosquitto else released.with_accounts(tmp_path)  # the servers' new file, or still the old one
    with Cluster(tmp_path, config, 3, release, mosquitto, change) as cluster:
        assert "12 series and 60 waiting messages were moved over" in cluster.created.stdout
        assert "moved" not in cluster.command("cluster").stdout
        client = cluster.client("smooth/#", "planish/availability/#")
        released.send(client, range(released.STORED, steps))
        cluster.worker()
        for topic, outputs in before.items():
            expected = unbroken.outputs(topic.removeprefix("smooth/"))[len(outputs) :]
            new = client.outputs(topic, len(expected))
            assert [(one["seq"], one["raw"]) for one in new] == [(one["seq"], one["raw"]) for one in expected]
            within = 1e-6 if "tukey" in topic else 0.3
            assert [one["value"] for one in new] == pytest.approx([one["value"] for one in expected], abs=within)
        assert b"offline" not in [message.payload for message in client.messages]


def test_it_is_not_moved_from_under_its_workers(tmp_path):
    released.unpack(tmp_path)

    async def renew(js):
        with suppress(nats.errors.Error):  # while the servers elect their leaders
            return await (await js.key_value("planish-workers")).put("old", b"")

    with ExitStack() as stack:
        server, *_ = list(map(stack.enter_context, servers_in(tmp_path, 3, change=released.with_accounts(tmp_path))))
        command = [sys.executable, "-m", "planish", "cluster", "--broker", server.mqtt_url, "--cluster", server.url]
        wait_until(lambda: server.ask(renew), 60)
        with subprocess.Popen(command, stderr=subprocess.PIPE) as moving:
            wait_until(lambda: server.ask(renew) and moving.poll(), 60)
            assert b"workers of planish 0.1.0 are still running" in moving.stderr.read()


def test_a_move_waits_for_a_broker_that_is_not_ready(tmp_path):
    released.unpack(tmp_path)
    with ExitStack() as stack:
        server, *_ = list(map(stack.enter_context, servers_in(tmp_path, 3)))
        with socket.create_server((HOST, 0)) as unready:
            broker = Mosquitto(tmp_path / "broker", port=unready.getsockname()[1])
            command = [sys.executable, "-m", "planish", "cluster", "--broker", broker.url, "--cluster", server.url]
            moving = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            unready.settimeout(90)
            for _ in range(2):  # one for each version of MQTT
                unready.accept()[0].close()
        stack.enter_context(broker)
        assert b"were moved over" in moving.communicate(timeout=90)[0]


def test_the_compose_profile_publishes_on_loopback(monkeypatch):
    file = CONFIG.parents[1] / "docker-compose.yml"
    command = program("docker-compose"), "--file", file, "--profile", "cluster", "config", "--format", "json"
    services = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["services"]
    ours = {name: service for name, service in services.items() if service.get("profiles") == ["cluster"]}
    assert set(ours) == {"nats-1", "nats-2", "nats-3", "streams", "worker"}
    assert {port["host_ip"] for service in ours.values() for port in service.get("ports", ())} == {HOST}
    for name, value in ours["worker"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = load(CONFIG / "planish.toml")
    assert settings.broker.host in ours["streams"]["depends_on"]
    assert settings.cluster.host in ours["nats-1"]["networks"]["default"]["aliases"]
