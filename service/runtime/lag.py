"""Measures how far the outputs are behind the input, and names the cause when that is too far."""

import asyncio
import logging
import time
from collections import deque

from ..status import Status
from ..transport.connection import Connection
from .acknowledger import Acknowledger
from .roles import Recording

log = logging.getLogger("planish")

_PERIOD = 1.0  # seconds
_MANY_SYNCS = 10  # a second
_PERIODS_TO_WARN = 3
_WINDOW_SETTINGS = "Mosquitto's max_inflight_messages, RabbitMQ's mqtt.prefetch"


class LagWatch:
    def __init__(self, connection: Connection, recorder: Recording, acknowledger: Acknowledger, status: Status) -> None:
        self._connection, self._recorder, self._acknowledger, self._status = connection, recorder, acknowledger, status
        self._loop = asyncio.get_running_loop()
        # For each batch: the outbox's count after it, and its arrival.
        self._owed = deque([(connection.outbox.added, time.time())])
        self._hurried = self._hurried_periods = 0
        self._timer = self._loop.call_later(_PERIOD, self._look)

    def note(self, arrival: float) -> None:
        """The outputs of a batch are in the outbox."""
        outbox = self._connection.outbox
        if outbox.in_flight or outbox.sent < outbox.added:
            self._owed.append((outbox.added, arrival))

    def stop(self) -> None:
        self._timer.cancel()
        self._status.lag, self._status.lag_fault = 0.0, ""

    def _look(self) -> None:
        self._timer = self._loop.call_later(_PERIOD, self._look)
        connection, status, now = self._connection, self._status, time.time()
        while self._owed and self._owed[0][0] <= connection.outbox.delivered:
            self._owed.popleft()
        arrival = self._owed[0][1] if self._owed else next((part.arrivals[0] for part in connection.inbox), now)
        status.lag = max(now - arrival, connection.ping_age)
        if status.lag >= connection.settings.lag_warning:
            status.lag_fault = f"the outputs lag {status.lag:.0f} s behind the input: {self._cause()}"
            connection.client.notices.refuse("lag", "", status.lag_fault)
        elif status.lag_fault and status.lag < connection.settings.lag_warning / 2:
            status.lag_fault = ""
            connection.client.notices.withdraw("lag", "")
            log.info("the outputs have caught up")
        self._look_at_syncs()

    def _cause(self) -> str:
        connection, publisher = self._connection, self._connection.publisher
        if self._recorder.is_waiting or self._acknowledger.is_full:
            return "the disk is full or too slow"
        if publisher.refusal:
            return f"the broker puts them off: {publisher.refusal}"
        if not connection.is_writable:
            return "the network or the broker does not take them fast enough"
        if connection.outbox.sent < connection.outbox.added:
            theirs = "the broker's Receive Maximum (Mosquitto's max_inflight_messages)"
            return (
                f"only {publisher.full_window} may await the broker's answer, and a round trip takes "
                f"{1000 * connection.round_trip:.1f} ms or more; "
                f"raise {theirs if connection.is_mqtt5 else 'broker.max_inflight'}, or set output.qos = 0"
            )
        if connection.inbox:
            return "planish lacks the processor time; subscribe to fewer topics, or share them among several daemons"
        return "the broker or the network is slow to answer"

    def _look_at_syncs(self) -> None:
        """What waits at the broker cannot be seen from here, so a small window is reported as soon as it matters."""
        syncs, self._hurried = self._acknowledger.hurried - self._hurried, self._acknowledger.hurried
        if syncs < _MANY_SYNCS * _PERIOD or not self._acknowledger.window:
            return
        self._hurried_periods += 1
        if self._hurried_periods == _PERIODS_TO_WARN:
            log.warning(
                "the broker sends only %d messages and then waits for us to store them, so the disk is synced %d times "
                "a second and input may queue up unseen: raise its window (%s)",
                *(self._acknowledger.window, syncs / _PERIOD, _WINDOW_SETTINGS),
            )
