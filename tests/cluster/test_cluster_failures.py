"""Three servers behind Mosquitto, with workers and servers failing under a publisher that never stops."""

import json
import random
import signal
import threading
import time
from itertools import count

import pytest

from tests.cluster.rig import RELEASES, Cluster
from tests.servers import Client, Daemon, Mosquitto, wait_until

TOPICS = ["/".join(["plant", f"10.0.0.{number}", *"abcdefghijk"[: number % 12]]) for number in range(24)]
# Settling follows the wall clock, which the daemon that is fed afterwards cannot share.
ENGINE = 'topics = ["plant/#"]\nsilence.settle = "never"\n'
CLUSTER = 'cluster.partitions = 6\ncluster.snapshot_interval = "4s"'
RESUMES_WITHIN = 15  # seconds


class Publisher(threading.Thread):
    """Noisy steps with spikes, each sample with a time of its own."""

    def __init__(self, client):
        super().__init__(daemon=True)
        self.client, self.sent, self.stopping = client, [], threading.Event()
        self.ts = float(int(time.time()) - 3000)

    def run(self):
        rng = random.Random(1)
        for step in count():
            self.ts += 1
            for topic in TOPICS:
                value = round(20 + 5 * (step // 40 % 2) + rng.gauss(0, 0.3) + 30 * (rng.random() < 0.03), 2)
                self.sent.append((topic, payload := json.dumps({"ts": self.ts, "value": value}).encode()))
                self.client.paho.publish(topic, payload, qos=1)
                if self.stopping.wait(0.008):  # so that some message is always on its way
                    return

    def finish(self):
        self.stopping.set()
        self.join()
        wait_until(lambda: not self.client.paho._out_messages, 60)


def distinct_outputs(client):
    """By topic and seq. A repeat must be the same, byte for byte."""
    outputs = {}
    for message in list(client.messages):
        key = message.topic, json.loads(message.payload)["seq"]
        assert outputs.setdefault(key, message.payload) == message.payload
    return outputs


async def journal_leader(js):
    return (await js.stream_info("planish-journal")).cluster.leader


def unbroken_outputs(folder, messages):
    with (
        Mosquitto(folder / "mosquitto", "max_queued_messages 0", "set_tcp_nodelay true") as broker,
        Daemon(folder / "daemon", broker.url, config=ENGINE),
        Client(broker.port, "smooth/#") as client,
    ):
        for topic, payload in messages:
            client.paho.publish(topic, payload, qos=1)
        wait_until(lambda: len(client.messages) == len(messages), 60)
        return distinct_outputs(client)


@pytest.mark.parametrize("release", RELEASES)
def test_cluster_equals_one_unbroken_daemon_through_every_failure(tmp_path, release):
    with Cluster(tmp_path, ENGINE + CLUSTER, servers=3, release=release) as cluster:
        leader = cluster.servers[0].ask(journal_leader)
        doomed, safe, _ = sorted(cluster.servers, key=lambda server: server.name != leader)

        def resumes(after):
            """Every topic answers a sample published from now on."""
            since, seen, started = publisher.ts, len(subscriber.messages), time.monotonic()

            def answered():
                return {new.topic for new in subscriber.messages[seen:] if json.loads(new.payload)["ts"] > since}

            wait_until(lambda: len(answered()) == len(TOPICS), RESUMES_WITHIN, cluster.logs)
            print(f"{after}: {time.monotonic() - started:.1f} s")

        first, second = cluster.worker(safe), cluster.worker(safe)
        subscriber = cluster.client("smooth/#", client_id="subscriber")
        publisher = Publisher(cluster.client())
        publisher.start()
        cluster.callback(publisher.stopping.set)
        cluster.wait_until_shared_by(first, second)
        wait_until(lambda: second.metric("snapshot_seconds_count")[None] >= 3)

        assert first.is_receiving
        first.kill()
        resumes("the receiving worker killed")

        third = cluster.worker(doomed)
        resumes("a worker added")
        cluster.wait_until_shared_by(second, third)

        assert second.is_receiving
        second.process.send_signal(signal.SIGSTOP)
        resumes("the receiving worker frozen")
        newest = {message.topic: json.loads(message.payload)["seq"] for message in subscriber.messages[:]}
        thawed = len(subscriber.messages)
        second.process.send_signal(signal.SIGCONT)
        second.wait_for_log("receiving left")
        cluster.wait_until_shared_by(second, third)
        resumes("thawed")
        assert all(json.loads(new.payload)["seq"] >= newest[new.topic] for new in subscriber.messages[thawed:])

        assert (third.is_receiving, safe.ask(journal_leader)) == (True, doomed.name)
        doomed.kill()
        resumes("the journal's leader killed, which the receiver was connected to")
        cluster.wait_until_shared_by(second, third)

        assert third.stop() == 0
        resumes("a worker stopped")
        publisher.finish()

        wait_until(lambda: len(distinct_outputs(subscriber)) >= len(publisher.sent), 60, cluster.logs)
        assert distinct_outputs(subscriber) == unbroken_outputs(tmp_path, publisher.sent)
        assert "Traceback" not in "".join(worker.log for worker in cluster.workers)


@pytest.mark.parametrize("release", RELEASES)
def test_nothing_is_lost_when_every_server_dies_at_once(tmp_path, release):
    with Cluster(tmp_path, ENGINE + CLUSTER, servers=3, release=release) as cluster:
        worker, subscriber = cluster.worker(), cluster.client("smooth/#", client_id="subscriber")
        publisher = Publisher(cluster.client())
        publisher.start()
        cluster.callback(publisher.stopping.set)
        wait_until(lambda: worker.metric("snapshot_seconds_count")[None] >= 3)

        for server in cluster.servers:
            server.process.kill()
        for server in cluster.servers:
            server.process.wait()
            server.start()
        publisher.finish()

        wait_until(lambda: len(distinct_outputs(subscriber)) >= len(publisher.sent), 60, cluster.logs)
        assert distinct_outputs(subscriber) == unbroken_outputs(tmp_path, publisher.sent)
