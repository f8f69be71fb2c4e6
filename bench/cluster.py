"""Measures what a cluster's workers and NATS servers cost together, behind Mosquitto at QoS 1.

python -m bench.cluster [--servers N] [--workers N] [--topics N] [--rate N] [--seconds N] [--oldest] ...
"""

import argparse
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import relays
from bench.daemon import ROUNDS, mebibytes, throughput
from bench.loadgen import Driver, cpu_seconds
from tests.cluster.rig import NEWEST, OLDEST, Cluster

WINDOW = 5000  # messages on their way; a cluster takes some tens of milliseconds to answer


def stream_bytes(cluster):
    infos = cluster.servers[0].ask(lambda js: js.streams_info())
    return {info.config.name.removeprefix("planish-"): info.state.bytes for info in infos}


def measure(servers, workers, topics, rate, seconds, rounds, snapshots, inflight, oldest):
    config = 'topics = ["in/#"]\nsilence.settle = "never"'  # so that every output answers a message
    config += f"\ncluster.snapshot_interval = {snapshots}"
    release, lines = OLDEST if oldest else NEWEST, ("max_queued_messages 0", f"max_inflight_messages {inflight}")
    with TemporaryDirectory() as name, Cluster(Path(name), config, servers, release, lines) as cluster:
        running = [cluster.worker(cluster.servers[number % servers]) for number in range(workers)]
        cluster.wait_until_shared_by(*running)
        driver = Driver(cluster.broker.port, topics=topics, qos=1)
        cluster.callback(driver.close)
        driver.run(600, WINDOW, limit=2 * topics, patience=20)

        def clocks():
            spent = (sum(cpu_seconds(one.process.pid) for one in some) for some in (running, cluster.servers))
            return *spent, time.perf_counter()

        print(f"\n{topics:,} JSON topics, {workers} workers, {servers} servers; messages per CPU-second")
        together = []
        for _ in range(rounds):
            before, result = clocks(), driver.run(seconds, WINDOW, rate, patience=20)
            ours, theirs, passed = (end - start for start, end in zip(before, clocks(), strict=True))
            count = result["sent"] - result["lost"]
            together.append(count / (ours + theirs))
            print(
                f"  together {together[-1]:9,.0f}, workers {count / ours:9,.0f}, servers {count / theirs:9,.0f},",
                end="",
            )
            print(f" at {count / passed:,.0f} a second; lost or repeated {abs(result['lost'])}", flush=True)
        print(f"  median   {statistics.median(together):9,.0f}; workers' memory {sum(map(mebibytes, running)):.0f} MiB")
        print("  streams:", ", ".join(f"{name} {size / 1e6:.1f} MB" for name, size in stream_bytes(cluster).items()))
        if workers > 1:
            time.sleep(3)  # until the deliveries have been noted, as repeats would be taken for answers
            running[0].kill()
            started = time.perf_counter()
            driver.run(600, topics, limit=topics, patience=60)
            print(
                f"  the receiving worker killed: every topic has answered after {time.perf_counter() - started:.1f} s"
            )
    print(f"  one daemon, by itself and flat out: {throughput(relays.planish, 1, False, topics)[0]:,}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for flag, default in {"servers": 3, "workers": 1, "topics": 1000, "seconds": 15, "rounds": ROUNDS}.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    parser.add_argument("--snapshots", type=int, default=20, help="seconds between them, so that the rounds have some")
    parser.add_argument("--inflight", type=int, default=20, help="Mosquitto's max_inflight_messages")
    parser.add_argument("--rate", type=int, default=0, help="messages a second; as many as possible if 0")
    parser.add_argument("--oldest", action="store_true", help="use Debian's nats-server, not the one from .ci/brokers")
    measure(**vars(parser.parse_args()))
