"""Measures a mirror of wide messages through Mosquitto, and counts false alarms of sensor health on recordings.

python -m bench.plant [FOLDER]

FOLDER is as for bench.sensors. Each recording in its clean/ and noise/ is run forwards and backwards.
"""

import argparse
import json
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.loadgen import cpu_seconds
from planish.engine import Engine, EngineSettings
from planish.messages import Batch
from planish.notices import Notices
from tests.delivery.rig import FastClient
from tests.servers import Daemon, Mosquitto, wait_until

TAGS, MESSAGES, ROUNDS = 500, 3000, 3
AT_ONCE = 100  # messages; well below what Mosquitto queues
CONFIG = '[[rules]]\ntopic = "plant/press"\noutput = { format = "mirror" }\n'


def messages(rng, count):
    """Tags whose names say nothing, with noise and a spike in a hundred, beside a batch id, a counter and a state."""
    names, levels = [f"AI{number:04}" for number in range(TAGS)], rng.uniform(10, 1000, TAGS)
    for number in range(count):
        values = levels + rng.normal(0, 1, TAGS) + 50 * (rng.random(TAGS) < 0.01)
        others = {"batch_id": f"B-{number // 100}", "count": number, "state": "RUN"}
        yield "plant/press", json.dumps(others | dict(zip(names, values.round(2).tolist(), strict=True)))


def mirror():
    load = list(messages(np.random.default_rng(0), MESSAGES))
    print(f"Readings per CPU-second, mirroring JSON of {TAGS} tags through Mosquitto; the median of {ROUNDS} rounds")
    for qos in (0, 1):
        with (
            TemporaryDirectory() as name,
            Mosquitto(Path(name, "broker")) as broker,
            Daemon(Path(name), broker.url, config=CONFIG) as daemon,
            FastClient(broker.port, "smooth/#") as client,
        ):
            rates = [mirror_once(daemon, client, load, qos) for _ in range(ROUNDS)]
        print(f"  QoS {qos}: {statistics.median(rates):,.0f}", flush=True)


def mirror_once(daemon, client, load, qos):
    used = cpu_seconds(daemon.process.pid)
    for start in range(0, len(load), AT_ONCE):
        client.messages.clear()
        client.distinct.clear()
        client.publish(load[start : start + AT_ONCE], qos)
        wait_until(lambda: len(client.messages) >= AT_ONCE)  # a pause may add a correction
    assert client.messages[-1].payload != load[-1][1].encode()
    return TAGS * len(load) / (cpu_seconds(daemon.process.pid) - used)


def alarms(t, readings):
    engine = Engine(EngineSettings(rules=[{"pipeline": "auto"}]), Notices(), "")
    count, payloads = len(t), [repr(value).encode() for value in readings.tolist()]
    published = engine.process(Batch(["a"] * count, payloads, (1.7e9 + t).tolist(), [0] * count, [False] * count))
    told = [state for one in published if one.topics[0].startswith("planish/health/") for state in one.payloads]
    return [state.decode() for state in told if state != b"ok"]


def health(folder):
    files, samples, false = sorted([*folder.glob("clean/*.csv"), *folder.glob("noise/*.csv")]), 0, 0
    for file in files:
        t, readings, _ = np.loadtxt(file, delimiter=",", skiprows=1, unpack=True)
        raised = alarms(t - t[0], readings) + alarms(t[-1] - t[::-1], readings[::-1])
        samples, false = samples + len(t), false + len(raised)
        if raised:
            print(f"  {file.stem}: {', '.join(raised)}")
    print(f"{false} false alarms of health on {len(files)} recordings with {samples:,} samples, each run both ways")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", help="count false alarms on it, in place of the mirror")
    folder = parser.parse_args().folder
    health(folder) if folder else mirror()
