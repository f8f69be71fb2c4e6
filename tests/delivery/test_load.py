"""Too much input, and very many series. Only the soak holds the daemon to times, because they depend on the machine."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import pytest

from tests.delivery.rig import DEEP_QUEUE, NO_TIMERS, SOAK, FastClient, get, metric, resident_mib, without_repeats
from tests.servers import Daemon, Mosquitto, wait_until


def wide(fields, value):
    return json.dumps({f"level{field}": value + field % 7 for field in range(fields)})


def seconds_to_answer(daemon, path):
    started = time.monotonic()
    assert get(daemon, path)[0] == 200
    return time.monotonic() - started


@pytest.mark.parametrize("qos", [0, 1])
def test_memory_stays_flat_under_ten_times_too_much_input(tmp_path, broker, qos):
    """Each message makes 200 outputs at QoS 1, which the broker takes 20 at a time."""
    burst, memory, waits = [(f"in/{i % 5}", wide(200, i)) for i in range(400)], [], []
    config = f"{NO_TIMERS}[output]\nqos = 1"
    with Daemon(tmp_path, broker.url, "--topic", "in/#", config=config) as daemon, FastClient(broker.port) as source:
        end, sent = time.monotonic() + (30 if SOAK else 5), 0
        while time.monotonic() < end:
            source.publish(burst, qos)
            sent += len(burst)
            waits += [seconds_to_answer(daemon, path) for path in ("/healthz", "/metrics")]
            memory.append(resident_mib(daemon))
            time.sleep(0.03)
        assert sent > 10 * metric(daemon, "planish_samples_total") / 200 > 0
        assert max(memory) < memory[0] + 100
        if SOAK:
            third = len(memory) // 3  # the first goes to filling up
            assert median(memory[-third:]) < median(memory[third:-third]) + 32  # a refilled inbox
            assert max(waits) < 1
        if qos == 0:
            assert metric(daemon, 'reason="overload"') > 0
        assert daemon.stop() == 0


def test_a_backlog_larger_than_memory_is_fetched_in_parts(tmp_path):
    padding = " " * 20_000
    with (
        Mosquitto(tmp_path / "broker", DEEP_QUEUE) as broker,
        FastClient(broker.port, "smooth/#") as sink,
        FastClient(broker.port) as source,
        Daemon(tmp_path, broker.url, "--topic", "in/#", "--pipeline", "H", config=NO_TIMERS) as daemon,
    ):
        daemon.stop()
        source.publish([("in/a", f"{value}{padding}") for value in range(4000)])
        daemon.start()
        wait_until(lambda: len(sink.distinct) >= 3999, 60, lambda: daemon.log)
        assert "to fetch the rest" in daemon.log
    assert [output["raw"] for output in without_repeats(sink.messages)["smooth/in/a"]] == list(range(3999))


def test_as_many_series_as_the_limit_allows(tmp_path):
    series = 100_000 if SOAK else 5_000
    config = f"{NO_TIMERS}[limits]\nseries = {series}"
    with (
        Mosquitto(tmp_path / "broker", DEEP_QUEUE) as broker,
        FastClient(broker.port) as source,
        Daemon(tmp_path, broker.url, "--topic", "in/#", config=config) as daemon,
        ThreadPoolExecutor() as pool,
    ):

        def feed(rounds):
            before = metric(daemon, "planish_samples_total")
            for step in range(rounds):
                source.publish([(f"in/{i}", f'{{"value": {20 + (i + step) % 3}}}') for i in range(series)], qos=0)
                while metric(daemon, "planish_samples_total") < before + (step + 1) * series:
                    time.sleep(0.3)

        feed(1)
        feeding, stall = pool.submit(feed, 20 if SOAK else 2), 0
        while not feeding.done():
            stall = max(stall, seconds_to_answer(daemon, "/healthz"))
            time.sleep(0.01)
        feeding.result()
        peak = resident_mib(daemon, "VmHWM")
        daemon.kill()
        started = time.monotonic()
        daemon.start()
        restart = time.monotonic() - started
        assert f"{series} series resumed" in daemon.log
        source.publish([("in/one-more", "1")])
        daemon.wait_for_log("limits.series")
        assert metric(daemon, "planish_refused", "series") == 1
        peak = max(peak, resident_mib(daemon, "VmHWM"))
    print(f"{series} series: {peak:.0f} MiB, ready in {restart:.1f} s, longest stall {1000 * stall:.0f} ms")
    assert peak < 1024
    assert not SOAK or (restart < 5 and stall < 0.1)
