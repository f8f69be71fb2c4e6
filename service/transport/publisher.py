"""Decides which outputs go to the broker when, and what becomes of those that it refuses."""

import asyncio
from collections import deque
from collections.abc import Callable
from itertools import repeat
from typing import Any

from msgspec.structs import replace

from ..messages import Publications
from ..notices import Notices
from ..state.outbox import Outbox
from .denied import DeniedStates
from .faults import QUOTA_EXCEEDED, BrokerError, HangUp, reason, with_advice
from .framing import publish_packets
from .packets import LARGEST_PACKET, Answer, Property
from .suspects import Suspects

_LARGEST_WINDOW = 16384  # unacknowledged outputs, whatever the broker allows
_PASSING = 0x80, 0x83, 0x91, QUOTA_EXCEEDED  # refusals that may not be meant for good
_TRIES = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0  # seconds before a refused output is sent again
_FORGIVEN = 3600.0  # seconds without a refusal, after which a topic that was given up on is retried again
_OFFER_EVERY = 6  # chances
_HANG_UP_TIME = 2.0  # seconds in which a broker would have hung up over a QoS 0 output


class Publisher:
    def __init__(
        self,
        outbox: Outbox,
        suspects: Suspects,
        denied: DeniedStates,
        notices: Notices,
        is_mqtt5: bool,
        send: Callable[[], None],
    ):
        """`send` is called when there is more to take after a pause."""
        self.window = self.full_window = 0  # outputs that may await acknowledgement: now, and at best
        self.refusal = ""  # why outputs wait to be sent again
        self.needs_ping = False  # behind what was last taken. Nothing more is given until `proved` is called
        self._outbox, self._suspects, self._denied, self._notices = outbox, suspects, denied, notices
        self._chances = 0  # to offer denied states again
        self._is_mqtt5, self._send, self._loop = is_mqtt5, send, asyncio.get_running_loop()
        self._largest, self._highest_qos, self._may_retain = LARGEST_PACKET, 1, True
        self._recent: deque[tuple[float, list[str]]] = deque()  # topics sent at QoS 0, and when
        self._trial: list[str] | None = None  # the topics whose fate the next output waits for
        self._trial_size = 1
        self._refused: dict[int, Answer] = {}  # by packet id
        self._passed_over = False  # the broker took an output that followed a refused one
        self._oldest_refused, self._tries, self._strikes = -1, 0, 0
        self._given_up: dict[str, float] = {}  # topics whose outputs are sent only once, and until when

    def agree(self, terms: dict[int, Any], usual_window: int) -> None:
        self.window = self.full_window = min(terms.get(Property.RECEIVE_MAXIMUM) or usual_window, _LARGEST_WINDOW)
        self._largest = min(terms.get(Property.LARGEST_PACKET) or LARGEST_PACKET, LARGEST_PACKET)
        self._highest_qos = terms.get(Property.HIGHEST_QOS, 1)
        self._may_retain = bool(terms.get(Property.RETAIN_AVAILABLE, 1))

    def take(self) -> list[memoryview]:
        """The packets that may be sent now."""
        outbox = self._outbox
        if self._trial is not None and not self.needs_ping and not outbox.in_flight:
            self._suspects.clear(self._trial)
            self._trial_size += len(self._trial)
            self._trial = None
        if self._refused or self._trial is not None or outbox.sent == outbox.added:
            return []
        suspects = self._suspects.topics
        if not suspects or suspects.isdisjoint(outbox.topics_waiting()):
            return [self._encode(*taken) for taken in outbox.take(self.window)]
        # Suspects go apart from the rest, and only once all that went before is answered.
        first = outbox.sent + next(i for i, topic in enumerate(outbox.topics_waiting()) if topic in suspects)
        packets = [self._encode(*taken) for taken in outbox.take(self.window, until=first)]
        if outbox.sent == first:
            self.needs_ping, self._trial = True, []
            if not self._recent and not outbox.in_flight:
                for packet_ids, group in outbox.take(self.window, until=first + self._trial_size):
                    packets.append(self._encode(packet_ids, group))
                    self._trial += group.topics
        return packets

    def accept(self, packet_ids: list[int]) -> None:
        deque(map(self._outbox.in_flight.pop, packet_ids, repeat(None)), 0)
        if self._refused:
            self._passed_over = True
            self._retry_if_all_answered()
        elif self.window < self.full_window:
            self.window = min(self.window + len(packet_ids), self.full_window)
        if self.refusal and self._outbox.delivered == self._outbox.added:
            self.refusal = ""

    def refuse(self, answer: Answer) -> None:
        if (number := self._outbox.in_flight.get(answer.number)) is None or answer.number in self._refused:
            return
        if answer.code in _PASSING and not (self._given_up and self._stays_given_up(self._outbox.topic(number))):
            self._refused[answer.number] = answer
        else:
            del self._outbox.in_flight[answer.number]
            self._denied.keep(self._outbox, number)
            self._deny(self._outbox.topic(number), reason(answer.code, answer))
        if self._refused:
            self._retry_if_all_answered()

    def try_denied_again(self) -> None:
        """To be called at a steady pace, since the broker's rules may have changed."""
        self._suspects.lift_bars()
        self._chances += 1
        if self._chances % _OFFER_EVERY == 1:
            self._denied.offer(self._outbox)
            self._send()

    def proved(self) -> None:
        """The broker has read all that was taken, and is still there."""
        self.needs_ping = False
        self._recent.clear()

    def explain(self, fault: HangUp) -> None:
        """Lay the blame for a hang-up on the outputs that were unanswered, if there were any."""
        since = self._loop.time() - _HANG_UP_TIME
        unanswered = {topic for sent, topics in self._recent if sent > since for topic in topics}
        unanswered.update(self._outbox.topics_in_flight())
        cause = f" ({fault})" if fault.code else ""
        fault.is_explained = bool(unanswered) and not self._suspects.were_cleared
        self._suspects.suspect(unanswered)
        if fault.is_explained and not fault.code:
            fault.args = (f"{fault} with outputs on their way: the broker or network is down, or it denies one",)
        if len(unanswered) == 1 and unanswered == set(self._trial or ()):
            topic, fault.is_progress = unanswered.pop(), True
            why = f"the broker hangs up on it{cause}: check its ACL, and its limits on topics"
            if self._suspects.strike(topic, why) and not self._outbox.in_flight:
                self._deny(topic, why)

    def explain_silence(self) -> BrokerError:
        """The oldest output has no answer. If others had one, its topic is a suspect, and is tried alone next."""
        outbox = self._outbox
        topic = outbox.topic(outbox.delivered)
        if set(self._trial or ()) == {topic}:
            self._suspects.strike(topic, "the broker does not answer it: check its ACL")
        elif len(outbox.in_flight) < outbox.sent - outbox.delivered:
            self._suspects.suspect([topic])
        return BrokerError(f"the broker does not answer the output on {topic}: check its ACL")

    def _encode(self, packet_ids: list[int], group: Publications) -> memoryview:
        """Leaves out what cannot be sent: a broker would hang up on it, and again on every later attempt."""
        topics, barred = group.topics, self._suspects.barred
        self._denied.outdate(group)
        if barred:
            group = replace(group, topics=["" if topic in barred else topic for topic in topics])
        if group.retain and not self._may_retain:
            group = replace(group, retain=False)
        first_id = packet_ids[0] if packet_ids and self._highest_qos else 0
        packets, left_out = publish_packets(group, first_id, self._is_mqtt5, self._largest)
        for position in left_out:
            why = f"its topic is not valid, or its size is above the broker's limit of {self._largest} bytes"
            self._deny(topics[position], barred.get(topics[position], why))
            if first_id:
                del self._outbox.in_flight[packet_ids[position]]
        if not first_id:
            for packet_id in packet_ids:
                del self._outbox.in_flight[packet_id]
            self._recent.append((now := self._loop.time(), list(filter(None, group.topics)) if barred else topics))
            while self._recent[0][0] < now - _HANG_UP_TIME:
                self._recent.popleft()
        return packets

    def _retry_if_all_answered(self) -> None:
        """Everything from the first refused output on is sent again, so that each topic ends with its latest."""
        if len(self._refused) < len(self._outbox.in_flight):
            return
        packet_id, number = next(iter(self._outbox.in_flight.items()))
        answer, topic = self._refused[packet_id], self._outbox.topic(number)
        if number != self._oldest_refused:
            self._oldest_refused, self._tries, self._strikes = number, 0, 0
        # One output that always fails must not hold up the rest. What holds up everything is waited out: a quota for
        # ever, and another fault for a while, since it may concern only the topics that fill the window.
        pause = min(_FIRST_PAUSE * 2**self._tries, _LONGEST_PAUSE)
        self._strikes += self._passed_over or (answer.code != QUOTA_EXCEEDED and pause == _LONGEST_PAUSE)
        if self._strikes >= _TRIES:
            self._given_up[topic] = self._loop.time() + _FORGIVEN
        self.refusal = with_advice(answer.code, answer)
        self._notices.refuse("publish_delayed", topic, f"an output will be sent again: {self.refusal}")
        self._loop.call_later(pause, self._retry)
        self._tries = min(self._tries + 1, 10)

    def _stays_given_up(self, topic: str) -> bool:
        if stays := (now := self._loop.time()) < self._given_up.get(topic, now):
            self._given_up[topic] = now + _FORGIVEN
        return stays

    def _retry(self) -> None:
        if self._refused:
            self._outbox.rewind()
            # Few at first, so as not to waste a quota; then more, to see whether the broker would take any other.
            self._refused, self._passed_over, self.window = {}, False, min(2**self._tries, self.full_window)
            self._send()

    def stop(self) -> None:
        """The outbox goes on to another connection."""
        self._refused = {}

    def _deny(self, topic: str, why: str) -> None:
        self._notices.refuse("publish_denied", topic, f"an output was refused: {why}")
