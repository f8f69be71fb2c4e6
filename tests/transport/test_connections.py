"""Both MQTT paths, against Mosquitto."""

import subprocess

import pytest

from planish.messages import Publications
from planish.transport.client import connect
from planish.transport.embedded import embedded_broker
from planish.transport.faults import BrokerError
from planish.transport.settings import BrokerSettings
from tests.servers import HOST, Client, Mosquitto, free_port, program

both_protocols = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Self-signed certificates, so each is its own authority."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("broker", "client"):
        command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
        command += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def ports(keys):
    tls = [f"certfile {keys}/broker.crt", f"keyfile {keys}/broker.key"]
    listeners = {
        "ws": ["protocol websockets"],
        "mqtts": tls,
        "wss": ["protocol websockets", *tls],
        "mutual": [*tls, f"cafile {keys}/client.crt", "require_certificate true"],
    }
    ports = {name: free_port() for name in listeners}
    lines = [line for name, own in listeners.items() for line in (f"listener {ports[name]} {HOST}", *own)]
    with Mosquitto(keys, *lines) as broker:
        yield ports | {"mqtt": broker.port}


async def try_out(**settings):
    async with connect(BrokerSettings(**settings)) as connection:
        assert await connection.subscribe(["a"]) == [1]


@both_protocols
@pytest.mark.parametrize("scheme", ["mqtt", "mqtts", "ws", "wss"])
async def test_messages_travel_both_ways_in_order(keys, ports, scheme, protocol):
    trust = {"ca_file": keys / "broker.crt"} if scheme in ("mqtts", "wss") else {}
    settings = BrokerSettings(url=f"{scheme}://{HOST}:{ports[scheme]}", protocol=protocol, **trust)
    payloads = [b"%d" % i for i in range(100)]
    with Client(ports["mqtt"], "out/#") as other:
        async with connect(settings) as connection:
            await connection.subscribe(["in"])
            await connection.publish(*(Publications([f"out/{qos}"] * 100, payloads, qos) for qos in (1, 0)))
            other.publish("in", *payloads)
            while len(connection.inbox) < 100:
                await connection.wait()
            assert [message.payload for message in connection.inbox.take()[0]] == payloads
        assert other.outputs("out/0", 100) == other.outputs("out/1", 100) == list(range(100))


@both_protocols
async def test_a_certificate_is_verified_unless_that_is_switched_off(keys, ports, protocol):
    url = f"mqtts://{HOST}:{ports['mqtts']}"
    with pytest.raises(BrokerError, match=r"certificate was rejected: self.signed"):
        await try_out(url=url, protocol=protocol)
    with pytest.raises(BrokerError, match="certificate was rejected: Hostname mismatch"):
        await try_out(url=url.replace(HOST, "localhost"), protocol=protocol, ca_file=keys / "broker.crt")
    await try_out(url=url, protocol=protocol, verify=False)


@both_protocols
async def test_a_client_certificate(keys, ports, protocol):
    settings = {"url": f"mqtts://{HOST}:{ports['mutual']}", "protocol": protocol, "ca_file": keys / "broker.crt"}
    await try_out(**settings, cert_file=keys / "client.crt", key_file=keys / "client.key")
    with pytest.raises(BrokerError, match=r"broker\.cert_file"):
        await try_out(**settings)
    with pytest.raises(BrokerError, match="must be readable PEM files"):
        await try_out(**settings, cert_file=keys / "client.crt", key_file=keys / "broker.key")


@both_protocols
@pytest.mark.parametrize(("scheme", "listener"), [("mqtts", "mqtt"), ("mqtt", "mqtts"), ("ws", "mqtt")])
async def test_the_wrong_scheme_for_a_port_is_suspected(ports, scheme, listener, protocol):
    with pytest.raises(BrokerError, match="the port and the scheme"):
        await try_out(url=f"{scheme}://{HOST}:{ports[listener]}", protocol=protocol)


async def test_a_broker_without_mqtt5_names_the_setting(monkeypatch):
    monkeypatch.setattr("planish.transport.client._PATIENCE", 2)  # this one leaves an MQTT 5 client waiting
    async with embedded_broker(0) as port:
        with pytest.raises(BrokerError, match=r'broker\.protocol = "3\.1\.1"'):
            await try_out(url=f"mqtt://{HOST}:{port}")
        await try_out(url=f"mqtt://{HOST}:{port}", protocol="3.1.1")
