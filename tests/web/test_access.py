import socket
from base64 import b64encode

import pytest
from aiohttp.test_utils import TestClient, TestServer

from planish.engine.view import View
from planish.notices import Fatal
from planish.settings import load
from planish.status import Status
from planish.web.server import application, serve_http
from planish.web.settings import HttpSettings
from tests.engine.rig import Rig

TOKEN = "s3crét:with-colon"
PATHS = ["/", "/metrics", "/api/status", "/api/series", "/api/notices", "/static/app.js", "/uplot/uplot.iife.min.js"]


async def test_readiness_follows_the_daemon(connect):
    status = Status()
    client = await connect(status=status)
    assert (await client.get("/healthz")).status == 200
    assert (await client.get("/readyz")).status == 503
    status.broker_fault = ""
    assert (await client.get("/readyz")).status == 200
    status.store_fault = "the disk is full"
    response = await client.get("/readyz")
    assert (response.status, await response.text()) == (503, "not ready: the disk is full\n")


@pytest.mark.parametrize(
    ("http", "host", "code"),
    [
        ({}, "localhost:9883", 200),
        ({}, "[::1]:9883", 200),
        ({}, "other.example", 403),
        ({}, "localhost.other.example:9883", 403),
        ({}, "other.example@localhost", 403),
        ({}, "192.0.2.1", 403),
        ({}, "[", 403),
        ({"hosts": ["Sensors.example"]}, "sensors.EXAMPLE:443", 200),
        ({"hosts": ["*"]}, "other.example", 200),
        ({"listen": "0.0.0.0:1", "public": True}, "192.0.2.1:9883", 200),
        ({"listen": "0.0.0.0:1", "public": True}, f"{socket.gethostname()}.local", 200),
        ({"listen": "0.0.0.0:1", "public": True}, "other.example", 403),
    ],
)
async def test_the_host_header_is_checked(http, host, code):
    rig = Rig()
    on_loopback = TestServer(application(HttpSettings(**http), View(rig.engine), Status(), rig.notices))
    async with TestClient(on_loopback) as client:
        assert (await client.get("/metrics", headers={"Host": host})).status == code


async def test_a_token_guards_all_but_the_probes_and_is_never_shown(connect):
    client = await connect(token=TOKEN, status=Status(broker_fault="mqtt://cellar is away"))
    basic = "Basic " + b64encode(f"anyone:{TOKEN}".encode()).decode()
    for path in PATHS:
        for wrong in ("", "Bearer", "Bearer wrong", "Basic é", "Basic " + b64encode(b"anyone:").decode()):
            assert (await client.get(path, headers={"Authorization": wrong})).status == 401
        for right in (f"Bearer {TOKEN}", basic):
            response = await client.get(path, headers={"Authorization": right})
            assert response.status == 200
            assert TOKEN not in await response.text()
    assert (await client.get("/healthz")).status == 200
    assert await (await client.get("/readyz")).text() == "not ready\n"


async def test_the_page_may_load_nothing_from_elsewhere(connect):
    response = await (await connect()).get("/")
    assert "default-src 'none'; script-src 'self'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize("listen", ["0.0.0.0:9883", "[::]:9883", "192.0.2.1:80", "sensors.example:80"])
def test_another_address_needs_a_token_or_consent(listen):
    with pytest.raises(Fatal, match=r"http\.token.*http\.public"):
        load(flags={"http": {"listen": listen}})
    assert load(flags={"http": {"listen": listen, "public": True}}).http.listen == listen
    assert TOKEN not in repr(load(flags={"http": {"listen": listen, "token": TOKEN}}))


@pytest.mark.parametrize(
    "http", [{"listen": "9883"}, {"listen": ":9883"}, {"listen": "localhost:70000"}, {"token": ""}]
)
def test_impossible_settings_are_refused_by_name(http):
    with pytest.raises(Fatal, match=rf"http\.{next(iter(http))}"):
        load(flags={"http": http})


async def test_a_taken_port_is_explained():
    rig = Rig()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = HttpSettings(listen=f"127.0.0.1:{taken.getsockname()[1]}")
        with pytest.raises(Fatal, match=r"port is taken.*--http"):
            await serve_http(settings, View(rig.engine), Status(), rig.notices).__aenter__()
