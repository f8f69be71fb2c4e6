"""Where the broker is and how to log in."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import BeforeValidator, Field, FilePath, SecretStr, field_validator, model_validator

from ..options import Duration, Options, near_miss, seconds
from .faults import BrokerError


class Endpoint(Options):
    """A server, and how to log in to it."""

    PORTS: ClassVar[dict[str, int]]  # by scheme, the usual one first

    url: str | None = Field(None, repr=False)
    username: str | None = None
    password: SecretStr | None = None
    password_file: FilePath | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    verify: bool = True
    alpn: str | None = Field(None, pattern=r"^[!-~]{1,255}$")

    @model_validator(mode="before")
    @classmethod
    def _take_login_out_of_url(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(url := given.get("url"), str):
            return given
        scheme, rest = url.split("://", 1) if "://" in url else (next(iter(cls.PORTS)), url)
        if scheme.startswith("ws") and re.match(r"[^/@:]+(:\d+)?/", rest):  # any @ belongs to the path's token
            return given
        login, _, place = rest.rpartition("@")
        username, _, password = map(unquote, login.partition(":"))
        found = {"url": f"{scheme}://{place}", "username": username, "password": password}
        return given | {key: value for key, value in found.items() if value}

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if re.match(r"\w+://[^/?]*,", url):
            raise ValueError("takes one server, not a list")
        try:
            parts = urlsplit(url)
            valid = parts.hostname and parts.hostname.encode("idna") and parts.port != 0
        except ValueError:  # not passed on, as its text may quote a mistyped password
            valid = False
        if not valid:
            example = "{}://localhost:{}".format(*next(iter(cls.PORTS.items())))
            raise ValueError(f"needs a host and, optionally, a port from 1 to 65535, as in {example}")
        if parts.scheme not in cls.PORTS:
            moved = "the NATS servers go in cluster.url or --cluster, and an MQTT broker here (see the changelog)"
            raise ValueError(
                moved if parts.scheme == "nats" else f"unknown scheme: {near_miss(parts.scheme, cls.PORTS)}"
            )
        return url

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if (self.ca_file or self.cert_file or self.alpn) and self.parts.scheme in ("mqtt", "ws"):
            raise ValueError("ca_file, cert_file and alpn need a url that starts with mqtts:// or wss://")
        return self

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.url or "")

    @property
    def host(self) -> str:
        return self.parts.hostname or ""

    @property
    def port(self) -> int:
        return self.parts.port or self.PORTS[self.parts.scheme]

    @property
    def address(self) -> str:
        """Safe to show: a WebSocket URL's path may hold a token."""
        return f"{self.parts.scheme}://{self.parts.netloc}"

    def read_password(self) -> str | None:
        """A file is read at each connection, so that its password can be changed while the daemon runs."""
        if not self.password_file:
            return self.password.get_secret_value() if self.password else None
        try:
            return self.password_file.read_text("utf-8-sig", "replace").rstrip("\r\n")
        except OSError as error:
            raise BrokerError(f"cannot read broker.password_file: {error.strerror}", lasting=True) from None


class BrokerSettings(Endpoint):
    """With no url, the embedded broker is started."""

    PORTS: ClassVar = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}

    protocol: Annotated[Literal["auto", "5", "3.1.1"], BeforeValidator(str)] = "auto"
    client_id: str | None = Field(None, pattern=r"^[\w.:@-]{1,128}$")  # None: made up once, and kept in the store
    qos: int = Field(1, ge=0, le=1)
    max_inflight: int | None = Field(None, ge=1, le=65535)  # None: found out
    gather: Annotated[float, BeforeValidator(seconds), Field(ge=0, le=1)] = 0.02
    lag_warning: Duration = 5
    keep_alive: Annotated[Duration, Field(ge=1, le=65535)] = 20
    session_expiry: Annotated[Duration, Field(ge=1, lt=2**32)] = 86400
    silence_warning: Duration = 60
    announce: bool = True
    watch_drops: bool = True
    embedded: bool = True
    embedded_port: int = Field(1883, ge=0, le=65535)

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.url or f"mqtt://127.0.0.1:{self.embedded_port}")

    @property
    def versions(self) -> list[str]:
        """Those to try, in order."""
        return ["3.1.1"] if self.url is None else ["5", "3.1.1"] if self.protocol == "auto" else [self.protocol]
