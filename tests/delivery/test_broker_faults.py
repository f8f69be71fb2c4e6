"""The broker, or the way to it, fails."""

import signal
import time

import pytest

from tests.delivery.rig import NO_TIMERS, Proxy, fed, get, metric
from tests.servers import Client, Daemon, Mosquitto, wait_until

PING_ANSWER = b"\xd0\x00"
PLAIN = "--topic", "in/#", "--pipeline", "H"
IMPATIENT = NO_TIMERS + '[broker]\nkeep_alive = "2s"\n'


@pytest.mark.parametrize("ending", ["cut", "kill"])
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_messages_stored_but_not_acknowledged_count_once(tmp_path, broker, protocol, ending):
    with (
        Proxy(broker.port) as proxy,
        Daemon(tmp_path, proxy.url, *PLAIN, config=f'{NO_TIMERS}[broker]\nprotocol = "{protocol}"') as daemon,
        Client(broker.port, "smooth/#") as client,
    ):
        client.publish("in/a", *"555")
        client.outputs("smooth/in/a", 2)
        proxy.lost = {"to broker"}
        client.publish("in/a", *"5555")
        wait_until(lambda: b'"seq":6' in proxy.vanished)
        proxy.lost = {"to broker", "to daemon"}
        client.publish("in/a", *"55")  # these come again as duplicates too, but the daemon has never seen them
        if ending == "cut":
            proxy.cut()
        else:
            daemon.kill()
            daemon.start()
        assert fed(client, "in/a") == [5] * 9


def test_a_connection_that_goes_silent_is_replaced(tmp_path, broker):
    with (
        Proxy(broker.port) as proxy,
        Daemon(tmp_path, proxy.url, *PLAIN, config=IMPATIENT) as daemon,
        Client(broker.port, "smooth/#") as client,
    ):
        proxy.lost = {"to broker", "to daemon"}
        client.publish("in/a", *"123")
        assert fed(client, "in/a") == [1, 2, 3]
        assert "silent for 2 s" in daemon.log


def test_a_broker_that_restarts_with_its_sessions_loses_nothing(tmp_path):
    with (
        Mosquitto(tmp_path / "broker", "persistence true") as broker,
        Daemon(tmp_path, broker.url, *PLAIN, config=NO_TIMERS) as daemon,
        Client(broker.port, "smooth/#", client_id="sink") as client,
    ):
        client.publish("in/a", *"123")
        client.outputs("smooth/in/a", 2)
        daemon.process.send_signal(signal.SIGSTOP)
        client.publish("in/a", *"456")
        broker.stop()
        daemon.process.send_signal(signal.SIGCONT)
        broker.start()
        daemon.wait_until_ready(2)
        wait_until(client.paho.is_connected)
        assert fed(client, "in/a") == [1, 2, 3, 4, 5, 6]
        assert "session_lost" not in daemon.log


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_killed_broker_is_reported_and_the_filters_stay_warm(tmp_path, broker, protocol):
    with Daemon(tmp_path, broker.url, *PLAIN, config=f'{NO_TIMERS}[broker]\nprotocol = "{protocol}"') as daemon:
        with Client(broker.port, "smooth/#") as client:
            client.publish("in/a", *"123")
            client.outputs("smooth/in/a", 2)
        broker.kill()
        wait_until(lambda: get(daemon, "/readyz")[0] == 503)
        broker.start()
        daemon.wait_until_ready(2)
        with Client(broker.port, "smooth/#") as client:
            client.publish("in/a", "4")
            wait_until(
                lambda: [output for output in client.outputs("smooth/in/a") if output["seq"] == output["raw"] == 3]
            )
        assert "no longer has our session" in daemon.log
        assert metric(daemon, 'reason="session_lost"') == 1


