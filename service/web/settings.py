"""Where HTTP listens, and who may use it."""

from ..options import Options


class HttpSettings(Options):
    listen: str = "127.0.0.1:9883"
