"""Measures a cluster worker beside the single daemon.

python -m bench.cluster [--servers N] [--topics N]
"""

import argparse
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import relays
from bench.daemon import ROUNDS, SECONDS, mebibytes, throughput
from bench.loadgen import Driver
from tests.cluster.rig import USER, Cluster
from tests.servers import wait_until

WINDOW = 20_000  # NATS has no queue of 1,000 to overflow, and each of 16 partitions makes its own batches


def clustered(qos, servers, topics):
    with (
        TemporaryDirectory() as name,
        Cluster(Path(name), 'topics = ["in/#"]', servers, extra=f"no_auth_user: {USER}") as cluster,
    ):
        worker = cluster.worker()
        wait_until(lambda: len(worker.partitions) == 16)
        driver = Driver(cluster.servers[0].mqtt_port, topics=topics, qos=qos)
        window = 900 if qos else WINDOW
        driver.run(120, window, limit=2 * topics, patience=10)
        pids = {server.name: server.process.pid for server in cluster.servers}
        result = driver.run(SECONDS, window, pids={"worker": worker.process.pid, **pids}, patience=10)
        driver.close()
        all_servers = 1 / sum(1 / result[f"{server}_msg_per_cpu_s"] for server in pids)
        return result["worker_msg_per_cpu_s"], result["msg_s"], result["lost"], round(all_servers), mebibytes(worker)


def compare(servers, topics):
    print(f"\nMessages per CPU-second (per second), {topics:,} JSON topics, {servers} servers, the median of {ROUNDS}")
    for qos in (0, 1):
        rounds = [
            (throughput(relays.planish, qos, direct=False, topics=topics), clustered(qos, servers, topics))
            for _ in range(ROUNDS)
        ]
        daemon, worker = (
            [statistics.median(column) for column in zip(*side, strict=True)] for side in zip(*rounds, strict=True)
        )
        print(f"QoS {qos}")
        print(f"  daemon through Mosquitto {daemon[0]:9,} ({daemon[1]:7,})")
        print(
            f"  worker                   {worker[0]:9,} ({worker[1]:7,})  {worker[0] / daemon[0]:.2f}x the daemon,",
            end=" ",
        )
        print(f"{worker[4]:.0f} MiB, lost {sum(abs(ours[2]) for _, ours in rounds)}")
        print(f"  NATS servers together    {worker[3]:9,}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--servers", type=int, default=3)
    parser.add_argument("--topics", type=int, default=1000)
    compare(**vars(parser.parse_args()))
