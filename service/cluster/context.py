"""What a worker's jobs share."""

import asyncio
from dataclasses import dataclass, field

from nats.js.kv import KeyValue

from ..notices import Notices
from ..settings import Settings
from ..status import Status
from .feed import Feed
from .layout import Layout
from .link import Link
from .shared_settings import Compiler


@dataclass
class Context:
    settings: Settings  # a reload replaces them. Those of the engine count only while this worker receives
    link: Link
    layout: Layout
    records: KeyValue
    feed: Feed
    notices: Notices
    status: Status
    compiler: Compiler = field(default_factory=Compiler)
    # Allows one engine call in each pass of the event loop, so that the lease is renewed in time.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Allows one snapshot to be sent or fetched at a time, as more would crowd out the samples.
    transfer: asyncio.Lock = field(default_factory=asyncio.Lock)
