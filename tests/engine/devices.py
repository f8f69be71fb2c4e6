"""Simulated devices, and a filter for them whose decisions are known."""

import json
from typing import NamedTuple

import numpy as np

from planish.pipeline.stage import Flag, Stage
from tests.engine.rig import START, Rig

SPIKE = 85.0


class Wary(Stage):
    """Holds back the first `patience` readings that lie over `reach` from the last one it took."""

    patience: int = 1
    reach: float = 30.0

    def layout(self):
        return [np.dtype([("started", "?"), ("level", "f8"), ("held", "i8")])]

    def run(self, state, samples):
        for sample in samples:
            own = state[0][sample["row"]]
            far = own["started"] and abs(sample["value"] - own["level"]) > self.reach
            if far and own["held"] < self.patience:
                own["held"] += 1
                sample["value"], sample["flag"] = own["level"], Flag.OUTLIER
            else:
                own["started"], own["level"], own["held"] = True, sample["value"], 0
                sample["flag"] = Flag.STEP if far else Flag.OK
        return samples


class Message(NamedTuple):
    arrival: float  # seconds from the start
    payload: object


class Watched(Rig):
    """Notes when each output of one series was published."""

    def __init__(self, name, **settings):
        super().__init__(**settings)
        self.name, self.log = name, []

    def collect(self, publications):
        super().collect(publications)
        for group in publications:
            for topic, payload in zip(group.topics, group.payloads, strict=True):
                if topic == f"smooth/{self.name}":
                    self.log.append({"at": self.now - START, **json.loads(payload)})

    def play(self, topic, messages):
        for arrival, payload in messages:
            self.send(topic, payload, after=START + arrival - self.now)
        return self

    def shown_at(self, moment):
        return next(output["value"] for output in reversed(self.log) if output["at"] <= moment)

    def spikes(self):
        return [output for output in self.log if abs(output["value"] - SPIKE) < 30]


def scheduled(rng, period, count=150, jitter=0.0, loss=0.0, drifts=False, outages=None, spacing=0.0):
    """A thermometer with lone spikes. `outages` end in a "backlog", a "restart" of its timer, or an "extra" report."""
    slips = rng.uniform(-jitter, jitter, count) * period
    times = period * np.arange(1, count + 1) + (np.cumsum(slips) if drifts else slips)
    values = np.round(20 + rng.normal(0, 0.2, count), 2)
    sent = rng.random(count) >= loss
    sent[:8] = sent[-4:] = True
    for start in range(20, count - 40, 40) if outages else ():
        end = start + rng.choice([2, 6, 20])
        back = times[end - 1] + rng.uniform(0.05, 0.5) * period
        if outages == "backlog":
            times[start:end] = back + spacing * np.arange(end - start)
        else:
            sent[start : end - 1], times[end - 1] = False, back
            if outages == "restart":
                times[end:] += back + period - times[end]
    times, values = np.sort(times[sent]), values[sent]
    at = rng.integers(6, 12)
    while at < len(times) - 2:
        # Nothing tells a spike from a change if the sensor falls silent after it.
        if times[at + 1] - times[at] < 4.4 * period:
            values[at] = SPIKE
        at += rng.integers(3, 12)
    return list(map(Message, times.tolist(), values.tolist()))


def switches(rng, count, on, off):
    """The times at which a load goes on and off in turn, after spells drawn from these ranges."""
    return np.cumsum(np.column_stack([rng.uniform(*off, count), rng.uniform(*on, count)]).ravel())


def on_change(rng, edges, heartbeat=None, restarts=True, noise=0.0, jitter=0.0, running=None):
    """A plug that reports each switch, at its `heartbeat`, and every `running` seconds while it is on."""
    times, beat = [0.0], heartbeat or np.inf
    for number, edge in enumerate(edges):
        while (due := min(beat, times[-1] + running if running and number % 2 else np.inf)) < edge:
            times.append(due)
            if heartbeat and (restarts or due == beat):
                beat = due + heartbeat + rng.uniform(-jitter, jitter)
        times.append(edge)
        if heartbeat and restarts:
            beat = edge + heartbeat
    is_on = np.searchsorted(edges, times, side="right") % 2
    values = np.round(is_on * (2000 + rng.normal(0, noise, len(times))) + rng.normal(0, noise / 20, len(times)), 1)
    return list(map(Message, map(float, times), values.tolist()))


def with_stamps(messages):
    return [Message(arrival, {"ts": round(START + arrival), "v": value}) for arrival, value in messages]


def bridged(temperatures, humidities):
    """What Zigbee2MQTT publishes for two attributes: at a report of either, both."""
    reports = [(at, "temperature", value) for at, value in temperatures]
    reports += [(at, "humidity", 40 + number % 7) for number, at in enumerate(humidities)]
    cache, messages = {"linkquality": 90}, []
    for at, field, value in sorted(reports):
        cache = cache | {field: value}
        messages.append(Message(at, cache))
    return messages
