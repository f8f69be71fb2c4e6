"""What a cluster keeps in JetStream."""

from contextlib import suppress
from functools import partial

import msgspec
from nats.js.api import DiscardPolicy, RePublish, StreamConfig
from nats.js.errors import KeyWrongLastSequenceError, NotFoundError
from nats.js.kv import KeyValue

from ..notices import Fatal
from ..settings import Settings
from .layout import Layout
from .link import Link

JOURNAL, SNAPSHOTS, LEASES, RECORDS = "journal", "states", "leases", "records"
NEWS = "news"  # the subject on which the server repeats what the journal has stored

_LAYOUT = "layout"  # a key among the records. It is written last, so a cluster that has it is complete


async def create(link: Link) -> None:
    """Doing it again keeps the data, and applies the settings."""
    cluster = link.settings
    journal = StreamConfig(
        name=link.stream(JOURNAL),
        subjects=[link.subject(JOURNAL)],
        max_bytes=cluster.stream_bytes,
        discard=DiscardPolicy.NEW,  # when it is full, input waits at the broker
        republish=RePublish(link.subject(JOURNAL), link.subject(NEWS)),
        allow_direct=True,
    )
    snapshots = StreamConfig(name=link.stream(SNAPSHOTS), subjects=[link.subject(SNAPSHOTS, "*")], allow_direct=True)
    leases = StreamConfig(
        name=link.stream(LEASES), subjects=[link.subject(LEASES, "*")], max_msgs_per_subject=1, max_age=cluster.lease
    )
    for config in (journal, snapshots, leases):
        config.num_replicas, config.duplicate_window = cluster.replicas, 1
        try:
            await link.insist(partial(link.js.stream_info, str(config.name)))
        except NotFoundError:
            await link.insist(partial(link.js.add_stream, config))
        else:
            await link.insist(partial(link.js.update_stream, config))
    try:
        bucket = await link.insist((await records(link)).status)
    except NotFoundError:
        await link.insist(partial(link.js.create_key_value, bucket=link.stream(RECORDS), replicas=cluster.replicas))
    else:  # a bucket is changed through the stream that holds it
        await link.insist(partial(link.js.update_stream, bucket.stream_info.config, num_replicas=cluster.replicas))


async def delete(link: Link) -> None:
    with suppress(NotFoundError):
        await link.insist(partial(link.js.delete_key_value, link.stream(RECORDS)))
    for purpose in (JOURNAL, SNAPSHOTS, LEASES):
        with suppress(NotFoundError):
            await link.insist(partial(link.js.delete_stream, link.stream(purpose)))


async def records(link: Link) -> KeyValue:
    return await link.insist(partial(link.js.key_value, link.stream(RECORDS)))


async def find_layout(link: Link, settings: Settings) -> Layout | None:
    """None if there is no such cluster. Raises Fatal if the settings contradict it."""
    try:
        entry = await link.insist(partial((await records(link)).get, _LAYOUT))
    except NotFoundError:
        return None
    layout = msgspec.json.decode(entry.value or b"", type=Layout)
    if conflict := layout.conflict(settings):
        raise Fatal(f"{conflict}: set it back, or start afresh under another cluster.name")
    return layout


async def read_layout(link: Link, settings: Settings) -> Layout:
    if layout := await find_layout(link, settings):
        return layout
    cluster = link.settings
    raise Fatal(f"there is no cluster {cluster.name!r} at {cluster.address}: run `planish cluster` with these settings")


async def settle_layout(link: Link, layout: Layout, settings: Settings) -> Layout:
    """Returns the one that holds: another may have been written first."""
    try:
        await link.insist(partial((await records(link)).update, _LAYOUT, msgspec.json.encode(layout), 0))
    except KeyWrongLastSequenceError:
        return await read_layout(link, settings)
    return layout
