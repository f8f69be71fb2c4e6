"""Measures a cluster worker beside the single daemon.

python -m bench.cluster [--servers N] [--topics N] [--rounds N]
"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import relays
from bench.daemon import ROUNDS, SECONDS, mebibytes, throughput
from bench.loadgen import Driver, cpu_seconds
from tests.cluster.rig import USER, Cluster
from tests.servers import wait_until

PUBLISHERS = 20  # NATS takes a connection's QoS 1 messages one at a time, each with a round of replication


def clustered(qos, servers, topics):
    with (
        TemporaryDirectory() as name,
        Cluster(Path(name), 'topics = ["in/#"]', servers, extra=f"no_auth_user: {USER}") as cluster,
        ThreadPoolExecutor(PUBLISHERS) as threads,
    ):
        worker, port, each = cluster.worker(), cluster.servers[0].mqtt_port, topics // PUBLISHERS
        wait_until(lambda: len(worker.partitions) == 16)
        drivers = [Driver(port, f"in/{n}/{{i}}", f"smooth/in/{n}/#", each, qos) for n in range(PUBLISHERS)]
        list(threads.map(lambda driver: driver.run(60, limit=2 * each, patience=10), drivers))

        def clocks():
            nats = sum(cpu_seconds(server.process.pid) for server in cluster.servers)
            return cpu_seconds(worker.process.pid), time.perf_counter(), nats

        before = clocks()
        results = list(threads.map(lambda driver: driver.run(SECONDS, patience=10), drivers))
        spent = [end - start for start, end in zip(before, clocks(), strict=True)]
        sent, lost = (sum(result[key] for result in results) for key in ("sent", "lost"))
        for driver in drivers:
            driver.close()
        return *(round((sent - lost) / seconds) for seconds in spent), mebibytes(worker), abs(lost)


def medians(rounds):
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def compare(servers, topics, rounds):
    print(f"\nMessages per CPU-second (per second), {topics:,} JSON topics, {servers} servers, the median of {rounds}")
    for qos in (0, 1):
        alone, shared = [], []
        for _ in range(rounds):
            alone.append(throughput(relays.planish, qos, direct=False, topics=topics))
            shared.append(clustered(qos, servers, topics))
        (daemon, daemon_rate, _), (worker, worker_rate, nats, memory, _) = medians(alone), medians(shared)
        print(f"QoS {qos}")
        print(f"  daemon through Mosquitto {daemon:9,} ({daemon_rate:7,})")
        print(f"  worker                   {worker:9,} ({worker_rate:7,})  {worker / daemon:.2f}x the daemon,", end=" ")
        print(f"{memory:.0f} MiB, lost or repeated {sum(result[-1] for result in shared)}")
        print(f"  NATS servers together    {nats:9,}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--servers", type=int, default=3)
    parser.add_argument("--topics", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    compare(**vars(parser.parse_args()))
