"""What a start finds: other settings, another release, outputs still owed, a signal."""

import signal

import pytest

from tests.delivery.rig import NO_TIMERS, Proxy, fed, without_repeats
from tests.servers import Client, Daemon, free_port, wait_until


def rules(first):
    pipelines = {"a": first, "b": "H"}.items()
    return NO_TIMERS + "".join(f'[[rules]]\ntopic = "{topic}"\npipeline = "{spec}"\n' for topic, spec in pipelines)


def test_a_rule_changed_after_a_crash_applies_only_to_what_follows(tmp_path, broker):
    with Proxy(broker.port) as proxy, Client(broker.port, "smooth/#") as client:
        with Daemon(tmp_path, proxy.url, config=rules("H")):
            client.publish("b", *"123")
            client.publish("a", *"1919191")
            client.outputs("smooth/a", 6)
            proxy.lost = {"to broker"}
            client.publish("a", "9")
            wait_until(lambda: b'"seq":7' in proxy.vanished)
        with Daemon(tmp_path, proxy.url, config=rules("3RH")):
            client.publish("a", *"4" * 30)
            assert fed(client, "b") == [1, 2, 3]
    outputs = without_repeats(client.messages)["smooth/a"]
    assert [output["raw"] for output in outputs[:9]] == [1, 9] * 4 + [4]
    assert [output["value"] for output in outputs[:9]] == [5] * 8 + [4]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_outputs_that_the_broker_never_took_are_sent_at_the_next_start(tmp_path, broker, ending):
    with (
        Proxy(broker.port) as proxy,
        Client(broker.port, "smooth/#") as client,
        Daemon(tmp_path, proxy.url, config=rules("H")) as daemon,
    ):
        proxy.lost = {"to broker"}
        client.publish("a", *"12345")
        wait_until(lambda: b'"seq":4' in proxy.vanished)
        assert daemon.stop(ending) in (0, -signal.SIGKILL)
        daemon.start()
        assert fed(client, "a") == [1, 2, 3, 4, 5]


def test_a_signal_ends_the_first_compilation(tmp_path, broker):
    with Daemon(tmp_path, broker.url, env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")}, wait=False) as daemon:
        daemon.wait_for_log("compiling")
        assert daemon.stop() == 0
        assert "reading the store" not in daemon.log
        assert "Traceback" not in daemon.log


def test_the_embedded_broker_takes_what_publishers_kept_during_a_restart(tmp_path):
    port = free_port()
    with (
        Daemon(tmp_path, None, config=f"broker.embedded_port = {port}\n{rules('H')}") as daemon,
        Client(port) as client,
    ):
        client.publish("a", *"123")
        assert daemon.stop() == 0
        for text in "456":
            client.paho.publish("a", text, qos=1)
        daemon.start()
        wait_until(lambda: not client.paho._out_messages)
        with Client(port, "smooth/#") as reader:
            client.publish("a", "7", "8")
            wait_until(lambda: any(output["raw"] == 7 for output in reader.outputs("smooth/a")))
            assert reader.outputs("smooth/a")[-1]["seq"] == 7
            assert {message.topic for message in reader.messages} == {"smooth/a"}
