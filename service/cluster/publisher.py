"""Outputs, sent as the server itself would pass on those of an MQTT client."""

from collections.abc import Iterable
from functools import lru_cache

from ..messages import Publications
from ..notices import Notices
from ..transport.faults import BrokerError
from .link import BulkInbox, Link
from .subjects import STORED, to_subject

_QOS_1 = b"NATS/1.0\r\nNmqtt-Pub:1\r\n\r\n"  # QoS 1 subscribers pass over such a message, and get the stored one
_LONGEST_SUBJECT = 3900  # the server hangs up on a line of over 4,096 bytes


@lru_cache(1 << 18)
def _subject(topic: str) -> bytes:
    return to_subject(topic).encode()


class Publisher:
    def __init__(self, link: Link, receipts: BulkInbox, notices: Notices) -> None:
        self._link, self._receipts, self._notices = link, receipts, notices

    async def publish(self, groups: Iterable[Publications]) -> None:
        """Return once the stream holds those of QoS 1."""
        commands, owed = [], 0
        for group in groups:
            messages = self._carried(group)
            if group.qos:
                commands += self._at_least_once(messages)
                owed += len(messages)
            else:
                commands += [b"PUB %b %d\r\n%b\r\n" % (subject, len(payload), payload) for subject, payload in messages]
        if commands:
            await self._link.write(b"".join(commands))
        while owed:
            for _, _, status, answer in await self._receipts.take():
                if status or b'"error"' in answer:
                    raise BrokerError(f"the stream did not take an output: {(answer or status).decode().strip()}")
                owed -= 1

    def _at_least_once(self, messages: list[tuple[bytes, bytes]]) -> list[bytes]:
        stored, inbox, commands = STORED.encode(), self._receipts.subject.encode(), []
        for subject, payload in messages:
            rest = b"%d %d\r\n%b%b\r\n" % (len(_QOS_1), len(_QOS_1) + len(payload), _QOS_1, payload)
            commands.append(b"HPUB %b %bHPUB %b.%b %b %b" % (subject, rest, stored, subject, inbox, rest))
        return commands

    def _carried(self, group: Publications) -> list[tuple[bytes, bytes]]:
        """Leave out what would break the connection at each replay."""
        messages, largest = [], self._link.max_payload - len(_QOS_1)
        for topic, payload in zip(group.topics, group.payloads, strict=True):
            if len(subject := _subject(topic)) <= _LONGEST_SUBJECT and len(payload) <= largest:
                messages.append((subject, payload))
            else:
                self._notices.refuse("publish_denied", topic, "the topic or the payload is too long for NATS")
        return messages
