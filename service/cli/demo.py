"""`planish demo` and `planish simulate`."""

from .options import Config, Destination, Http


def demo(http: Http = None) -> None:
    """Watch simulated sensors being smoothed. It needs no broker and leaves nothing behind."""
    from ..demo import main

    main.run(http)


def simulate(broker: Destination = None, config: Config = None) -> None:
    """Publish the demo's noisy sensors to a broker, under demo/."""
    from ..demo import sensors
    from ..notices import Notices
    from ..runtime.process import run_until_signalled
    from ..settings import load

    settings, notices = load(config, {"broker": {"url": broker}}, serves=False).broker, Notices()
    run_until_signalled(
        sensors.simulate(settings, lambda fault: notices.refuse("broker", settings.address, str(fault)))
    )
