"""planish and its peers, each set up to relay in/# to smooth/... The peers are installed on first use."""

import json
import subprocess
import sys
from pathlib import Path

from tests.servers import HOST, Daemon, Process, free_port

PEERS = Path(__file__).parent / ".peers"

AIOMQTT_LOOP = """
import asyncio, collections, json, sys, aiomqtt

async def main(port, qos):
    windows = collections.defaultdict(lambda: collections.deque(maxlen=5))
    async with aiomqtt.Client("127.0.0.1", port) as client:
        await client.subscribe("in/#", qos)
        async for message in client.messages:
            reading, window = json.loads(message.payload), windows[message.topic.value]
            window.append(reading["value"])
            reading["value"] = sum(window) / len(window)
            await client.publish(f"smooth/{message.topic}", json.dumps(reading), qos)

asyncio.run(main(*map(int, sys.argv[1:])))
"""


def install(package):
    """Into a folder of its own, which is returned."""
    folder = PEERS / package
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", folder, package], check=True)
    return folder


def planish(folder, port, qos, *arguments, config=""):
    """With default settings, which answer each message at its own QoS."""
    return Daemon(folder, f"mqtt://{HOST}:{port}", "--topic", "in/#", *arguments, config=config, wait=False)


def node_red(folder, port, qos):
    if not (PEERS / "node_modules/node-red").exists():
        packages = "node-red@4", "node-red-node-smooth"
        subprocess.run(["npm", "install", "--silent", "--prefix", PEERS, *packages], check=True)
    rename = {"t": "change", "p": "topic", "pt": "msg", "from": "in/", "fromt": "str", "to": "smooth/in/", "tot": "str"}
    chain = [
        {"type": "mqtt in", "broker": "broker", "topic": "in/#", "qos": str(qos), "datatype": "json"},
        {"type": "smooth", "property": "payload.value", "action": "mean", "count": "5", "round": "", "mult": "multi"},
        {"type": "change", "rules": [rename]},
        {"type": "mqtt out", "broker": "broker", "topic": "", "qos": str(qos)},
    ]
    nodes = [node | {"id": f"n{i}", "z": "flow", "wires": [[f"n{i + 1}"]]} for i, node in enumerate(chain)]
    broker = {"id": "broker", "type": "mqtt-broker", "broker": HOST, "port": port, "protocolVersion": "4"}
    folder.mkdir(parents=True)
    (folder / "flows.json").write_text(json.dumps([{"id": "flow", "type": "tab"}, broker, *nodes]))
    settings = {"uiHost": HOST, "uiPort": free_port(), "httpAdminRoot": False, "mqttReconnectTime": 200}
    settings |= {"nodesDir": str(PEERS / "node_modules/node-red-node-smooth"), "telemetry": {"enabled": False}}
    (folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)}")
    return Process(["node", PEERS / "node_modules/node-red/red.js", "-u", folder, "flows.json"], folder / "log")


def mq_bridge(folder, port, qos):
    """It only forwards, to one fixed topic, and publishes on a second connection."""
    end = {"url": f"mqtt://{HOST}:{port}", "qos": qos, "queue_capacity": 2000, "max_inflight": 2000}
    route = {
        "input": {"mqtt": end | {"topic": "in/#", "client_id": "in"}},
        "output": {"mqtt": end | {"topic": "smooth/in", "client_id": "out"}},
        "batch_size": 256,
    }
    code = f"import mq_bridge; mq_bridge.Route.from_config({route!r}).run()"
    return Process([sys.executable, "-c", code], folder / "log", {"PYTHONPATH": str(install("mq-bridge"))})


def aiomqtt_loop(folder, port, qos):
    return Process([sys.executable, "-c", AIOMQTT_LOOP, port, qos], folder / "log")
