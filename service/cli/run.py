"""`planish run` and `planish check`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from ..notices import Fatal, Notices

Config = Annotated[Path | None, Option(metavar="FILE", envvar="PLANISH_CONFIG", help="Settings, in TOML.")]
Http = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Where the page and metrics listen.", show_default="127.0.0.1:9883")
]


def require_nats() -> None:
    if not find_spec("nats"):
        raise Fatal("a nats:// broker needs the NATS client: pip install 'planish[cluster]'")


def run(
    broker: Annotated[
        str | None, Option(metavar="URL", help="Such as mqtt://host:1883.", show_default="an embedded broker")
    ] = None,
    topic: Annotated[
        list[str] | None, Option(metavar="FILTER", help="What to subscribe to; may be repeated.", show_default="#")
    ] = None,
    pipeline: Annotated[
        str | None, Option(metavar="SPEC", help="Stages with commas, such as 3RH,spline.", show_default="auto")
    ] = None,
    config: Config = None,
    state_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Where filters are saved.", show_default="your state folder")
    ] = None,
    http: Http = None,
    home_assistant: Annotated[
        bool, Option("--home-assistant", help="Make each smoothed series appear in Home Assistant.")
    ] = False,
) -> None:
    """Smooth MQTT topics, and publish the results under smooth/."""
    from .. import daemon, settings

    flags = {
        "broker": {"url": broker},
        "topics": topic or None,
        "pipeline": pipeline,
        "state": {"dir": state_dir},
        "http": {"listen": http},
        "home_assistant": {"discovery": home_assistant or None},
    }
    loaded, serve = settings.load(config, flags), daemon.serve
    if loaded.broker.parts.scheme == "nats":
        require_nats()
        from ..cluster.worker import serve
    daemon.run_until_signalled(serve(loaded))


def check(config: Config = None) -> None:
    """Check the settings without connecting, and show what they would do."""
    from ..engine import Engine
    from ..settings import load

    settings = load(config)
    if settings.broker.parts.scheme == "nats":
        from ..cluster import routing

        routing.check(settings)
    directory = Engine(settings, Notices(), "").directory
    echo(f"broker: {settings.broker.address}{'' if settings.broker.url else ' (embedded)'}")
    echo(f"subscriptions: {', '.join(settings.subscriptions)}")
    for position, rule in enumerate(settings.all_rules):
        pipeline = directory.lane(
            position if position < len(settings.rules) else -1, rule.kind or "measurement"
        ).pipeline
        delay = f"a delay of up to {pipeline.delay} samples" if pipeline.delay else "no delay"
        echo(f"topic {rule.topic}, field {', '.join(rule.field)}: {pipeline.label}, with {delay}")
    echo("The settings are valid.")
