"""The streams and buckets that a cluster needs."""

import asyncio
import logging
from contextlib import suppress

from nats.js import JetStreamContext
from nats.js.api import RetentionPolicy, StreamConfig, StreamState
from nats.js.errors import NotFoundError

from ..notices import Fatal
from ..settings import ClusterSettings, Settings
from ..transport.faults import BrokerError
from .link import FAULTS, connect, explained
from .subjects import INPUT, MESSAGES, PARTITIONS, SNAPSHOT, SNAPSHOTS, STORED, WORKERS

log = logging.getLogger("planish")

_ATTEMPTS = 20  # new servers take some seconds to find each other


async def create(settings: Settings) -> None:
    """Doing it again keeps the data, and applies the stream's limits and the length of a lease."""
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            async with connect(settings.broker, settings.broker.address) as link:
                return await _create(link.js, settings.cluster)
        except FAULTS as error:
            fault = explained(error)
            why = f"cannot create the streams at {settings.broker.address}: {fault}"
            if attempt == _ATTEMPTS or fault.lasting:
                raise Fatal(why) from None
            log.info("%s; trying again", why)
            await asyncio.sleep(1)


async def inspect(js: JetStreamContext, cluster: ClusterSettings) -> StreamState:
    """The state of the stream of messages, if it suits these settings."""
    why = "the cluster's streams do not exist yet: run `planish cluster` with the same settings"
    with suppress(NotFoundError):
        if (info := await js.stream_info(MESSAGES)).config.description == _description(cluster):
            return info.state
        if info.config.retention == RetentionPolicy.LIMITS:
            why = f"cluster.partitions is {cluster.partitions}, but the stream is for {info.config.description}"
    raise BrokerError(why, lasting=True)


def _description(cluster: ClusterSettings) -> str:
    return f"planish with {cluster.partitions} partitions"


async def _create(js: JetStreamContext, cluster: ClusterSettings) -> None:
    # The partitions share the server's own QoS 1 stream. While any other stream elected a leader,
    # the server would acknowledge messages that never reached it.
    messages = StreamConfig(
        name=MESSAGES,
        description=_description(cluster),
        subjects=[f"{STORED}.>", f"{INPUT}.>"],
        max_age=cluster.stream_age,
        max_bytes=cluster.stream_bytes,
        num_replicas=cluster.replicas,
    )
    if await _is_ours(js):
        await inspect(js, cluster)
        await js.update_stream(messages)
    else:
        for name in (MESSAGES, f"KV_{PARTITIONS}", SNAPSHOTS):  # positions in an earlier stream mean nothing in this
            with suppress(NotFoundError):
                await js.delete_stream(name)
        await js.add_stream(messages)
    await js.add_stream(name=SNAPSHOTS, subjects=[f"{SNAPSHOT}.*"], num_replicas=cluster.replicas)
    await js.create_key_value(bucket=PARTITIONS, replicas=cluster.replicas)
    with suppress(NotFoundError):
        if (await (await js.key_value(WORKERS)).status()).ttl != cluster.lease:
            await js.delete_key_value(WORKERS)  # running workers take new leases
    await js.create_key_value(bucket=WORKERS, replicas=cluster.replicas, ttl=cluster.lease)


async def _is_ours(js: JetStreamContext) -> bool:
    """The server makes the stream when the first MQTT client connects, with a retention that cannot be changed."""
    with suppress(NotFoundError):
        if (info := await js.stream_info(MESSAGES)).config.retention == RetentionPolicy.LIMITS:
            return True
        if info.state.consumer_count:
            why = "but it serves QoS 1 subscriptions: end those sessions first"
            raise Fatal(f"the server's stream {MESSAGES} must be replaced, {why}")
    return False