@pytest.mark.parametrize(("sign", "arrives", "keep_alive"), [(b"$SYS", False, 600), (b"/status", True, 2)])
def test_a_session_that_was_cut_off_before_it_had_its_filters_gets_them(tmp_path, broker, sign, arrives, keep_alive):
    """The SUBSCRIBE is lost, or the answer to CONNECT. Over MQTT 3.1.1, a resumed session is not given # again."""
    config = f'{NO_TIMERS}[broker]\nprotocol = "3.1.1"\nkeep_alive = {keep_alive}'
    with Proxy(broker.port) as proxy, Daemon(tmp_path, proxy.url, config=config) as daemon:
        daemon.stop()
        broker.kill()
        broker.start()
        proxy.cuts_at = {sign: arrives}
        daemon.start()
        assert not proxy.cuts_at
        with Client(broker.port, "smooth/#") as client:
            wait_until(lambda: client.publish("in/a", "1") or client.messages, 10, lambda: daemon.log)


def test_a_resumed_session_that_has_its_filters_is_not_sent_our_retained_messages_later(tmp_path, broker):
    with Daemon(tmp_path, broker.url, config='[broker]\nprotocol = "3.1.1"\nkeep_alive = 2') as daemon:
        daemon.stop()
        daemon.start()
        time.sleep(3)
        assert daemon.log.count("ready: subscribed") == 1


def test_a_broker_that_is_absent_at_the_start_is_waited_for(tmp_path):
    broker = Mosquitto(tmp_path / "broker")
    with Daemon(tmp_path, broker.url, *PLAIN, wait=False) as daemon:
        daemon.wait_for_log("connection refused")
        assert (get(daemon, "/healthz")[0], get(daemon, "/readyz")[0]) == (200, 503)
        with broker, Client(broker.port, "smooth/#") as client:
            daemon.wait_until_ready()
            client.publish("in/a", "1")
            assert fed(client, "in/a") == [1]
        daemon.wait_for_log("trying again", 2)
        assert daemon.stop() == 0


def test_a_takeover_of_the_client_id_is_named(tmp_path, broker):
    with Daemon(tmp_path, broker.url, *PLAIN, config='[broker]\nclient_id = "twin"') as daemon:
        with Client(broker.port, client_id="twin"):
            daemon.wait_for_log("another client took the id twin")
            wait_until(lambda: metric(daemon, "takeover"))
        daemon.wait_until_ready(2)


def test_what_the_broker_dropped_while_we_were_away_is_counted(tmp_path):
    with (
        Mosquitto(tmp_path / "broker", "max_queued_messages 10", "sys_interval 1") as broker,
        Client(broker.port, "$SYS/broker/publish/messages/dropped") as client,
        Daemon(tmp_path, broker.url, *PLAIN) as daemon,
    ):
        wait_until(lambda: client.messages)
        daemon.stop()
        client.publish("in/a", *map(str, range(25)))
        wait_until(lambda: client.messages[-1].payload == b"15")
        daemon.start()
        daemon.wait_for_log("raise its max_queued_messages (15 so far)")


@pytest.mark.parametrize("turned_away", [1, 2])
def test_a_broker_that_comes_up_between_two_offers_gets_the_best_one(tmp_path, broker, turned_away):
    with Proxy(broker.port, turned_away=turned_away) as proxy, Daemon(tmp_path, proxy.url, *PLAIN) as daemon:
        assert "over MQTT 5" in daemon.log
        assert "WARNING" not in daemon.log


@pytest.mark.parametrize("are_in_flight", [False, True])
def test_values_that_recur_just_after_a_break_are_not_taken_for_repeats(tmp_path, broker, are_in_flight):
    """The broker has read the acknowledgements, but its proof of that is lost."""
    with (
        Proxy(broker.port) as proxy,
        Daemon(tmp_path, proxy.url, *PLAIN, config=NO_TIMERS) as daemon,
        Client(broker.port, "smooth/#") as client,
    ):
        wait_until(lambda: "broker_dropped_messages" in get(daemon, "/metrics")[1])
        client.publish("in/first", "0")  # which is synced at once, and the next a second later
        client.publish("in/a", *"123123")
        client.outputs("smooth/in/a", 5)
        proxy.lost = {"to daemon"}
        wait_until(lambda: proxy.vanished.endswith(PING_ANSWER))
        if are_in_flight:
            client.publish("in/a", *"123123")
        daemon.kill()
        if not are_in_flight:
            time.sleep(0.1)  # for the broker to notice
            client.publish("in/a", *"123123")
        daemon.start()
        assert fed(client, "in/a") == [1, 2, 3] * 4
