"""Small stores written by real daemons, one archive for each format, which every later release must open.

When the format changes, add its archive: python -m tests.delivery.stores tests/data/stores/format3.zip
"""

import json
import random
import shutil
import signal
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from planish.state.store import boot_id
from tests.delivery.rig import NO_TIMERS, Proxy
from tests.servers import Client, Daemon, Mosquitto, wait_until

ARCHIVES = sorted((Path(__file__).parents[1] / "data/stores").glob("*.zip"))
ENDINGS = {"stopped": signal.SIGTERM, "killed": signal.SIGKILL}
PASSWORD = "correct-horse-battery"
STEPS = 50  # readings of each series in a store; the broker never got the outputs of the last
PIPELINES = {
    "auto": "auto",
    "chain": "auto,H",
    "angle": "angle,auto",
    "tukey": "3RH,spline",
    "bearing": "angle,5",
    "counter": "counter",
    "binary": "logistic",
}
CONFIG = f'topics = ["#"]\n{NO_TIMERS}' + "".join(
    f'[[rules]]\ntopic = "in/{name}"\npipeline = "{spec}"\n' for name, spec in PIPELINES.items()
)


def reading(name, step):
    noise = random.Random(f"{name} {step}").gauss(0, 0.2)
    turning = (20 * step + noise) % 360
    values = {"angle": turning, "bearing": turning, "counter": 100 + step, "binary": int(noise > 0)}
    return {"ts": 1.7e9 + step, "value": round(values.get(name, 20 + noise), 2)}


def send(client, steps):
    for step in steps:
        for name in PIPELINES:
            client.publish(f"in/{name}", reading(name, step))


def unpack(archive, ending, folder):
    """Put a store where `Daemon(folder)` looks for it. Returns each topic's outputs that had been made by then."""
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(folder)
    (folder / ending).rename(folder / "state")
    if (boot := folder / "state/boot").exists():  # or the kill would pass for a power cut
        boot.write_bytes(boot_id())
    return json.loads((folder / f"{ending}.json").read_text())


def _write(folder, ending):
    """Part of what the store knows is in a snapshot. After a kill, the rest is in the journal."""
    with (
        Mosquitto(folder / "broker") as broker,
        Proxy(broker.port) as proxy,
        Client(broker.port, "smooth/#") as client,
        Daemon(folder, proxy.url, config=CONFIG) as daemon,
    ):
        send(client, range(STEPS - 10))
        client.publish("in/gone/level", "1")
        client.outputs("smooth/in/gone/level", 1)
        daemon.stop()
        daemon.start()
        client.publish("in/gone/status", "offline")
        client.publish("cmnd/plug/Password1", PASSWORD)
        client.publish("in/shared", {"device_id": "first", "level": 1})
        send(client, range(STEPS - 10, STEPS - 1))
        client.outputs("smooth/in/binary/value", STEPS - 1)
        proxy.lost = {"to broker"}
        send(client, [STEPS - 1])
        wait_until(lambda: b"smooth/in/binary/value" in proxy.vanished)
        daemon.stop(ENDINGS[ending])
        outputs = {}
        for message in [*client.messages, *proxy.vanished_messages()]:
            output = json.loads(message.payload)
            outputs.setdefault(message.topic, {})[output["seq"]] = output
        return {topic: list(made.values()) for topic, made in outputs.items()}


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        (packing := Path(name, "packing")).mkdir()
        for ending in ENDINGS:
            (packing / f"{ending}.json").write_text(json.dumps(_write(Path(name, ending), ending)))
            Path(name, ending, "state").rename(packing / ending)
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", packing)
