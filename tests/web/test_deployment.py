"""The compose file and what it mounts. No container runs: the same programs do, on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from planish.jit import CACHE
from planish.settings import load
from tests.servers import HOST, Client, Daemon, Mosquitto, Process, free_port, program, wait_until

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "config"


def succeed(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def services():
    command = program("docker-compose"), "--file", ROOT / "docker-compose.yml", "config", "--format", "json"
    return json.loads(succeed(*command))["services"]


def test_compose_publishes_on_loopback_and_mounts_real_files(services):
    assert set(services) == {"mosquitto", "planish", "simulator", "prometheus", "grafana"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {HOST}
    mounts = [mount for service in services.values() for mount in service.get("volumes", ()) if mount["type"] == "bind"]
    assert {(Path(mount["source"]).exists(), mount["read_only"]) for mount in mounts} == {(True, True)}


def test_compose_gives_planish_valid_settings(services, monkeypatch):
    for name, value in services["planish"]["environment"].items():
        monkeypatch.setenv(name, value)
    http = load().http
    assert f'"{http.hosts[0]}:{http.port}"' in (CONFIG / "prometheus/prometheus.yml").read_text()


def test_the_images_default_command_says_what_it_lacks_and_then_works(tmp_path):
    text = (ROOT / "Dockerfile").read_text().replace("/var/lib/planish", str(volume := tmp_path / "volume"))
    env = dict(pair.split("=") for line in re.findall("^ENV (.*)", text, re.MULTILINE) for pair in line.split())
    command = [sys.executable, "-m", "planish", *json.loads(re.search("^CMD (.*)", text, re.MULTILINE)[1])]
    shutil.copytree(CACHE, compiled := volume / "compiled" / CACHE.name)  # as building the image would leave it
    os.utime(compiled, (0, 0))

    def refusal(command=command):
        return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=60).stderr

    assert "PLANISH_HTTP__TOKEN" in refusal()
    assert not refusal([*command[:3], "explain", "a", "1.5"])
    env |= {"PLANISH_HTTP__LISTEN": (address := f"{HOST}:{free_port()}"), "PLANISH_HTTP__PUBLIC": "true"}
    assert "PLANISH_BROKER__URL" in refusal()
    with (
        Mosquitto(tmp_path / "broker") as broker,
        Process(command, tmp_path / "log", env | {"PLANISH_BROKER__URL": broker.url}) as daemon,
    ):
        daemon.wait_for_log("ready: subscribed")
        assert urlopen(f"http://{address}/readyz").status == 200
    assert (volume / "run.db").exists()
    assert compiled.stat().st_mtime > 0


def test_alert_rules():
    succeed(program("promtool", "prometheus"), "test", "rules", Path(__file__).parent / "alerts.test.yml")


def mosquitto(folder):
    lines = (CONFIG / "mosquitto/mosquitto.conf").read_text().splitlines()
    return Mosquitto(folder, *(line for line in lines if not line.startswith(("listener", "persistence_location"))))


class Prometheus(Process):
    def __init__(self, folder, target):
        self.address = f"{HOST}:{free_port()}"
        config = shutil.copytree(CONFIG / "prometheus", folder) / "prometheus.yml"
        config.write_text(config.read_text().replace("planish:9883", target).replace("interval: 5s", "interval: 1s"))
        options = (
            f"--config.file={config}",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address={self.address}",
        )
        super().__init__([program("prometheus"), *options], folder / "prometheus.log")

    def query(self, expression):
        with urlopen(f"http://{self.address}/api/v1/query?{urlencode({'query': expression})}") as response:
            return [float(result["value"][1]) for result in json.load(response)["data"]["result"]]


def test_prometheus_scrapes_the_daemon_and_answers_the_dashboard(tmp_path):
    dashboard = json.loads((CONFIG / "grafana/dashboards/planish.json").read_text())
    with (
        mosquitto(tmp_path / "broker") as broker,
        Daemon(tmp_path / "daemon", broker.url, config="limits.series = 1") as daemon,
        Prometheus(tmp_path / "prometheus", f"{HOST}:{daemon.http_port}") as prometheus,
        Client(broker.port) as client,
    ):
        client.publish("attic/temperature", *["21.5"] * 10)
        client.publish("one/too/many", "1")
        prometheus.wait_for_log("Server is ready")
        wait_until(lambda: prometheus.query("planish_samples_total") == [10], 60)
        assert prometheus.query('planish_series_value{topic="attic/temperature"}') == [21.5]

        queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        queries += [re.sub(r"label_values\((.*), (\w+)\)", r'\1{\2!=""}', dashboard["templating"]["list"][0]["query"])]
        queries += sorted(set(re.findall(r"planish_\w+", (CONFIG / "prometheus/alerts.yml").read_text())))
        for query in queries:
            filled = query.replace("$__rate_interval", "1m").replace("$series", "smooth/attic/temperature")
            wait_until(lambda filled=filled: prometheus.query(filled), explain=filled.__str__)
