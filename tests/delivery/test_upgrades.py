"""What earlier releases stored opens whole."""

import json
import os
import shutil
import sys
import warnings

import pytest

import planish
from planish.engine import EngineSettings
from planish.state import format1
from planish.state.store import Store
from tests.delivery.recording import deliver, recovered
from tests.delivery.rig import SOAK, get
from tests.delivery.stores import ARCHIVES, CONFIG, ENDINGS, PASSWORD, PIPELINES, STEPS, reading, send, unpack
from tests.servers import Client, Daemon, wait_until

FORMAT_1 = ARCHIVES[0]


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_a_daemon_carries_on_from_an_earlier_store(tmp_path, broker, archive, ending):
    made = unpack(archive, ending, tmp_path)
    assert (PASSWORD.encode() in stored_bytes(tmp_path / "state")) == (archive == FORMAT_1)
    with (
        Client(broker.port, "smooth/#", "planish/availability/#") as client,
        Daemon(tmp_path, broker.url, config=CONFIG) as daemon,
    ):
        assert PASSWORD.encode() not in stored_bytes(daemon.state)
        assert not list(daemon.state.glob("journal.db*"))
        listed = {series["name"]: series for series in json.loads(get(daemon, "/api/series")[1])["series"]}
        assert {name for name in listed if listed[name]["state"] != "online"} == {"smooth/in/gone/level"}
        assert listed.keys() == made.keys()
        points = json.loads(get(daemon, "/api/points?series=smooth/in/auto/value")[1])
        assert [point["raw"] for point in points["points"]] == [reading("auto", step)["value"] for step in range(STEPS)]

        client.publish("in/shared", {"device_id": "second", "level": 2})  # the first sender's series is taken
        client.outputs("smooth/in/shared/second/level", 1)
        for name in ("auto", "chain"):
            client.publish(f"in/{name}", {"ts": 1.7e9 + STEPS - 0.5, "value": 90})
        send(client, range(STEPS, STEPS + 10))
        wait_until(lambda: client.outputs("smooth/in/binary/value")[-1]["seq"] == STEPS + 10)

    assert [
        found.topic for found in client.messages if "availability" in found.topic and "shared" not in found.topic
    ] == []
    for name, spec in PIPELINES.items():
        before, after = made[f"smooth/in/{name}/value"], client.outputs(f"smooth/in/{name}/value")
        repeats = [output for output in after if output["seq"] <= len(before)]
        outputs = before + after[len(repeats) :]
        assert [output["seq"] for output in outputs] == list(range(1, len(outputs) + 1))
        times = [output["ts"] - 1.7e9 for output in outputs if output["raw"] != 90]
        assert times == list(range(len(times)))
        assert repeats or name == "tukey"  # which was waiting for more samples
        # A killed daemon of format 1 left no outputs, and its `auto` is gone.
        changed = (
            {"value": None, "flag": None} if (archive, ending, "auto" in spec) == (FORMAT_1, "killed", True) else {}
        )
        assert [one | changed for one in repeats] == [one | changed for one in before[len(before) - len(repeats) :]]
        if name in ("auto", "chain"):
            assert [(one["flag"], abs(one["value"] - 20) < 1) for one in after if one["raw"] == 90] == [
                ("outlier", True)
            ]
        else:
            values = [reading(name, step)["value"] for step in range(STEPS + 10)]
            unbroken = planish.smooth([1.7e9 + step for step in range(STEPS + 10)], values, spec)
            assert [one["value"] for one in outputs[STEPS:]] == pytest.approx(unbroken[STEPS : len(outputs)], abs=1e-3)
    warmed = [line.split()[3] for line in daemon.log.splitlines() if "warmed" in line]
    assert all("auto" in label for label in warmed)
    assert len(set(warmed)) == 3 or archive != FORMAT_1


def migrate_until(folder, last_line):
    """In a child, which dies on reaching its nth new line in the state package. False if it got through."""
    seen = set()

    def trace(frame, *_):
        if os.path.dirname(frame.f_code.co_filename) == os.path.dirname(format1.__file__):  # noqa: PTH120
            seen.add((frame.f_code, frame.f_lineno))
            return os._exit(9) if len(seen) == last_line else trace

    with warnings.catch_warnings(action="ignore"):  # about threads, which the child does not use
        child = os.fork()
    if not child:
        sys.settrace(trace)
        try:
            format1.migrate(folder, EngineSettings())
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


async def test_a_migration_can_be_killed_at_any_line(tmp_path):
    async def finished(folder):
        format1.migrate(folder, EngineSettings())
        assert PASSWORD.encode() not in stored_bytes(folder)
        with Store(folder, None) as store:
            recorder = await recovered(store, settings=EngineSettings())
            groups = recorder.engine.directory.groups
            return (
                store.run,
                deliver(recorder.outbox),
                [(group.statuses.tolist(), group.history.tolist()) for group in groups],
            )

    unpack(FORMAT_1, "killed", tmp_path)
    expected, line = await finished(shutil.copytree(tmp_path / "state", tmp_path / "unbroken")), 1
    assert expected[1]
    while migrate_until(folder := shutil.copytree(tmp_path / "state", tmp_path / "killed here"), line):
        assert await finished(folder) == expected
        shutil.rmtree(folder)
        line += 1 if SOAK else 5
    assert line > 100
