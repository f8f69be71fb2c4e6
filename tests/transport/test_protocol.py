"""The protocol, fed bytes directly. Another codec writes and reads the packets of MQTT 5."""

import asyncio

import mqtt5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planish.messages import Publications
from planish.transport.connection import Client, Connection
from planish.transport.faults import BrokerError
from planish.transport.framing import Framer, Run, publish_packets
from planish.transport.inbox import NO_TOPIC, Received
from planish.transport.settings import BrokerSettings
from planish.transport.suspects import Suspects
from tests.delivery.rig import read_packets

topics = st.text(st.characters(codec="utf-8", exclude_characters="\0+#"), min_size=1, max_size=40)
payloads = st.binary(max_size=300) | st.sampled_from([120, 255, 16_380, 70_000]).map(bytes)
publishes = st.builds(
    lambda topic, payload, packet_id, **rest: mqtt5.PublishPacket(
        topic, payload, qos=mqtt5.QoS(int(packet_id > 0)), packet_id=packet_id or None, **rest
    ),
    topics,
    payloads,
    st.integers(0, 65535),
    retain=st.booleans(),
    user_properties=st.lists(st.tuples(topics, topics), max_size=2),
    content_type=st.none() | topics,
    correlation_data=st.none() | st.binary(max_size=5),
    message_expiry_interval=st.none() | st.integers(0, 99),
    subscription_ids=st.lists(st.integers(1, 99_999), max_size=1),
)
packets = publishes | st.builds(mqtt5.PubAckPacket, st.integers(1, 65535)) | st.just(mqtt5.PingRespPacket())
cuts = st.lists(st.floats(0, 1), max_size=12)


def chunks(data, fractions=()):
    places = sorted(int(fraction * len(data)) for fraction in fractions)
    return [data[start:stop] for start, stop in zip([0, *places], [*places, len(data)], strict=True) if start < stop]


def framed(parts, is_mqtt5=True, largest=1 << 20, oversized=print):
    framer, messages, accepted = Framer(is_mqtt5, lambda _: largest, oversized, print), Received(), []
    for found in (found for part in parts for found in framer.feed(part, 0.0)):
        if isinstance(found, Run):
            messages.extend(found.messages)
            accepted += found.accepted
    return messages, accepted


class Wire:
    """Stands in for the socket."""

    def __init__(self):
        self.written, self.closed = b"", False

    def write(self, data):
        self.written += data

    def is_closing(self):
        return self.closed

    def abort(self):
        self.closed = True

    def pause_reading(self):
        pass

    def take(self):
        written, self.written = self.written, b""
        return list(read_packets(written))


def connected(version="5", **terms):
    client, wire = Client(keeps_session=True), Wire()
    connection = Connection(BrokerSettings(), client, version)
    connection.connection_made(wire)
    connection.data_received(mqtt5.ConnAckPacket(**terms).write() if version == "5" else b"\x20\x02\x00\x00")
    return connection, wire, client.notices


def old_publish(topic, payload, packet_id, flags=0x32):
    body = len(topic).to_bytes(2) + topic + packet_id.to_bytes(2) + payload
    return bytes([flags, len(body)]) + body


@given(st.lists(packets, max_size=10), cuts)
def test_messages_are_read_wherever_the_stream_is_cut_and_written_back_with_what_describes_them(sent, fractions):
    messages, accepted = framed(chunks(b"".join(packet.write() for packet in sent), fractions))
    published = [packet for packet in sent if isinstance(packet, mqtt5.PublishPacket)]
    assert accepted == [packet.packet_id for packet in sent if isinstance(packet, mqtt5.PubAckPacket)]
    assert list(zip(messages.packet_ids, messages.qos, messages.retained, strict=True)) == [
        (packet.packet_id or 0, int(packet.qos), packet.retain) for packet in published
    ]
    assert set(messages.properties) == {i for i, one in enumerate(published) if one.content_type or one.user_properties}

    properties = [messages.properties.get(position, b"") for position in range(len(messages))]
    written, left_out = publish_packets(
        Publications(messages.topics, messages.payloads, 1, True, properties), 65534, True
    )
    expected = [
        mqtt5.PublishPacket(
            one.topic,
            one.payload,
            qos=mqtt5.QoS(1),
            retain=True,
            packet_id=(65533 + position) % 65535 + 1,
            content_type=one.content_type,
            user_properties=one.user_properties,
        )
        for position, one in enumerate(published)
    ]
    assert (bytes(written), left_out) == (b"".join(packet.write() for packet in expected), [])


def test_the_older_protocol_has_no_properties():
    written, _ = publish_packets(Publications(["a/b"], [b"21.5"], 1, False, [b"\x01\x01"]), 7, False)
    assert bytes(written) == old_publish(b"a/b", b"21.5", 7)
    messages, _ = framed([old_publish(b"a/b", b"\x0021.5", 7, 0x3A)], is_mqtt5=False)
    assert messages == Received(["a/b"], [b"\x0021.5"], [0.0], [1], [False], {}, [7], [True])


