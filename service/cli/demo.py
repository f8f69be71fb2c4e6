"""`planish demo` and `planish simulate`."""

from typing import Annotated

from typer import Option

from .run import Config, Http


def demo(http: Http = None) -> None:
    """Watch simulated sensors being smoothed. It needs no broker and leaves nothing behind."""
    from ..demo import main

    main.run(http)


def simulate(
    broker: Annotated[str | None, Option(metavar="URL", show_default="mqtt://127.0.0.1:1883")] = None,
    config: Config = None,
) -> None:
    """Publish the demo's noisy sensors to a broker, under demo/."""
    from ..daemon import run_until_signalled
    from ..demo import sensors
    from ..notices import Notices
    from ..settings import load

    settings, notices = load(config, {"broker": {"url": broker}}).broker, Notices()
    run_until_signalled(
        sensors.simulate(settings, lambda fault: notices.refuse("broker", settings.address, str(fault)))
    )
