"""Simulated sensors, each with a fault that real ones have."""

import asyncio
import json
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..messages import Publications
from ..transport.client import connect
from ..transport.faults import BrokerError
from ..transport.settings import BrokerSettings

_TICK = 0.05  # seconds


@dataclass(frozen=True)
class Sensor:
    topic: str
    truth: Callable[[float], float]  # of seconds since the start; NaN while it is out of reach
    noise: float
    field: str = ""  # sent as JSON with a time, or else as a bare number
    spikes: float = 0.0  # their share of the readings
    interval: float = 0.25
    uneven: bool = False
    is_angle: bool = False

    def payload(self, elapsed: float, now: float, rng: random.Random) -> bytes | None:
        value = self.truth(elapsed) + rng.gauss(0, self.noise)
        if math.isnan(value):
            return None
        if rng.random() < self.spikes:
            value += rng.choice((-1, 1)) * rng.uniform(12, 30) * self.noise
        reading = round(value % 360 if self.is_angle else value, 2)
        return json.dumps({"ts": round(now, 3), self.field: reading} if self.field else reading).encode()

    def pause(self, rng: random.Random) -> float:
        return rng.expovariate(1 / self.interval) if self.uneven else self.interval


def _wave(seconds: float, period: float) -> float:
    return math.sin(2 * math.pi * seconds / period)


SENSORS = (
    Sensor("demo/attic/temperature", lambda t: 21 + 2 * _wave(t, 50) + _wave(t, 170), 0.25, spikes=0.02),
    Sensor("demo/boiler", lambda t: (120, 900, 450, 1400)[int(t / 9) % 4] + 60 * _wave(t, 30), 35, "power", 0.03),
    Sensor("demo/cistern/level", lambda t: 180 - 1.5 * (t % 40), 1.2, spikes=0.07),
    Sensor("demo/field", lambda t: 55 + 12 * _wave(t, 60), 1.5, "humidity", interval=0.4, uneven=True),
    Sensor("demo/pump", lambda t: 4 + 0.5 * _wave(t, 35) if t % 24 < 18 else math.nan, 0.08, "pressure"),
    Sensor("demo/roof", lambda t: 355 + 25 * _wave(t, 45), 4, "wind_direction", is_angle=True),
)


async def simulate(broker: BrokerSettings, on_fault: Callable[[BrokerError], None]) -> None:
    """Publish until cancelled, waiting for the broker whenever it is away."""
    rng, start = random.Random(), time.time()
    due = dict.fromkeys(SENSORS, start)
    while True:
        try:
            async with connect(broker) as connection:
                while True:
                    now, messages = time.time(), {}
                    for sensor in SENSORS:
                        if due[sensor] <= now:
                            due[sensor] = max(due[sensor], now - _TICK) + sensor.pause(rng)
                            if payload := sensor.payload(now - start, now, rng):
                                messages[sensor.topic] = payload
                    await connection.publish(Publications(list(messages), list(messages.values())))
                    await asyncio.sleep(_TICK)
        except BrokerError as fault:
            on_fault(fault)
            await asyncio.sleep(1)
