"""Real processes for tests, each on a free loopback port, and an independent MQTT client."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

import paho.mqtt.client as paho
import pytest

HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def program(name, package=None):
    """The path of a system program. Skips the test if it is absent."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")
    return path or pytest.skip(f"needs the {package or name} package")


def wait_until(condition, timeout=30, explain=str):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s\n{explain()}"
        time.sleep(0.02)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class Process:
    """Runs inside a `with` block, and can be stopped and started again. `log` is the output of the latest start."""

    def __init__(self, command, log_file, env=None):
        self.command, self.log_file, self.env = [str(part) for part in command], log_file, env or {}
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=os.environ | self.env)
        return self

    def stop(self, how=signal.SIGTERM):
        """Return the exit code."""
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        if self.process:
            self.stop(signal.SIGKILL)

    @property
    def log(self):
        return self.log_file.read_text()

    def wait_for_log(self, text, count=1, timeout=120):
        wait_until(lambda: self.process.poll() is not None or self.log.count(text) >= count, timeout, lambda: self.log)
        assert self.log.count(text) >= count, self.log


class Mosquitto(Process):
    """`lines` are added to its configuration, after the listener."""

    def __init__(self, folder, *lines, port=None):
        self.port = port or free_port()
        self.url = f"mqtt://{HOST}:{self.port}"
        folder.mkdir(parents=True, exist_ok=True)
        config = folder / "mosquitto.conf"
        common = [f"user {getpass.getuser()}", f"persistence_location {folder}/", "allow_anonymous true"]
        config.write_text("\n".join([*common, f"listener {self.port} {HOST}", *lines, ""]))
        super().__init__([program("mosquitto"), "-c", config], folder / "mosquitto.log")

    def start(self):
        super().start()
        wait_until(lambda: listening(self.port), explain=lambda: self.log)
        return self


class Daemon(Process):
    """`planish run`, with its state in `folder`. `config` is TOML text. Starting waits until it is ready."""

    def __init__(self, folder, broker_url, *arguments, config="", env=None, wait=True):
        self.state, self.http_port, self.wait = folder / "state", free_port(), wait
        self.http = f"http://{HOST}:{self.http_port}"
        self.config = folder / "planish.toml"
        folder.mkdir(parents=True, exist_ok=True)
        self.config.write_text(config)
        command = [sys.executable, "-m", "planish", "run", "--config", self.config, "--state-dir", self.state]
        command += ["--http", f"{HOST}:{self.http_port}", *(["--broker", broker_url] if broker_url else [])]
        super().__init__([*command, *arguments], folder / "planish.log", env)

    def start(self):
        super().start()
        if self.wait:
            self.wait_until_ready()
        return self

    def wait_until_ready(self, count=1):
        self.wait_for_log("ready: subscribed", count)


class Client:
    """A paho client that keeps what it receives in `messages`. It reconnects and subscribes again by itself."""

    def __init__(self, port, *filters, qos=1, client_id="", login=None):
        self.messages = []
        self.paho = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id, clean_session=not client_id)
        ready = threading.Event()
        wanted = [(topic_filter, qos) for topic_filter in filters]
        self.paho.on_connect = lambda *_: self.paho.subscribe(wanted) if wanted else ready.set()
        self.paho.on_subscribe = lambda *_: ready.set()
        self.paho.on_message = lambda _client, _data, message: self.messages.append(message)
        self.paho.reconnect_delay_set(0.1, 0.5)
        if login:
            self.paho.username_pw_set(*login)
        self.paho.connect(HOST, port)
        self.paho.loop_start()
        assert ready.wait(30), "the broker did not answer"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.paho.disconnect()
        self.paho.loop_stop()

    def publish(self, topic, *payloads, qos=1, retain=False):
        """Return once the broker has them all. A dict is sent as JSON."""
        texts = [json.dumps(payload) if isinstance(payload, dict) else payload for payload in payloads]
        for sent in [self.paho.publish(topic, text, qos, retain) for text in texts]:
            sent.wait_for_publish(30)

    def payloads(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]

    def outputs(self, topic, count=0, timeout=30):
        """Wait for `count` messages on the topic, and return all of them, read as JSON."""
        wait_until(lambda: len(self.payloads(topic)) >= count, timeout, lambda: self.payloads(topic)[-5:])
        return [json.loads(payload) for payload in self.payloads(topic)]
