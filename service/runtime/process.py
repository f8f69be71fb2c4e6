"""Starting and stopping the process."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress

from ..engine import Engine
from ..transport import framing

log = logging.getLogger("planish")

_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT
# Seconds for which another thread, such as one that writes /metrics, keeps the loop waiting after each system call.
_LONGEST_TURN = 0.0005


def run_until_signalled(work: Coroutine[None, None, None]) -> None:
    """SIGTERM and Ctrl-C cancel the work."""
    try:
        from uvloop import new_event_loop
    except ImportError:
        from asyncio import new_event_loop  # type: ignore[assignment]

    async def serve_until_signalled() -> None:
        serving = asyncio.create_task(work)
        for number in _STOP_SIGNALS:
            with suppress(NotImplementedError):  # on Windows, where the runner handles Ctrl-C
                asyncio.get_running_loop().add_signal_handler(number, lambda: serving.cancelling() or serving.cancel())
        with suppress(asyncio.CancelledError):
            await serving

    sys.setswitchinterval(_LONGEST_TURN)
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(serve_until_signalled())


@contextmanager
def exiting_on_signal() -> Iterator[None]:
    """For work that blocks the loop for long, and that is safe to kill."""
    handlers = {number: signal.signal(number, lambda *_: os._exit(0)) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def warm_up(engine: Engine) -> None:
    slow = threading.Timer(1.5, log.info, ["compiling the filters; later starts will be quick"])
    slow.start()
    try:
        with exiting_on_signal():
            engine.warm_up()
            framing.warm_up()
    finally:
        slow.cancel()
    gc.freeze()  # or each full collection would walk through all of numba
