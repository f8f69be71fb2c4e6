"""What a cluster of 0.1.0 leaves on its three servers, with one worker stopped and one killed, and messages that wait.

To make it anew: PYTHONPATH=FOLDER_WITH_THAT_RELEASE python -m tests.cluster.released
"""

import json
import random
import shutil
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.cluster.rig import LOGIN, Worker, planish, servers_in
from tests.servers import Client, wait_until

ARCHIVE = Path(__file__).parents[1] / "data/cluster-0.1.0.zip"
ENGINE = """
topics = ["in/#"]
silence = { settle = "never", expire = "1h" }
rules = [{ topic = "in/tukey/#", pipeline = "3RH,spline" }]
"""
TOPICS = [f"in/{kind}/{number}" for kind in ("auto", "tukey") for number in range(6)]
DELIVERED, STORED = 30, 35  # readings of each topic

_OLD = 'cluster = { partitions = 4, lease = "3s", stream_age = "36500d" }\n'


def send(client, steps):
    for step in steps:
        for topic in TOPICS:
            client.publish(
                topic, {"ts": 1.7e9 + step, "value": round(random.Random(f"{topic} {step}").gauss(20, 1), 2)}
            )


def with_accounts(folder):
    """Gives a server's configuration the routing that the release printed."""
    return lambda text: text[: text.index("accounts {")] + (folder / "accounts.conf").read_text()


def unpack(folder):
    """Put it where `Cluster(folder, servers=3)` looks. Returns each topic's outputs until then."""
    with zipfile.ZipFile(ARCHIVE) as packed:
        packed.extractall(folder)
    return json.loads((folder / "outputs.json").read_text())


def _write(folder):
    (kept := folder / "kept").mkdir()
    (config := folder / "planish.toml").write_text(_OLD + ENGINE)
    (kept / "accounts.conf").write_text(planish("cluster", "--config", config, "--print-only").stdout)
    with ExitStack() as stack:
        server, *_ = servers = list(map(stack.enter_context, servers_in(kept, 3, change=with_accounts(kept))))
        assert not planish("cluster", "--config", config, "--broker", server.url).returncode
        with Client(server.mqtt_port, "smooth/#", qos=0, login=LOGIN) as client:
            with Worker(folder / "first", server.url, config=_OLD + ENGINE) as first:
                send(client, range(DELIVERED - 10))
                client.outputs(f"smooth/{TOPICS[0]}/value", DELIVERED - 10)
                with Worker(folder / "second", server.url, config=_OLD + ENGINE) as second:
                    wait_until(lambda: len(first.partitions) == len(second.partitions) == 2)
                    send(client, range(DELIVERED - 10, DELIVERED))
                    time.sleep(3)  # until the deliveries have been noted
                    assert first.stop() == 0
            send(client, range(DELIVERED, STORED))
            outputs = {f"smooth/{topic}/value": client.outputs(f"smooth/{topic}/value") for topic in TOPICS}
        for server in servers:
            server.stop()
    (kept / "outputs.json").write_text(json.dumps(outputs))
    for file in kept.glob("nats-*/nats.*"):
        file.unlink()
    shutil.make_archive(str(ARCHIVE.with_suffix("")), "zip", kept)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        _write(Path(name))
