"""Drives a recorder with no broker."""

import asyncio

from planish.engine import Engine, EngineSettings
from planish.messages import Batch
from planish.notices import Notices
from planish.state.recorder import Recorder
from planish.status import Status

SETTINGS = EngineSettings(pipeline="3RH", silence={"settle": "5s", "expire": "20s"})


async def recovered(store, replay_time=3600, notices=None, settings=SETTINGS):
    notices = notices or Notices()
    recorder = Recorder(Engine(settings, notices, "status"), store, replay_time, notices, Status())
    await recorder.recover()
    return recorder


def deliver(outbox):
    sent = [message for _, group in outbox.take(60_000) for message in zip(group.topics, group.payloads, strict=True)]
    outbox.in_flight.clear()
    return sent


def one(topic, value, now=1.7e9, packet_id=1):
    return Batch([topic], [str(value).encode()], [now], [1], [False]), [packet_id]


async def record(recorder, calls):
    for call in calls:
        assert await recorder.make_room()
        recorder.record(*call)
        await asyncio.sleep(0.001)
