import time

import pytest

from tests.servers import HOST, Client, Mosquitto, free_port


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "broker", "max_queued_messages 0") as running:
        yield running


def test_every_reading_arrives_with_its_time_oldest_first(run, broker, small_chunks):
    stamps = range(1_700_000_000, 1_700_001_200)
    rows = [f"{name},{t % 7}.5,{t}" for name in ("a/#", "b") for t in reversed(stamps)]
    with Client(broker.port, "replay/#") as client:
        content = "\n".join(["entity_id,state,last_changed", *rows, "b,1,never"])
        done = run(content, "--broker", broker.url, "--speed", "inf", command="replay")
        for topic in ("replay/input/a%2F%23", "replay/input/b"):
            assert client.outputs(topic, len(stamps)) == [{"ts": t, "state": t % 7 + 0.5} for t in stamps]
        assert len({message.topic for message in client.messages[:2]}) == 2
    assert "published 2,400 messages under replay/input; 1 row(s)" in done.said


def test_relative_times_start_now_and_are_not_outrun(run, broker):
    with Client(broker.port, "lab") as client:
        began = time.time()
        options = "--broker", broker.url, "--topic", "lab", "--speed", 10, "--longest-wait", 0.5
        run("t,v\n5,1.5\n8,\n86405,2.5\n", *options, command="replay")
        assert time.time() - began >= 0.8
        sent = client.outputs("lab", 3)
    assert sent[0]["ts"] >= began
    assert [(round(one["ts"] - sent[0]["ts"]), one["v"]) for one in sent] == [(0, 1.5), (3, None), (86400, 2.5)]


def test_a_denied_publish_is_a_failure(run, tmp_path):
    (rules := tmp_path / "acl").write_text("topic read #\n")
    with Mosquitto(tmp_path / "broker", f"acl_file {rules}") as broker:
        done = run("t,v\n1,1.5\n", "--broker", broker.url, command="replay")
    assert done.code == 1
    assert "was refused" in done.said


def test_an_absent_broker_is_named(run):
    url = f"mqtt://{HOST}:{free_port()}"
    assert f"{url}, after 0 messages: connection refused" in run("t,v\n1,1.5\n", "--broker", url, command="replay").said
