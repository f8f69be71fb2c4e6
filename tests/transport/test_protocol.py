"""The MQTT 5 protocol, fed bytes directly."""

import asyncio

import mqtt5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planish.messages import Publications
from planish.transport.batching import BatchingConnection
from planish.transport.connection import Client
from planish.transport.faults import BrokerError
from planish.transport.framing import NO_TOPIC, Framer
from planish.transport.settings import BrokerSettings

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # the codec's panics

topics = st.text(st.characters(codec="utf-8", exclude_characters="\0+#"), min_size=1, max_size=20)
publishes = st.builds(
    lambda topic, payload, packet_id, properties: mqtt5.PublishPacket(
        topic, payload, qos=mqtt5.QoS(int(packet_id > 0)), packet_id=packet_id or None, user_properties=properties
    ),
    topics,
    st.binary(max_size=300),
    st.integers(0, 65535),
    st.lists(st.tuples(topics, topics), max_size=2),
)
packets = publishes | st.builds(mqtt5.PubAckPacket, st.integers(1, 65535)) | st.just(mqtt5.PingRespPacket())
cuts = st.lists(st.floats(0, 1), max_size=12)


def chunks(data, fractions):
    places = sorted(int(fraction * len(data)) for fraction in fractions)
    return [data[start:stop] for start, stop in zip([0, *places], [*places, len(data)], strict=True) if start < stop]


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
        return Framer(lambda _: 1 << 20, print, print).feed(written)[0]


def connected(**terms):
    client, wire = Client(), Wire()
    connection = BatchingConnection(BrokerSettings(), client)
    connection.connection_made(wire)
    connection.data_received(mqtt5.ConnAckPacket(**terms).write())
    return connection, wire, client.notices


@given(st.lists(packets, max_size=10), cuts)
def test_packets_do_not_depend_on_where_the_stream_is_cut(sent, fractions):
    framer, stream = Framer(lambda _: 1000, print, print), b"".join(packet.write() for packet in sent)
    received = [packet for chunk in chunks(stream, fractions) for packet in framer.feed(chunk)[0]]
    assert [packet.write() for packet in received] == [packet.write() for packet in sent]


@given(cuts)
def test_an_oversized_message_is_skipped_but_can_be_acknowledged(fractions):
    reported = []
    framer, after = Framer(lambda _: 10, reported.append, print), mqtt5.PublishPacket("after", b"1")
    stream = mqtt5.PublishPacket("big", bytes(900_000), qos=mqtt5.QoS(1), packet_id=7).write() + after.write()
    received = [packet for chunk in chunks(stream, [0.9, *fractions]) for packet in framer.feed(chunk)[0]]
    assert [(packet.topic, packet.packet_id) for packet in received] == [(NO_TOPIC, 7), ("after", None)]
    assert reported == ["big"]


@given(st.lists(packets, min_size=1, max_size=4), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=4))), cuts)
def test_damaged_bytes_at_worst_end_the_connection(sent, damage, fractions):
    stream = bytearray(b"".join(packet.write() for packet in sent))
    for fraction, junk in damage:
        at = int(fraction * len(stream))
        stream[at : at + 1] = junk

    async def feed():
        connection, wire, _ = connected()
        connection.data_received(mqtt5.PublishPacket("before", b"1").write())
        for chunk in chunks(bytes(stream), fractions):
            connection.data_received(chunk)
        taken = connection.inbox.take()[0]
        connection.send([packet.packet_id for packet in taken if packet.packet_id])
        assert (taken[0].topic, taken[0].payload) == ("before", b"1")
        assert wire.closed == isinstance(connection.fault, BrokerError)

    asyncio.run(feed())


@pytest.mark.parametrize("body", [b"\x00\x01\xff\x00\x07\x00", b"\x00\x01a\x00\x07\x02\x7f\x00"])
async def test_a_bad_topic_or_property_costs_only_its_message(body):
    connection, _, notices = connected()
    connection.data_received(bytes([0x32, len(body)]) + body + mqtt5.PublishPacket("after", b"1").write())
    received = [(packet.topic, packet.packet_id) for packet in connection.inbox.take()[0]]
    assert received == [(NO_TOPIC, 7), ("after", None)]
    assert notices.refused == {"garbled": 1}


def test_a_refusal_in_the_older_protocol_names_the_setting():
    with pytest.raises(BrokerError, match=r'broker\.protocol = "3\.1\.1"'):
        Framer(lambda _: 10, print, print).feed(b"\x20\x02\x00\x01")


async def test_the_window_slides_within_the_brokers_receive_maximum():
    connection, wire, _ = connected(receive_max=3)
    connection.outbox.add([Publications(["t"] * 5, [b"%d" % i for i in range(5)], qos=1)])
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
