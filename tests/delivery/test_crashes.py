"""kill -9 under load changes no output."""

import json
import math
import random
import time

import pytest

from tests.delivery.rig import DEEP_QUEUE, NO_TIMERS, SOAK, FastClient, without_repeats
from tests.servers import Daemon, Mosquitto, wait_until

KILLS = 34 if SOAK else 4  # for each pipeline; every other one is followed by another, in replay
PER_KILL = 18_000  # messages; four rounds are enough to wrap the packet ids
NOISY_TOPICS = 199


def traffic():
    """Every other message is the same one, so that only its packet id tells it from a repeat."""
    noise = random.Random(1)
    for i in range(KILLS * PER_KILL // 2):
        step, topic = divmod(i, NOISY_TOPICS)
        value = 20 + 3 * math.sin(step / 9) + noise.gauss(0, 0.2) + 30 * (noise.random() < 0.02)
        yield f"in/{topic}", json.dumps({"ts": 1.7e9 + step, "value": value})
        yield "in/constant", "21.5"


def spin_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.0002)
    return met


def kill_in_a_snapshot(daemon):
    rollback_journal = daemon.state / "snapshots.db-journal"
    spin_until(lambda: rollback_journal.exists() and rollback_journal.stat().st_size, 1)
    daemon.kill()
    return rollback_journal.exists() and rollback_journal.stat().st_size > 0


def kill_in_replay(daemon):
    daemon.wait = False
    daemon.start()
    daemon.wait = True
    assert spin_until(lambda: "reading the store" in daemon.log, 60)
    time.sleep(0.005)
    daemon.kill()
    return "series resumed" not in daemon.log


def outputs_of(folder, pipeline, crash):
    messages, dice, hits = list(traffic()), random.Random(2), {"snapshot": 0, "replay": 0}
    with (
        Mosquitto(folder / "broker", DEEP_QUEUE) as broker,
        FastClient(broker.port, "smooth/#") as sink,
        FastClient(broker.port) as source,
        Daemon(folder, broker.url, "--topic", "in/#", "--pipeline", pipeline, config=NO_TIMERS) as daemon,
    ):
        for turn in range(KILLS):
            seen = len(sink.distinct)
            source.publish(messages[turn * PER_KILL : (turn + 1) * PER_KILL])
            if not crash:
                continue
            goal = seen + dice.randrange(PER_KILL // 4, PER_KILL // 2)
            assert spin_until(lambda goal=goal: len(sink.distinct) >= goal, 60), daemon.log
            if turn % 2:
                hits["snapshot"] += kill_in_a_snapshot(daemon)
            else:
                daemon.kill()
                hits["replay"] += kill_in_replay(daemon)
            daemon.env = {"PLANISH_STATE__REPLAY_TIME": "1h" if turn % 2 else "1ms"}
            daemon.start()
        source.publish([("in/last", str(value)) for value in range(50)])
        wait_until(lambda: sink.messages[-1].topic == "smooth/in/last", 300, lambda: daemon.log)
    assert not crash or all(hits.values()), hits
    outputs = without_repeats(message for message in sink.messages if message.topic != "smooth/in/last")
    outputs["smooth/in/constant"] = [output | {"ts": "arrival"} for output in outputs["smooth/in/constant"]]
    return outputs


@pytest.mark.parametrize("pipeline", ["auto", "3RH,spline"])
def test_outputs_equal_those_of_an_unbroken_run(tmp_path, pipeline):
    unbroken = outputs_of(tmp_path / "unbroken", pipeline, crash=False)
    crashed = outputs_of(tmp_path / "crashed", pipeline, crash=True)
    assert sum(map(len, unbroken.values())) > 0.95 * KILLS * PER_KILL > 65535
    assert {topic: len(found) for topic, found in crashed.items()} == {
        topic: len(unbroken[topic]) for topic in unbroken
    }
    assert [topic for topic in unbroken if crashed[topic] != unbroken[topic]] == []
