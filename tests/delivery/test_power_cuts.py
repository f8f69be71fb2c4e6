"""What is on the disk, and when."""

import json
import random
import threading
import time
from pathlib import Path

import lz4.block
import mqtt5
import pytest

from planish.messages import Batch
from planish.state.headroom import LEAST_HEADROOM
from planish.state.store import Store
from tests.delivery.recording import deliver, one, record, recovered
from tests.delivery.rig import DEEP_QUEUE, NO_TIMERS, SOAK, FastClient, get, metric, read_packets, scripted_broker
from tests.servers import Client, Daemon, Mosquitto, wait_until

CUTS = 30 if SOAK else 4


class FragileDaemon(Daemon):
    def __init__(self, folder, broker_url, *arguments, config=NO_TIMERS):
        self._syncs = folder / "syncs"
        super().__init__(folder, broker_url, *arguments, config=config, env={"SYNCS": str(self._syncs)})
        self.command[1:3] = [str(Path(__file__).with_name("noting_syncs.py"))]
        self._syncs.touch()

    @property
    def syncs(self):
        return [json.loads(line) for line in self._syncs.read_text().splitlines()]

    def cut_power(self, dice):
        """What was not synced is lost, save that the disk may have been given some of it, or rubbish in its place."""
        self.kill()
        safe = {name: kept for sync in self.syncs for name, kept in sync.items()}
        (self.state / "boot").unlink()
        for path in self.state.glob("journal-*"):
            data, size = path.read_bytes(), safe.get(path.name, 0)
            lucky = data[size:][: dice.randrange(len(data) - size + 1)]
            path.write_bytes(data[:size] + dice.choice([b"", b"", lucky, bytes(len(lucky)), lucky[::-1]]))
            if path.name not in safe["names"]:
                path.unlink()


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_power_cut_loses_no_sample_and_reuses_no_number(tmp_path, protocol):
    dice, sent, over = random.Random(1), [], threading.Event()

    def publish():
        while not over.wait(0.01):
            sent.append(value := len(sent) + dice.random())
            source.publish([("in/sure", repr(value))], qos=1)
            source.publish([(f"in/loose/{len(sent) // 20}", repr(value))], qos=0)  # some are born just before a cut

    config = f'{NO_TIMERS}[broker]\nprotocol = "{protocol}"\n[state]\nreplay_time = "30ms"'
    with (
        Mosquitto(tmp_path / "broker", DEEP_QUEUE) as broker,
        FastClient(broker.port, "smooth/#") as sink,
        FastClient(broker.port) as source,
        FragileDaemon(tmp_path, broker.url, "--topic", "in/#", config=config) as daemon,
    ):
        (publisher := threading.Thread(target=publish)).start()
        try:
            for _ in range(CUTS):
                time.sleep(dice.uniform(0.2, 1.5))
                daemon.cut_power(dice)
                assert "each seq skips" in daemon.start().log
        finally:
            over.set()
            publisher.join()
        source.publish([(f"in/loose/{number}", "0") for number in range(len(sent) // 20 + 1)] + [("in/last", "0")])
        wait_until(lambda: sink.messages[-1].topic == "smooth/in/last", explain=lambda: daemon.log)
        assert json.loads(get(daemon, "/api/series?search=sure")[1])["series"][0]["samples"] == len(sent)
    outputs = [(topic, json.loads(payload)) for topic, payload in sink.distinct]
    sure = [output["raw"] for topic, output in outputs if topic == "smooth/in/sure"]
    assert set(sure) == set(sent)
    assert len(sure) > len(sent)  # so some entries were lost after their outputs had gone out
    assert len({(topic, output["seq"]) for topic, output in outputs}) == len(outputs)


async def test_outputs_past_the_headroom_wait_for_the_disk(tmp_path):
    count = LEAST_HEADROOM + 100
    with Store(tmp_path, None) as store:
        recorder = await recovered(store)
        recorder.record(Batch(["level"] * count, [b"1"] * count, [1.7e9] * count, [0] * count, [False] * count))
        assert deliver(recorder.outbox) == []
        assert await recorder.make_room()
        assert recorder.syncer.position == 1
        assert len(deliver(recorder.outbox)) > LEAST_HEADROOM
        assert recorder.progress.headroom > count


async def test_availability_is_stated_again_after_a_power_cut(tmp_path):
    with Store(tmp_path, None) as store:
        await record(recorder := await recovered(store), [one("a/level", 1)])
        deliver(recorder.outbox)
        await recorder.save()
    (tmp_path / "boot").write_text("an earlier boot")
    with Store(tmp_path, None) as store:
        assert deliver((await recovered(store)).outbox) == [("planish/availability/smooth/a/level", b"online")]


@pytest.mark.parametrize(("burst", "pause"), [(1, 0.01), (50, 0.1)])
def test_syncs_come_about_once_a_second_and_never_when_idle(tmp_path, broker, burst, pause):
    with FragileDaemon(tmp_path, broker.url, "--topic", "in/#") as daemon, FastClient(broker.port) as source:
        before, started, sent = len(daemon.syncs), time.monotonic(), 0
        while time.monotonic() < started + 4:
            source.publish([(f"in/{i}", "1") for i in range(burst)])
            sent += burst
            time.sleep(pause)
        time.sleep(1.5)
        assert metric(daemon, "planish_samples_total") == sent
        assert 4 <= (syncs := len(daemon.syncs)) - before <= 10  # a few go to finding that the broker is not waiting
        time.sleep(1.5)
        assert len(daemon.syncs) == syncs


def send_a_window(peer, acknowledged):
    """Ten messages. Returns once their packet ids have been added to `acknowledged`."""
    before = len(acknowledged)
    window = (mqtt5.PublishPacket("a", b"1", qos=mqtt5.QoS(1), packet_id=before + i) for i in range(1, 11))
    peer.sendall(b"".join(packet.write() for packet in window))
    while len(acknowledged) < before + 10:
        packets = read_packets(peer.recv(1 << 16))
        acknowledged += [packet.packet_id for packet in packets if isinstance(packet, mqtt5.PubAckPacket)]


def test_a_broker_with_a_small_window_is_not_kept_waiting(tmp_path):
    """It sends ten messages, and ten more once those are acknowledged. At a sync a second, this would take 100 s."""
    with scripted_broker(tmp_path, mqtt5.SubAckReasonCode.GRANTED_QOS_AT_LEAST_ONCE) as (daemon, peer):
        daemon.wait_until_ready()
        acknowledged, started = [], time.monotonic()
        for _ in range(100):
            send_a_window(peer, acknowledged)
            assert time.monotonic() < started + 20
        assert acknowledged == list(range(1, 1001))


def test_a_window_that_costs_many_syncs_is_reported_once(tmp_path):
    with scripted_broker(tmp_path, mqtt5.SubAckReasonCode.GRANTED_QOS_AT_LEAST_ONCE) as (daemon, peer):
        daemon.wait_until_ready()
        acknowledged = []

        def warnings():
            for _ in range(5):
                send_a_window(peer, acknowledged)
            return daemon.log.count("the broker sends only 10 messages and then waits for us to store them")

        wait_until(warnings, explain=lambda: daemon.log)
        later = time.monotonic() + 1.5  # past the next look at the syncs
        wait_until(lambda: warnings() and time.monotonic() > later)
        assert warnings() == 1
        assert "raise its window (Mosquitto's max_inflight_messages" in daemon.log


def test_mosquittos_window_over_the_older_protocol_does_not_overflow_its_queue(tmp_path, broker):
    """It keeps 1,000 messages waiting, which is less than a second of these."""
    config = f'{NO_TIMERS}[broker]\nprotocol = "3.1.1"'
    with Daemon(tmp_path, broker.url, "--topic", "a", config=config) as daemon, FastClient(broker.port) as source:
        for _ in range(40):
            source.publish([("a", "1")] * 100)
            time.sleep(0.07)
        wait_until(lambda: metric(daemon, "planish_samples_total") == 4000, 10)

        def is_reported():
            source.publish([("a", "1")] * 100)
            return "raise its window" in daemon.log

        wait_until(is_reported, explain=lambda: daemon.log)


def unpacked_journal(folder):
    for path in folder.glob("journal-*"):
        data = path.read_bytes()
        while data:
            end = 8 + int.from_bytes(data[:4], "little")
            yield lz4.block.decompress(data[8:end])
            data = data[end:]


def test_nothing_of_a_message_reaches_the_disk_but_its_readings(tmp_path, broker):
    frames = [random.Random(frame).randbytes(200_000) for frame in range(50)]
    with Daemon(tmp_path, broker.url, "--pipeline", "H,H") as daemon, Client(broker.port, "smooth/#") as client:
        client.publish("cmnd/plug/Password1", "first-secret")
        client.publish("camera/frame", *frames)
        client.publish("plug", *[{"level": level, "token": "second-secret"} for level in range(3)])
        client.outputs("smooth/plug/level", 1)
        journal = b"".join(unpacked_journal(daemon.state))
        assert b"smooth/plug/level" in journal
        assert len(journal) < 20_000
        daemon.stop()
    stored = journal + b"".join(path.read_bytes() for path in daemon.state.iterdir())
    assert [text for text in (b"secret", b"Password1", *(frame[:8] for frame in frames)) if text in stored] == []
