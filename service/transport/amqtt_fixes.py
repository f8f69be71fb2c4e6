"""amqtt's broker, fixed so that it keeps what a client publishes just before it leaves, as `mosquitto_pub` does."""

import asyncio
from typing import Any

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker
from amqtt.session import Session


class _Reader(StreamReaderAdapter):  # type: ignore[misc]
    async def read(self, n: int = -1) -> Any:
        await asyncio.sleep(0)  # each packet gets a task, and the stream's end cancels those that have not yet run
        return await super().read(n)


class FixedBroker(Broker):  # type: ignore[misc]
    def __init__(self) -> None:
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        super().__init__({"listeners": {"default": {"type": "external"}}, "plugins": plugins})

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await self.external_connected(_Reader(reader), StreamWriterAdapter(writer), "default")

    async def _client_message_loop(self, session: Session, handler: Any) -> None:
        """amqtt ends this as soon as the client has left, even if its messages are still queued."""
        leaving = handler.wait_disconnect

        async def leaving_with_nothing_queued() -> Any:
            goodbye = await leaving()
            while not session.delivered_message_queue.empty():
                await asyncio.sleep(0)
            return goodbye

        handler.wait_disconnect = leaving_with_nothing_queued
        await super()._client_message_loop(session, handler)

    async def _publish_retained_messages_for_subscription(self, wanted: tuple[str, int], session: Session) -> None:
        """amqtt calls this with everyone's filters when a client connects. Left unread, they reset its connection."""
        if any(subscriber is session for subscriber, _ in self._subscriptions.get(wanted[0], ())):
            await super()._publish_retained_messages_for_subscription(wanted, session)
