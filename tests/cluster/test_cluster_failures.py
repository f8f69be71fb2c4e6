"""Three servers, with workers and then a server failing under a publisher that never stops."""

import json
import random
import signal
import threading
import time
from itertools import count

from tests.cluster.rig import Cluster
from tests.servers import Client, Daemon, Mosquitto, wait_until

TOPICS = ["/".join(["plant", str(number), *"abcdefghijk"[: number % 12]]) for number in range(24)]
PARTITIONS = set(range(6))
# Settling follows the wall clock, which the daemon that is fed afterwards cannot share.
ENGINE = 'topics = ["plant/#"]\nsilence.settle = "never"\n'
CLUSTER = f'cluster.partitions = {len(PARTITIONS)}\ncluster.snapshot_interval = "4s"'


class Publisher(threading.Thread):
    """Noisy steps with spikes, each sample with a time of its own."""

    def __init__(self, client):
        super().__init__(daemon=True)
        self.client, self.sent, self.stopping = client, [], threading.Event()
        self.ts = float(int(time.time()) - 1000)

    def run(self):
        rng = random.Random(1)
        for step in count():
            self.ts += 1
            for topic in TOPICS:
                value = round(20 + 5 * (step // 40 % 2) + rng.gauss(0, 0.3) + 30 * (rng.random() < 0.03), 2)
                self.sent.append((topic, payload := json.dumps({"ts": self.ts, "value": value}).encode()))
                self.client.paho.publish(topic, payload, qos=1)
            if self.stopping.wait(0.4):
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


async def stream_leader(js):
    return (await js.stream_info("$MQTT_msgs")).cluster.leader


async def accepted(js):
    """The topics and payloads in the stream, less the timers."""
    last = (await js.stream_info("$MQTT_msgs")).state.last_seq
    stored = [await js.get_msg("$MQTT_msgs", position) for position in range(1, last + 1)]
    inputs = [message for message in stored if message.subject.startswith("$PLANISH.in.") and message.data]
    return [("/".join(message.subject.split(".")[3:]), message.data) for message in inputs]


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


def test_cluster_equals_one_unbroken_daemon_through_every_failure(tmp_path):
    with Cluster(tmp_path, ENGINE + CLUSTER, servers=3) as cluster:
        leader = cluster.servers[0].ask(stream_leader)
        doomed, safe, other = sorted(cluster.servers, key=lambda server: server.name != leader)

        def shared_by(*workers):
            def evenly():
                shares = [worker.partitions for worker in workers]
                return set().union(*shares) == PARTITIONS and {*map(len, shares)} == {len(PARTITIONS) // len(workers)}

            wait_until(evenly, 60, cluster.logs)

        def flowing(within=60):
            """Every topic answers a sample published from now on."""
            since, seen = publisher.ts, len(subscriber.messages)

            def answered():
                return {new.topic for new in subscriber.messages[seen:] if json.loads(new.payload)["ts"] > since}

            wait_until(lambda: len(answered()) == len(TOPICS), within, cluster.logs)

        first, second = cluster.worker(doomed), cluster.worker(safe)
        subscriber = cluster.client("smooth/#", server=other, client_id="subscriber")
        publisher = Publisher(cluster.client(server=safe, client_id="publisher"))
        publisher.start()
        shared_by(first, second)
        wait_until(lambda: second.metric("snapshot_seconds_count")[None] >= 3)

        second.kill()
        flowing(within=15)

        third = cluster.worker(safe)
        shared_by(first, third)
        flowing()

        third.process.send_signal(signal.SIGSTOP)
        shared_by(first)
        flowing()
        third.process.send_signal(signal.SIGCONT)
        wait_until(lambda: third.log.count("taken") > len(PARTITIONS) // 2, explain=cluster.logs)
        shared_by(first, third)
        flowing()

        assert safe.ask(stream_leader) == doomed.name
        doomed.kill()
        flowing()
        shared_by(first, third)
        assert first.metric("reconnects_total")[None] >= 1

        assert third.stop() == 0
        shared_by(first)
        publisher.finish()

        # A publisher that gets no acknowledgement sends again, and no broker can tell that from a new sample.
        inputs = safe.ask(accepted)
        assert sorted(set(inputs)) == sorted(publisher.sent)
        wait_until(lambda: len(distinct_outputs(subscriber)) >= len(inputs), 60, cluster.logs)
        assert distinct_outputs(subscriber) == unbroken_outputs(tmp_path, inputs)
