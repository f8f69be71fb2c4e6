"""A fault of the disk, the store or our rights gives a message that names the cause."""

import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import mqtt5
import pytest

from tests.delivery.rig import NO_TIMERS, fed, get, metric, resident_mib, scripted_broker
from tests.servers import Client, Daemon, Mosquitto, program, wait_until


def test_a_full_disk_stops_intake_until_space_returns(tmp_path, broker):
    with (
        Daemon(tmp_path, broker.url, "--pipeline", "H", config=NO_TIMERS) as daemon,
        Client(broker.port, "smooth/#") as client,
    ):
        client.publish("a", *"123")
        client.outputs("smooth/a", 2)
        for turn, ending in enumerate(["space returns", "killed meanwhile"]):
            full = max(daemon.state.glob("journal-*")).stat().st_size + 10
            unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (full, resource.RLIM_INFINITY))
            wait_until(lambda turn=turn: client.publish(f"new{turn}/filler", "1") or get(daemon, "/readyz")[0] == 503)
            client.publish(f"b{turn}", *"456")
            time.sleep(1.5)  # long enough for another attempt to write
            assert "disk full" in daemon.log
            assert client.payloads(f"smooth/b{turn}") == []
            if ending == "space returns":
                resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
            else:
                daemon.kill()
                daemon.start()
            assert fed(client, f"b{turn}") == [4, 5, 6]
            assert get(daemon, "/readyz")[0] == 200
            assert "store_write" not in get(daemon, "/api/notices")[1]


def scramble_a_slice(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE slices SET data = zeroblob(length(data)) WHERE rowid = 2")


def raise_the_version(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")


def test_a_store_that_cannot_be_read_is_reported_and_left_alone(tmp_path, broker):
    with Daemon(tmp_path, broker.url, "--pipeline", "H") as daemon, Client(broker.port, "smooth/#") as client:
        fed(client, "a")
        daemon.stop()
        daemon.wait = False
        for name, damage, message in [
            ("run.db", lambda path: path.write_bytes(b"not a database" * 999), "is corrupt"),
            ("snapshots.db", lambda path: path.write_bytes(path.read_bytes()[:70_000]), "is corrupt"),
            ("snapshots.db", scramble_a_slice, "is corrupt"),
            ("snapshots.db", raise_the_version, "newer planish"),
        ]:
            path = daemon.state / name
            intact = path.read_bytes()
            damage(path)
            damaged = path.read_bytes()
            assert daemon.start().process.wait(60) == 1
            assert message in daemon.log
            assert "Traceback" not in daemon.log
            assert path.read_bytes() == damaged
            path.write_bytes(intact)


@pytest.fixture
def guarded(tmp_path):
    """The user `planish` may read in/ and write nothing but its status."""
    passwords, acl = tmp_path / "passwords", tmp_path / "acl"
    passwords.write_text("planish:right-secret\n")
    subprocess.run([program("mosquitto_passwd", "mosquitto"), "-U", passwords], check=True)
    acl.write_text("topic readwrite #\nuser planish\ntopic read in/#\ntopic write planish/#\n")
    with Mosquitto(tmp_path / "broker", f"password_file {passwords}", f"acl_file {acl}") as broker:
        yield broker


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_wrong_password_is_named_and_not_shown(tmp_path, guarded, protocol):
    url = guarded.url.replace("//", "//planish:wrong-secret@")
    with Daemon(tmp_path, url, config=f'[broker]\nprotocol = "{protocol}"', wait=False) as daemon:
        assert daemon.process.wait(60) == 1
        assert "check broker.username and broker.password" in daemon.log
        assert "wrong-secret" not in daemon.log


def test_what_an_acl_denies_is_reported(tmp_path, guarded):
    (tmp_path / "password").write_text("right-secret\n")
    config = f'[broker]\nusername = "planish"\npassword_file = "{tmp_path}/password"\nsilence_warning = "2s"'
    topics = "--topic", "in/#", "--topic", "forbidden/#"
    with (
        Daemon(tmp_path, guarded.url, "--pipeline", "H", *topics, config=config) as daemon,
        Client(guarded.port) as client,
    ):
        client.publish("in/a", *"123")
        client.publish("forbidden/a", *"123")
        daemon.wait_for_log("publish_denied 'smooth/in/a': an output was refused: not authorized")
        daemon.wait_for_log("silent_subscription 'forbidden/#'")
        assert metric(daemon, 'reason="silent_subscription"') == 1
        assert "right-secret" not in daemon.log + get(daemon, "/metrics")[1]


def test_the_latest_denied_state_arrives_once_the_acl_is_mended(tmp_path, guarded):
    url, config = guarded.url.replace("//", "//planish:right-secret@"), "broker.keep_alive = 1\noutput.retain = true"
    with (
        Daemon(tmp_path, url, "--topic", "in/#", config=f"{config}\n{NO_TIMERS}") as daemon,
        Client(guarded.port, "smooth/#") as client,
    ):
        client.publish("in/a", *["1.5"] * 50)
        wait_until(lambda: metric(daemon, 'reason="publish_denied"') > 50)  # so one has been offered again
        (tmp_path / "acl").write_text("topic readwrite #\nuser planish\ntopic readwrite #\n")
        guarded.process.send_signal(signal.SIGHUP)
        client.outputs("smooth/in/a", 1)
        time.sleep(3.5)  # long enough for another offer
        assert [output["seq"] for output in client.outputs("smooth/in/a")] == [50]


def test_a_denied_subscription_is_not_ready(tmp_path):
    with scripted_broker(tmp_path, mqtt5.SubAckReasonCode.NOT_AUTHORIZED) as (daemon, _):
        daemon.wait_for_log("subscription_denied '#'")
        status, text = get(daemon, "/readyz")
        assert (status, "denied the subscription to #" in text) == (503, True)


def test_a_broker_that_stops_reading_is_made_to_wait(tmp_path):
    flood = b"".join(mqtt5.PublishPacket("a", b"%d" % i).write() for i in range(10_000))
    with scripted_broker(tmp_path, mqtt5.SubAckReasonCode.GRANTED_QOS_AT_LEAST_ONCE) as (daemon, peer):
        daemon.wait_until_ready()
        before = resident_mib(daemon)
        peer.settimeout(2)
        with pytest.raises(TimeoutError):
            list(map(peer.sendall, [flood] * 2000))
        assert resident_mib(daemon) < before + 100
        assert get(daemon, "/healthz")[0] == 200
        assert "overload" not in daemon.log
