"""Mirrors: each input goes out again, with its measurements replaced by their smoothed values."""

import math
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ..jit import Bools, Floats, Ints, Record, Records, inline, kernel
from ..messages import Batch, Publications
from ..notices import Notices
from ..payloads.formats import sparkplug
from ..payloads.readings import OFFLINE, Source
from ..payloads.rewriting import Stencil, Trace
from ..payloads.samples import Path
from ..pipeline.stage import Flag
from .corrections import Correction, Corrections
from .directory import Directory
from .facts import Facts
from .group import Group
from .numbering import Numbering
from .outputs import rounded
from .pace import note_arrival
from .silence import held_by, is_last_word

_MEMORY = 32  # samples, in a series' usual miss
_FAR = 6.0  # times the usual miss, which noise alone hardly reaches
_DOUBT = 24.0  # is added to that, divided by the number of samples that the usual miss is known from


class Reflections(NamedTuple):
    """What to write in the place of each reading."""

    messages: Ints  # positions in the batch
    values: Floats  # NaN: it stays as it was sent
    settled: Floats  # what a correction would have there; NaN: the same
    whole: Bools  # its series has had only whole numbers
    fresh: Bools  # it became a sample

    @classmethod
    def blank(cls, messages: Ints) -> "Reflections":
        return cls(messages, *np.full((2, len(messages)), np.nan), *np.zeros((2, len(messages)), bool))


@inline
def _shown(policy: Record, status: Record, last: Record, output: Record) -> float:
    """A change that nothing will follow soon shows at once, so that it needs no correction."""
    size = held_by(policy, last.samples, last.arrivals, output) / policy.gain
    may_settle = math.isnan(policy.settle) and not policy.never_falls
    was_switched = last.was_gone or (status.on_change and output.raw == 0)
    if size and may_settle and (was_switched or is_last_word(last.arrivals, size / 2, status.on_change)):
        return float(output.unfiltered)
    return float(output.value)


@inline
def _note_miss(policy: Record, last: Record, output: Record) -> None:
    """A correction is one message more than was sent, so mere noise is not worth one."""
    last.settled = 0.0 if policy.is_rate else rounded(output.unfiltered, policy.decimals)
    miss, known = abs(last.settled - last.value), min(last.samples - 2, _MEMORY)
    if policy.period:
        miss = min(miss, abs(policy.period - miss))
    is_far = (
        miss > (_FAR + _DOUBT / known) * last.usual_miss
        if known > 0
        else held_by(policy, last.samples, last.arrivals, output) > 0
    )
    is_dip = policy.never_falls and last.settled < last.value
    last.is_owed = miss > 0 and (is_far or policy.is_rate) and not is_dip and policy.settle != np.inf
    if known >= 0 and output.flag != Flag.OUTLIER:
        last.usual_miss += (miss - last.usual_miss) / (known + 1)


@inline
def _is_last_in_message(readings: Records, at: int) -> bool:
    for later in range(at + 1, len(readings)):
        if readings[later].message != readings[at].message:
            break
        if readings[later].series == readings[at].series:
            return False
    return True


@inline
def _answers(output: Record, row: int, ts: float, raw: float) -> bool:
    """Outputs come in the order of their samples, but a rate has none at first."""
    return bool(output.row == row and output.ts == ts and output.raw == raw)


@kernel
def _reflect(
    policies: Records,
    state: tuple[Records, Records],
    readings: Records,
    arrivals: Floats,
    taken: tuple[Records, ...],
    outputs: Records,
    reflections: tuple[Floats, Floats, Bools, Bools],
) -> None:
    policy, (statuses, lasts), (rows, times, raws) = policies[0], state, taken
    values, settled, whole, fresh = reflections
    answered = 0
    for i, reading in enumerate(readings):
        if rows[i] < 0:
            continue
        last, arrival = lasts[rows[i]], arrivals[reading.message]
        if math.isinf(reading.value):  # word of its device, which has no place in the message
            if reading.value == OFFLINE:  # by the time that it is back, its last message is no news
                last.was_gone, last.is_owed = True, False
            continue
        fresh[i] = not math.isnan(raws[i])
        if fresh[i]:
            if last.samples:
                note_arrival(last.arrivals, arrival - last.arrival, arrival, raws[i] - last.raw)
            else:
                last.arrivals.arrival = arrival
            last.samples, last.arrival, last.raw, last.missing = last.samples + 1, arrival, raws[i], 0
            last.fractional |= policy.converts or raws[i] % 1 != 0
            last.value, last.is_owed = 0.0, False  # a rate, until it is known
            if answered < len(outputs) and _answers(outputs[answered], rows[i], times[i], raws[i]):
                last.value = rounded(_shown(policy, statuses[rows[i]], last, outputs[answered]), policy.decimals)
                _note_miss(policy, last, outputs[answered])
                answered += 1
            last.was_gone = False
        elif reading.value != last.raw:
            last.missing += 1
        # The last value stands in for a repeat, and for a reading out of range until the sensor counts as dead.
        if last.samples and last.missing < policy.missing and not math.isnan(reading.value):
            values[i] = np.nan if last.value == reading.value else last.value
            whole[i] = not last.fractional
            if last.is_owed and _is_last_in_message(readings, i):
                settled[i] = last.settled


