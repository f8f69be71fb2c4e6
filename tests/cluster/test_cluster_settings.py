"""A message is read under the settings with which the receiver admitted it, whichever worker has its partition."""

import json
import shutil
from types import SimpleNamespace

import msgspec
import pytest

from planish.engine import Engine
from planish.messages import Timer
from planish.notices import Fatal, Notices
from planish.settings import validated
from planish.status import Status
from tests.cluster.rig import Cluster
from tests.cluster.test_cluster_routing import batch_of, by_topic
from tests.engine.rig import START
from tests.servers import wait_until

from planish.cluster.appender import Appender  # isort: skip
from planish.cluster.entries import cut_up, joined  # isort: skip
from planish.cluster.feed import Stored  # isort: skip
from planish.cluster.follower import Follower  # isort: skip
from planish.cluster.layout import Layout  # isort: skip
from planish.cluster.shared_settings import Compiler, pack, unpack  # isort: skip

SMALL = 'cluster.partitions = 4\ncluster.lease = "3s"\n'
MIRROR = {"output": {"format": "mirror"}}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, MIRROR),
        (MIRROR, {}),
        ({"topics": ["other/#"]}, {"topics": ["fleet/#"]}),
        ({"rules": [{"exclude": "speed"}]}, {"rules": [{"include": "lat"}]}),
        ({"pipeline": "3RH,spline", "output": {"every": "10s"}}, {"home_assistant": {"discovery": True}}),
    ],
)
async def test_partitions_change_their_settings_between_the_same_two_messages_as_one_engine(old, new):
    old, new = (validated({"broker": {"client_id": "test"}, "cluster": {"partitions": 3}} | one) for one in (old, new))
    layout, engine, alone = Layout.of(old), Engine(old, Notices(), "planish/test/status"), []
    appender = Appender(SimpleNamespace(settings=old.cluster), layout, old, Notices(), Status(), None)
    for step in range(12):
        if step == 6:
            await appender.reconfigure(new)
            alone += engine.let_out(new)
            engine.reconfigure(new)
        sent = {"gps": {"lat": 52.5, "speed": 40.5 + step}, "set": {"limit": 80}, "note": "check due"}
        messages = [(f"fleet/van{van}/{name}", sent[name], False) for van in range(6) for name in sent]
        for events in [batch_of(messages, START + step) for _ in "ab"], 2 * [Timer("tick", START + step)]:
            if isinstance(events[0], Timer) and step not in (5, 11):
                continue  # the appender would merge them
            alone += engine.handle(events[0])
            appender.record(events[1])
    entries = [Stored(1, joined(cut_up(appender._entry(), 300))[0], 0)]
    followers = [Follower(number, layout, Notices()) for number in range(3)]
    together = [out for one in followers for call in one.calls(entries) for out in one.handle(call, True)]
    assert by_topic(together) == by_topic(alone) != {}


def test_profiles_travel_with_the_settings(tmp_path):
    (folder := tmp_path / "profiles").mkdir()
    (folder / "acme.toml").write_text('topics = ["acme/#"]\nfield_roles.secret = ["level"]')
    packed = pack(validated({"profiles": [folder]}))
    shutil.rmtree(folder)
    explained = Engine(unpack(packed), Notices(), "").reader.explain("acme/a", b'{"level": 1.5, "temp": 2.5}', START)
    assert ([reading.source.field for reading in explained.readings], pack(unpack(packed))) == (["temp"], packed)


async def test_settings_of_a_newer_release_are_not_guessed_at():
    packed = msgspec.msgpack.encode((msgspec.msgpack.encode({"novelty": 1}), []))
    with pytest.raises(Fatal, match=r"upgrade this worker.*novelty"):
        await Compiler().prepare(packed)


def test_the_receivers_settings_hold_for_a_worker_with_others_until_that_takes_over(tmp_path):
    def heard(kind):
        return [message.payload for message in client.messages if message.topic.endswith(kind)]

    def send():
        for van in range(16):
            client.publish(f"fleet/van{van}/gps", {"lat": 52.5, "speed": 41.5})

    with Cluster(tmp_path, SMALL + 'topics = ["fleet/#"]\n') as cluster:
        receiver, client = cluster.worker(), cluster.client("smooth/#")
        cluster.config += 'output.format = "mirror"\n'
        cluster.wait_until_shared_by(receiver, other := cluster.worker())
        send()
        wait_until(lambda: len(heard("speed")) == 16, explain=cluster.logs)

        for number in range(16):
            client.publish(f"new/{number}/temp", "21.5", retain=True)
        receiver.config.write_text(receiver.config.read_text().replace('"fleet/#"', '"fleet/#", "new/#"'))
        wait_until(lambda: len(heard("temp")) == 16, explain=cluster.logs)
        wait_until(lambda: "new/#" in other.api("status")["subscriptions"])
        other.wait_for_log("settings_differ")
        assert ("settings_differ" in receiver.log, heard("gps")) == (False, [])

        assert receiver.stop() == 0
        other.wait_for_log("the cluster's settings change to those of this worker")
        send()
        wait_until(lambda: len(heard("gps")) == 16, explain=cluster.logs)
        assert list(map(json.loads, heard("gps"))) == 16 * [{"lat": 52.5, "speed": 41.5}]
