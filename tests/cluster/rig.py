"""NATS servers with the shipped configuration, moved to loopback, and workers on them."""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import HOST, Client, Daemon, Process, free_port, listening, program, wait_until

nats = pytest.importorskip("nats", reason="needs the nats-py package")

CONFIG = Path(__file__).parents[2] / "config/nats"
LOGIN = USER, PASSWORD = "tester", "swordfish"


def planish(*arguments):
    command = [sys.executable, "-m", "planish", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


class Server(Process):
    def __init__(self, folder, accounts, route_port, route_ports, extra=""):
        self.name, self.port, self.mqtt_port = folder.name, free_port(), free_port()
        self.url = f"nats://{USER}:{PASSWORD}@{HOST}:{self.port}"
        text = (CONFIG / "nats.conf").read_text().replace("/data", str(folder / "data"))
        for shipped, port in {4222: self.port, 1883: self.mqtt_port, 6222: route_port}.items():
            text = text.replace(f"0.0.0.0:{shipped}", f"{HOST}:{port}")
        if len(route_ports) == 1:
            text = text[: text.index("cluster {")] + text[text.index("include") :]
        folder.mkdir(parents=True)
        (folder / "nats.conf").write_text(text + extra)
        (folder / "accounts.conf").write_text(accounts)
        routes = json.dumps([f"nats://{USER}:{PASSWORD}@{HOST}:{port}" for port in route_ports])
        env = {"NATS_NAME": self.name, "NATS_USER": USER, "NATS_PASSWORD": PASSWORD, "NATS_ROUTES": routes}
        super().__init__([program("nats-server"), "-c", folder / "nats.conf"], folder / "nats.log", env)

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


class Worker(Daemon):
    def metric(self, name):
        """Its values by their first label, or by None."""
        with urlopen(f"{self.http}/metrics", timeout=30) as response:
            families = text_string_to_metric_families(response.read().decode())
        samples = (sample for family in families for sample in family.samples if sample.name == f"planish_{name}")
        return {next(iter(sample.labels.values()), None): sample.value for sample in samples}

    @property
    def partitions(self):
        return {int(number) for number, owned in self.metric("partition_owned").items() if owned}


class Cluster(ExitStack):
    """`config` is TOML text, with dotted keys."""

    def __init__(self, folder, config, servers=1, extra=""):
        super().__init__()
        self.folder, self.config, self.extra = folder, f"{config}\ncluster.replicas = {servers}\n", extra
        self.file, self.route_ports = folder / "planish.toml", [free_port() for _ in range(servers)]
        self.servers, self.workers = [], []

    def __enter__(self):
        try:
            self.start()
            self.create_streams()
        except BaseException:
            self.close()
            raise
        return self

    def start(self):
        self.file.write_text(self.config)
        printed = planish("cluster", "--config", self.file, "--print-only")
        assert not printed.returncode, printed.stderr
        for number, port in enumerate(self.route_ports):
            server = Server(self.folder / f"nats-{number}", printed.stdout, port, self.route_ports, self.extra)
            self.servers.append(self.enter_context(server))

    def create_streams(self):
        created = planish("cluster", "--config", self.file, "--broker", self.servers[0].url)
        assert not created.returncode, created.stderr

    def worker(self, server=None, wait=True):
        folder, url = self.folder / f"worker-{len(self.workers)}", (server or self.servers[0]).url
        self.workers.append(self.enter_context(Worker(folder, url, config=self.config, wait=wait)))
        return self.workers[-1]

    def client(self, *filters, server=None, **options):
        return self.enter_context(Client((server or self.servers[0]).mqtt_port, *filters, login=LOGIN, **options))

    def logs(self):
        return "\n".join(f"{part.log_file}:\n{part.log[-3000:]}" for part in self.workers)
