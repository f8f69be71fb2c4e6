"""The receiver's settings, as they travel in the journal. So a message is read under those that admitted it."""

import asyncio
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec
from pydantic import ValidationError

from ..engine import Engine, EngineSettings
from ..notices import Fatal, Notices
from ..options import describe
from ..payloads.profile import ProfileFile, profile_files
from ..state import recorder

Kind = TypeVar("Kind", bound=EngineSettings)


def with_profiles_read(settings: Kind) -> Kind:
    """Whatever then happens to their folders, these settings stay the same."""
    return settings.model_copy(update={"profiles": tuple(profile_files(settings.profiles))})


def pack(settings: EngineSettings) -> bytes:
    """With the profiles, whose folders another worker may lack."""
    profiles = [(path.name, text) for path, text in profile_files(settings.profiles)]
    return msgspec.msgpack.encode((recorder.pack(settings), profiles))


@lru_cache(maxsize=4)
def unpack(packed: bytes) -> EngineSettings:
    """No other settings stand in for those of a newer release, as they could misread what the receiver took out."""
    given, profiles = msgspec.msgpack.decode(packed, type=tuple[bytes, list[tuple[str, str]]])
    try:
        settings = EngineSettings.model_validate(msgspec.msgpack.decode(given))
    except ValidationError as error:
        why = "; ".join(describe(error).splitlines())
        raise Fatal(f"upgrade this worker, which cannot read the receiver's settings ({why})") from None
    return settings.model_copy(update={"profiles": tuple(ProfileFile(Path(name), text) for name, text in profiles)})


class Compiler:
    """Compiles what settings need, in a thread. In the event loop, that would cost the worker its lease."""

    def __init__(self) -> None:
        self._done, self._turn = set[int](), asyncio.Lock()

    async def prepare(self, packed: bytes) -> None:
        """Raises Fatal if this worker cannot run under them."""
        if packed and hash(packed) not in self._done:
            async with self._turn:
                if hash(packed) not in self._done:
                    await asyncio.to_thread(lambda: Engine(unpack(packed), Notices(), "").warm_up())
                    self._done.add(hash(packed))
