from contextlib import AsyncExitStack

import pytest
from aiohttp import ClientSession

from planish.engine.view import View
from planish.status import Status
from planish.web.server import serve_http
from planish.web.settings import HttpSettings
from tests.engine.rig import Rig


@pytest.fixture
async def connect():
    """Serves an engine on a pretend clock, and gives a client of it."""
    async with AsyncExitStack() as stack:

        async def start(rig=None, status=None, **http):
            rig, settings = rig or Rig(), HttpSettings(listen="127.0.0.1:0", **http)
            url = await stack.enter_async_context(
                serve_http(settings, View(rig.engine), status or Status(), rig.notices)
            )
            return await stack.enter_async_context(ClientSession(url))

        yield start
