"""Starting, stopping and subscribing."""

import socket
import stat

import pytest

from tests.delivery.rig import NO_TIMERS, fed
from tests.servers import HOST, Client, Daemon, free_port, wait_until


def test_sigterm_drains_and_the_next_start_carries_on(tmp_path, broker):
    with (
        Client(broker.port, "smooth/#", "planish/+/+") as client,
        Daemon(tmp_path, broker.url, "--pipeline", "H", config=f'{NO_TIMERS}[broker]\nclient_id = "me"') as daemon,
    ):
        client.publish("a", *map(str, range(300)))
        assert daemon.stop() == 0
        client.publish("a", *map(str, range(300, 400)))
        daemon.start()
        assert fed(client, "a") == list(range(400))
        assert len(client.payloads("smooth/a")) == 401
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [daemon.state, *daemon.state.iterdir()]} == {0}
        daemon.kill()
        wait_until(lambda: client.payloads("planish/me/status") == [b"online", b"offline"] * 2)
        assert client.payloads("planish/me/prefix") == [b"smooth"] * 2
        assert {message.topic for message in client.messages if "smooth" in message.topic} == {"smooth/a"}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_overlapping_and_outdated_filters_count_a_sample_once(tmp_path, broker, protocol):
    config = f'{NO_TIMERS}[broker]\nprotocol = "{protocol}"'
    with Client(broker.port, "smooth/#") as client:
        with Daemon(tmp_path, broker.url, "--pipeline", "H", "--topic", "in/#", config=config) as daemon:
            client.publish("in/a/t", "1")
            daemon.stop()
        client.publish("in/a/t", "2")
        with Daemon(tmp_path, broker.url, "--pipeline", "H", "--topic", "in/+/t", "--topic", "in/a/+", config=config):
            client.publish("in/b/other", *"123")
            client.publish("in/a/t", "3")
            assert fed(client, "in/a/t") == [1, 2, 3]
            assert client.payloads("smooth/in/b/other") == []


def test_a_session_that_the_store_does_not_know_is_discarded(tmp_path, broker):
    with Client(broker.port, "#", client_id="me"):
        pass
    config = '[broker]\nclient_id = "me"'
    with Daemon(tmp_path, broker.url, "--pipeline", "H", "--topic", "a", config=config) as daemon:
        with Client(broker.port, "smooth/#") as client:
            client.publish("a", *"12")
            assert fed(client, "a") == [1, 2]
        assert "was discarded" in daemon.log


def test_a_retained_message_seeds_once_and_a_live_one_counts(tmp_path, broker):
    with Client(broker.port, "smooth/#") as client:
        client.publish("a", "1", retain=True)
        with Daemon(tmp_path, broker.url, "--pipeline", "H", config=NO_TIMERS) as daemon:
            client.publish("a", "2", "3", retain=True)
            client.outputs("smooth/a", 2)
            daemon.kill()
            daemon.start()
            assert fed(client, "a") == [1, 2, 3]


def test_two_daemons_share_a_broker_but_not_a_store(tmp_path, broker):
    with Daemon(tmp_path / "one", broker.url) as one, Daemon(tmp_path / "two", broker.url) as two:
        with Daemon(tmp_path / "three", broker.url, "--state-dir", one.state, wait=False) as three:
            assert three.process.wait(60) == 1
            assert "another planish is using the store" in three.log
        assert "WARNING" not in one.log + two.log


def test_two_daemons_do_not_answer_each_other(tmp_path, broker):
    def daemon(name):
        config = f'{NO_TIMERS}[output]\nprefix = "home/{name}"'
        return Daemon(tmp_path / name, broker.url, "--topic", "home/#", "--pipeline", "H", config=config)

    with Client(broker.port, "home/#", "planish/+/prefix") as client, daemon("a"), daemon("b"):
        wait_until(lambda: len(client.messages) == 2)
        for count in (4, 9):  # an answer to the first outputs would come before the second
            client.publish("home/t", *"12345")
            client.outputs("home/a/home/t", count)
            client.outputs("home/b/home/t", count)
        assert {found.topic for found in client.messages[2:]} == {"home/t", "home/a/home/t", "home/b/home/t"}


def test_another_daemons_retained_outputs_are_not_read(tmp_path, broker):
    with Client(broker.port, "smooth/#") as client:
        client.publish("planish/other/prefix", "home/other", retain=True)
        client.publish("home/other/t", "1", retain=True)
        with Daemon(tmp_path, broker.url, "--topic", "home/#", "--pipeline", "H") as daemon:
            fed(client, "home/t")
            daemon.stop()
            assert "1 series resumed" in daemon.start().log


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_an_oversized_message_is_counted_and_holds_up_nothing(tmp_path, broker, protocol):
    config = f'[broker]\nprotocol = "{protocol}"'
    with (
        Daemon(tmp_path, broker.url, "--pipeline", "H", config=config) as daemon,
        Client(broker.port, "smooth/#") as client,
    ):
        client.publish("a", "1", "2" * 5_000_000, "3")
        assert fed(client, "a") == [1, 3]
        assert "payload_bytes" in daemon.log
        daemon.stop()
        daemon.start()
        client.publish("b", "1")
        assert fed(client, "b") == [1]
        assert "payload_bytes" not in daemon.log


def test_with_no_broker_the_embedded_one_serves(tmp_path):
    port = free_port()
    config = f"[broker]\nembedded_port = {port}"
    with Daemon(tmp_path, None, "--pipeline", "H", config=config) as daemon, Client(port, "smooth/#") as client:
        client.publish("a", *"123")
        assert fed(client, "a") == [1, 2, 3]
        assert f"embedded one listens on mqtt://{HOST}:{port}" in daemon.log
        assert daemon.stop() == 0


def test_a_taken_embedded_port_says_to_name_the_broker(tmp_path):
    with socket.create_server((HOST, 0)) as taken:
        config = f"[broker]\nembedded_port = {taken.getsockname()[1]}"
        with Daemon(tmp_path, None, config=config, wait=False) as daemon:
            assert daemon.process.wait(60) == 1
            assert "pass --broker" in daemon.log
