"""NATS servers with the shipped configuration, moved to loopback; a broker; and workers on them."""

import asyncio
import atexit
import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import HOST, Client, Daemon, Mosquitto, Process, listening, program, wait_until

nats = pytest.importorskip("nats", reason="needs the nats-py package")

CONFIG = Path(__file__).parents[2] / "config/nats"
LOGIN = USER, PASSWORD = "tester", "swordfish"
TUNED = "max_queued_messages 0", "set_tcp_nodelay true", "persistence true"
RELEASES = OLDEST, NEWEST = "nats-server", "nats-server-newest"  # Debian's, and the one that .ci/brokers installs


def _reserved_port():
    """Until its server starts, the others' attempts to reach it could otherwise take the port for their own end."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind((HOST, 0))
    atexit.register(held.close)
    return held.getsockname()[1]


def planish(*arguments):
    command = [sys.executable, "-m", "planish", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


class Server(Process):
    """`change` is given the text of its configuration."""

    def __init__(self, folder, release=OLDEST, route_port=0, route_ports=(), change=str):
        self.name, self.port, self.mqtt_port = folder.name, _reserved_port(), _reserved_port()
        self.url = f"nats://{USER}:{PASSWORD}@{HOST}:{self.port}"
        self.mqtt_url = f"mqtt://{USER}:{PASSWORD}@{HOST}:{self.mqtt_port}"
        text = (CONFIG / "nats.conf").read_text().replace("/data", str(folder / "data"))
        for shipped, port in {4222: self.port, 1883: self.mqtt_port, 6222: route_port}.items():
            text = text.replace(f"0.0.0.0:{shipped}", f"{HOST}:{port}")
        if release == OLDEST:
            text = text.replace("sync_interval", "#")
        if len(route_ports) <= 1:
            text = text[: text.index("cluster {")] + text[text.index("mqtt {") :]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "nats.conf").write_text(change(text))
        routes = json.dumps([f"nats://{USER}:{PASSWORD}@{HOST}:{port}" for port in route_ports])
        env = {"NATS_NAME": self.name, "NATS_USER": USER, "NATS_PASSWORD": PASSWORD, "NATS_ROUTES": routes}
        super().__init__([program(release), "-c", folder / "nats.conf"], folder / "nats.log", env)

    def start(self):
        super().start()
        wait_until(lambda: listening(self.port) and listening(self.mqtt_port), explain=lambda: self.log)
        return self

    def ask(self, question):
        """Await `question(js)` with a plain nats-py client."""

        async def connected():
            async with await nats.connect(self.url) as client:
                return await question(client.jetstream(timeout=20))

        return asyncio.run(connected())


def servers_in(folder, count, release=OLDEST, change=str):
    ports = [_reserved_port() for _ in range(count)]
    return [Server(folder / f"nats-{at}", release, port, ports, change) for at, port in enumerate(ports)]


class Worker(Daemon):
    def metric(self, name):
        """Its values by their first label, or by None."""
        with urlopen(f"{self.http}/metrics", timeout=30) as response:
            families = text_string_to_metric_families(response.read().decode())
        samples = (sample for family in families for sample in family.samples if sample.name == f"planish_{name}")
        return {next(iter(sample.labels.values()), None): sample.value for sample in samples}

    def api(self, path):
        with urlopen(f"{self.http}/api/{path}", timeout=30) as response:
            return json.load(response)

    @property
    def partitions(self):
        return {int(number) for number, owned in self.metric("partition_owned").items() if owned}

    @property
    def is_receiving(self):
        return self.log.count("receiving taken") > self.log.count("receiving left")


class Cluster(ExitStack):
    """`config` is TOML with dotted keys. Without lines for `mosquitto`, the first server is the MQTT broker too."""

    def __init__(self, folder, config, servers=1, release=OLDEST, mosquitto=TUNED, change=str):
        super().__init__()
        self.folder, self.config = folder, f"cluster.replicas = {servers}\n{config}"
        self.servers = servers_in(folder, servers, release, change)
        self.broker = Mosquitto(folder / "broker", *mosquitto, port=_reserved_port()) if mosquitto else None
        self.broker_url = self.broker.url if mosquitto else self.servers[0].mqtt_url
        self.workers, self.created = [], None

    def __enter__(self):
        try:
            for server in filter(None, [*self.servers, self.broker]):
                self.enter_context(server)
            self.created = self.command("cluster")
            assert not self.created.returncode, self.created.stderr
        except BaseException:
            self.close()
            raise
        return self

    def command(self, *arguments):
        (file := self.folder / "planish.toml").write_text(self.config)
        return planish(*arguments, "--config", file, "--broker", self.broker_url, "--cluster", self.servers[0].url)

    def worker(self, server=None, wait=True):
        folder, url = self.folder / f"worker-{len(self.workers)}", (server or self.servers[0]).url
        self.workers.append(worker := Worker(folder, self.broker_url, "--cluster", url, config=self.config, wait=False))
        self.enter_context(worker)
        if wait:
            worker.wait_for_log("ready: subscribed through the cluster")
        return worker

    def client(self, *filters, **options):
        port, login = (self.broker.port, None) if self.broker else (self.servers[0].mqtt_port, LOGIN)
        return self.enter_context(Client(port, *filters, login=login, **options))

    def wait_until_shared_by(self, *workers):
        def evenly():
            shares, count = [worker.partitions for worker in workers], len(workers[0].metric("partition_owned"))
            return len(set().union(*shares)) == count and {*map(len, shares)} == {count // len(workers)}

        wait_until(evenly, 60, self.logs)

    def logs(self):
        return "\n".join(f"{part.log_file}:\n{part.log[-3000:]}" for part in self.workers)