def test_thousands_of_messages_in_one_read_or_write():
    group = Publications([f"t/{i}" for i in range(70_000)], [b"%d" % i for i in range(70_000)])
    messages, _ = framed([bytes(publish_packets(group, 0, True)[0])])
    assert (messages.topics, messages.payloads) == (group.topics, group.payloads)


@given(cuts)
def test_an_oversized_message_is_skipped_but_can_be_acknowledged(fractions):
    reported, after = [], mqtt5.PublishPacket("after", b"1")
    stream = mqtt5.PublishPacket("big", bytes(900_000), qos=mqtt5.QoS(1), packet_id=7).write() + after.write()
    messages, _ = framed(chunks(stream, [0.9, *fractions]), largest=10, oversized=reported.append)
    assert (messages.topics, messages.packet_ids, reported) == ([NO_TOPIC, "after"], [7, 0], ["big"])


@given(st.lists(packets, min_size=1, max_size=4), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=4))), cuts)
def test_damaged_bytes_at_worst_end_the_connection(sent, damage, fractions):
    stream = bytearray(b"".join(packet.write() for packet in sent))
    for fraction, junk in damage:
        at = int(fraction * min(len(stream), 200))
        stream[at : at + 1] = junk

    async def feed():
        connection, wire, _ = connected()
        connection.data_received(mqtt5.PublishPacket("before", b"1").write())
        for chunk in chunks(bytes(stream), fractions):
            connection.data_received(chunk)
        taken = connection.inbox.take()
        connection.send(list(filter(None, taken.packet_ids)))
        assert (taken.topics[0], taken.payloads[0]) == ("before", b"1")
        assert all(payload in b"1" + stream for payload in taken.payloads)
        assert wire.closed == isinstance(connection.fault, BrokerError)

    asyncio.run(feed())


@pytest.mark.parametrize(
    "body", [b"\x00\x01\xff\x00\x07\x00", b"\x00\x01a\x00\x07\x02\x7f\x00", b"\x00\x01a\x00\x07\x09"]
)
async def test_a_bad_topic_or_property_costs_only_its_message(body):
    connection, _, notices = connected()
    good = mqtt5.PublishPacket("good", b"1").write()
    connection.data_received(good + bytes([0x32, len(body)]) + body + good)
    messages = connection.inbox.take()
    assert (messages.topics, messages.packet_ids) == (["good", NO_TOPIC, "good"], [0, 7, 0])
    assert notices.refused == {"garbled": 1}


async def test_the_window_slides_within_the_brokers_receive_maximum():
    connection, wire, _ = connected(receive_max=3)
    connection.outbox.add([Publications(["t"] * 500, [b"%d" % i for i in range(500)], qos=1)])
    connection.send()
    first = wire.take()
    assert [packet.payload for packet in first] == [b"0", b"1", b"2"]
    assert connection.congested
    connection.data_received(mqtt5.PubAckPacket(first[0].packet_id).write())
    assert [packet.payload for packet in wire.take()] == [b"3"]


async def test_outputs_keep_to_the_brokers_terms():
    connection, wire, notices = connected(max_qos=mqtt5.QoS(0), retain_available=False, max_packet_size=50)
    await connection.publish(Publications(["large", "small", "wild/#"], [bytes(50), b"1", b"2"], qos=1, retain=True))
    assert [(packet.topic, packet.packet_id, packet.retain) for packet in wire.take()] == [("small", None, False)]
    assert notices.refused == {"publish_denied": 2}


async def test_a_takeover_is_counted():
    connection, _, notices = connected()
    reason = mqtt5.DisconnectReasonCode.SESSION_TAKEN_OVER
    connection.data_received(mqtt5.DisconnectPacket(reason_code=reason).write())
    with pytest.raises(BrokerError, match="another client took the id"):
        await connection.wait()
    assert notices.refused == {"takeover": 1}


async def test_a_message_that_is_sent_again_on_the_same_connection_is_taken_once():
    connection, _, _ = connected("3.1.1")
    first, again = old_publish(b"a", b"1", 7), old_publish(b"a", b"1", 7, 0x3A)
    connection.data_received(first + again)
    connection.send(connection.inbox.take().packet_ids)
    connection.data_received(again + b"\xd0\x00")  # it crossed our acknowledgement, which the ping's answer confirms
    assert not connection.inbox
    connection.data_received(again)
    assert connection.inbox.take().packet_ids == [7]


def test_one_hang_up_bars_no_topic_even_if_another_was_guilty():
    suspects = Suspects()
    assert [suspects.strike("guilty", "why") for _ in range(2)] == [False, True]
    assert not suspects.strike("innocent", "why")
