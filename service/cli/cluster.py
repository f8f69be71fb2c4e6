"""`planish cluster`."""

from importlib.util import find_spec

from typer import echo

from ..notices import Fatal
from .options import Broker, Cluster, Config, Topics


def require_nats() -> None:
    if not find_spec("nats"):
        raise Fatal("a cluster needs the NATS client: pip install 'planish[cluster]'")


def cluster(broker: Broker = None, cluster: Cluster = None, topic: Topics = None, config: Config = None) -> None:
    """Create the streams that workers share, or move an earlier release's cluster over."""
    import asyncio

    from ..settings import load

    flags = {"broker": {"url": broker}, "cluster": {"url": cluster}, "topics": topic or None}
    settings = load(config, flags, serves=False)
    if not settings.cluster.url:
        raise Fatal("pass --cluster nats://HOST:4222, or set cluster.url, to say where the NATS servers are")
    require_nats()
    from ..cluster.setup import set_up

    echo(asyncio.run(set_up(settings)))