def reflect(
    group: Group, readings: Records, arrivals: Floats, taken: tuple[Records, ...], outputs: Records, into: Reflections
) -> None:
    """`taken` has each reading's row in this group or -1, and its time and value if it became a sample."""
    _reflect(group.policy, (group.statuses, group.extras["mirror"]), readings, arrivals, taken, outputs, into[1:])


def _subjects(stencil: Stencil | None, sender: sparkplug.Address | None) -> frozenset[Path] | None:
    """Those that a message speaks for, or None for all on its topic."""
    if sender and sender.verb != "DATA":
        return None
    return stencil.subjects if stencil else frozenset() if sender else None


class Mirror:
    def __init__(self, directory: Directory, notices: Notices, most_nodes: int) -> None:
        self.parts: list[Reflections] = []  # of the batch in hand
        self.corrections, self.numbering = Corrections(), Numbering(most_nodes)
        self._directory, self._notices = directory, notices

    def publish(self, batch: Batch, traces: list[Trace], facts: Facts) -> list[Publications]:
        """`traces` has an entry for each message on a mirrored topic. What must be remembered is added to `facts`."""
        mirror_of, outputs = self._directory.routes.mirror_of, []
        parts = self.parts or [Reflections.blank(np.empty(0, np.int64))]
        joined = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        messages, values, settled, whole, fresh = joined
        owing = set(messages[~np.isnan(settled)].tolist())
        mirrored = [(position, route) for position, route in enumerate(map(mirror_of, batch.topics)) if route]
        starts = np.searchsorted(messages, [position for position, _ in mirrored]).tolist()
        for (position, route), trace, start in zip(mirrored, traces, starts, strict=True):
            topic, payload, stencil = batch.topics[position], batch.payloads[position], trace.stencil
            qos = min(batch.qos[position], 1) if route.output.qos == "input" else route.output.qos
            properties, sender = batch.properties.get(position, b""), sparkplug.address(topic)
            home, owed = sender.topic if sender else topic, []  # where its series lie
            if stencil:
                own = slice(start, start + len(stencil.spots))
                if batch.retained[position] and not fresh[own].any():  # the broker's old copy, after a reconnection
                    continue
                sent, payload = payload, self._filled(topic, payload, trace, values[own], whole[own])
                if position in owing:
                    is_held = ~np.isnan(settled[own])
                    final = self._filled(topic, sent, trace, np.where(is_held, settled[own], values[own]), whole[own])
                    resends = stencil.resends(payload, final, trace.spots_at(is_held))
                    owed = [Correction(home, *resend, qos, properties) for resend in resends]
            if owed or home in self.corrections.by_topic:
                facts.owed += self.corrections.replace(home, _subjects(stencil, sender), owed)
            if trace.is_input:
                payload = self.numbering.passed_on(sender, payload, facts.counts) if sender else payload
                flags = qos, bool(route.output.retain)
                outputs.append((flags, self._free(topic, route.template.filled(topic)), payload, properties))
        published = []
        for (qos, retain), run in groupby(outputs, itemgetter(0)):
            _, topics, payloads, packed = map(list, zip(*run, strict=True))
            published.append(Publications(topics, payloads, qos, retain, packed if any(packed) else []))
        return published

    def settle(self, group: Group, rows: Ints, facts: Facts) -> list[Publications]:
        """The corrections for these series, which have fallen silent."""
        lasts, published = group.extras["mirror"], []
        rows = rows[lasts["is_owed"][rows]]
        lasts["value"][rows], lasts["is_owed"][rows] = lasts["settled"][rows], False
        for source in map(group.sources.__getitem__, rows.tolist()):
            if (due := self.corrections.take(source)) and (route := self._directory.routes.mirror_of(source.topic)):
                topic = self._free(source.topic, route.template.filled(source.topic))
                packed, sender = [due.properties] if due.properties else [], sparkplug.address(source.topic)
                payload = self.numbering.put_in(sender, due.payload, facts.counts) if sender else due.payload
                published.append(Publications([topic], [payload], due.qos, bool(route.output.retain), packed))
        return published

    def owed(self) -> list[Correction]:
        """The corrections that can still fall due. The others are dropped, so that no snapshot keeps their payloads."""
        for one in self.corrections.all():
            if not any(self._is_owed(Source(one.topic, key, path)) for key, path in one.held):
                self.corrections.note([Correction(one.topic, one.subjects)])
        return self.corrections.all()

    def _is_owed(self, source: Source) -> bool:
        if (number := self._directory.look_up(source)) < 0:
            return False
        group, row = self._directory.locate(number)
        return group.is_mirrored and bool(group.extras["mirror"]["is_owed"][row])

    def _filled(self, topic: str, payload: bytes, trace: Trace, values: Floats, whole: Bools) -> bytes:
        assert trace.stencil
        if trace.order:
            by_spot = np.argsort(trace.order)
            values, whole = values[by_spot], whole[by_spot]
        try:
            return trace.stencil.fill(payload, values, whole)
        except Exception as error:  # one odd message must not cost the batch, nor be lost itself
            self._notices.refuse("mirror_fault", topic, f"sent on as it was. Please report this fault: {error!r}")
            return payload

    def _free(self, topic: str, wanted: str) -> str:
        number = self._directory.numbers.get(wanted)
        is_taken = number is not None and not self._directory.locate(number)[0].is_mirrored
        if not is_taken and wanted not in self._directory.elsewhere:
            return wanted
        self._notices.refuse("topic_taken", topic, f"a series has {wanted!r}, so this mirror gets {wanted + '~'!r}")
        return f"{wanted}~"
