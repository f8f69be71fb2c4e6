"""When the next batch is due. Each has a fixed cost, mostly that of waking up, so steady input is left to gather."""

import math

LARGE = 256  # messages, beside which the fixed cost is small
DENSE = 8  # messages in a batch, from which the next is so near that waking for it costs more than it gains
PAUSE = 0.06  # seconds without a batch, after which a message is answered at once

_MEMORY = 0.1  # seconds over which the rate is measured


class Pacer:
    def __init__(self, longest_wait: float) -> None:
        self._longest_wait = longest_wait
        self._rate, self._last = 0.0, -math.inf  # messages a second, as of the last batch

    def note_batch(self, messages: int, now: float) -> None:
        self._rate = self._rate * math.exp((self._last - now) / _MEMORY) + messages / _MEMORY
        self._last = now

    def patience(self, waiting: int, now: float) -> float:
        """Seconds for which the first of those waiting may wait."""
        is_steady = self._rate * self._longest_wait >= 1 and now - self._last < max(PAUSE, self._longest_wait)
        return min(self._longest_wait, LARGE / self._rate) if is_steady and waiting < LARGE else 0.0
