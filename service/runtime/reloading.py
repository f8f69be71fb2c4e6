"""Live settings: they are read again on SIGHUP, or when their file changes."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ..engine import Engine, EngineSettings
from ..notices import Fatal, Notices, printable
from ..settings import Settings, Tree, load

log = logging.getLogger("planish")

Apply = Callable[[Settings], Awaitable[None]]

_LOOK = 0.5  # seconds between two looks at the file
_NEED_A_RESTART = [key for key in Settings.model_fields if key not in EngineSettings.model_fields]


class Reloader:
    """Makes the first settings, and raises Fatal if they are faulty."""

    def __init__(self, config: Path | None, flags: Tree) -> None:
        self._config, self._flags = config, flags
        self._version = self._file_version()
        self.settings = load(config, flags)
        self._hung_up = asyncio.Event()

    def listen(self) -> None:
        """A SIGHUP from now on is kept until `following` takes it."""
        if hasattr(signal, "SIGHUP"):  # Windows has none
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._hung_up.set)

    @asynccontextmanager
    async def following(self, apply: Apply, notices: Notices) -> AsyncIterator[None]:
        task = asyncio.create_task(self._run(apply, notices))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _run(self, apply: Apply, notices: Notices) -> None:
        """`apply` raises if it has kept the old settings."""
        while True:
            await self._wait_for_a_cause()
            try:
                settings = await asyncio.to_thread(self._prepared)
                await apply(settings)
            except Exception as fault:  # whatever went wrong, the old settings still work
                why = "; ".join(str(fault).splitlines()) if isinstance(fault, Fatal) else repr(fault)
                log.error("the settings were not reloaded, so the old ones stay: %s", printable(why))
                notices.refuse("bad_settings", "", f"the old settings stay: {why}", is_logged=True)
            else:
                self.settings = settings
                notices.withdraw("bad_settings")
                log.info("the settings were reloaded")

    async def _wait_for_a_cause(self) -> None:
        """A file must be the same at two looks, or it may be only half written."""
        seen = self._version
        while not self._hung_up.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK if self._config else None):
                    await self._hung_up.wait()
            before, seen = seen, self._file_version()
            if before == seen != self._version:
                break
        self._hung_up.clear()
        self._version = self._file_version()

    def _file_version(self) -> tuple[int, int, int] | None:
        with suppress(OSError):
            if self._config and self._config.is_file():
                status = self._config.stat()
                return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    def _prepared(self) -> Settings:
        """This reads the profiles and compiles what the new settings need, while the old ones carry on."""
        if self._config and self._config.exists() and not self._config.is_file():  # a pipe would now seem empty
            raise Fatal(f"{self._config} is no ordinary file, so it cannot be read again")
        settings, old = load(self._config, self._flags), self.settings
        Engine(settings, Notices(), "").warm_up()
        if changed := [f"[{key}]" for key in _NEED_A_RESTART if getattr(settings, key) != getattr(old, key)]:
            log.warning("the changes to %s wait for a restart", " and ".join(changed))
        return settings.model_copy(update={key: getattr(old, key) for key in _NEED_A_RESTART})
