"""Where HTTP listens, and who may use it."""

from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, SecretStr, field_validator, model_validator

from ..options import Options


def split_address(address: str) -> tuple[str, int | None]:
    """The host, in lower case, and the port of "host:port" or "[::1]:port". The host is empty if they are malformed."""
    try:
        parts = urlsplit(f"//{address}")
        return (parts.hostname or "" if parts.netloc == address and "@" not in address else ""), parts.port
    except ValueError:
        return "", None


def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := as_ip(host)) else host == "localhost"


class HttpSettings(Options):
    listen: str = "127.0.0.1:9883"
    token: SecretStr | None = Field(None, min_length=1)
    public: bool = False
    hosts: tuple[str, ...] = ()  # further names by which it may be asked for; "*" is any
    metrics_series: NonNegativeInt = 1000

    @field_validator("listen")
    @classmethod
    def _check_address(cls, listen: str) -> str:
        host, port = split_address(listen)
        if not host or port is None:
            raise ValueError('needs a host and a port from 0 to 65535, as in "127.0.0.1:9883" or "[::1]:9883"')
        return listen

    @model_validator(mode="after")
    def _refuse_exposure(self) -> Self:
        if not (is_loopback(self.host) or self.token or self.public):
            raise ValueError(
                f"listening on {self.listen} would show your sensors to the network: "
                "set http.token (PLANISH_HTTP__TOKEN), "
                "or http.public (PLANISH_HTTP__PUBLIC=true) if anyone there may see them"
            )
        return self

    @property
    def host(self) -> str:
        return split_address(self.listen)[0]

    @property
    def port(self) -> int:
        return split_address(self.listen)[1] or 0
