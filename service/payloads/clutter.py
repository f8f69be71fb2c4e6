"""Which series say little that a home's owner wants to see: a device's own health, and the same quantity again."""

import re

from .profile import Profile
from .readings import Source
from .rules import globbed
from .vocabulary import VOCABULARY

_SCALE = re.compile(r"(?<=/t)[CF]$|(?i:(?:(?<=temp)|(?<=temperature))_?[cf]$)")
_HEALTH = re.compile(
    r"(?:^|[/_])(?:batt(?:ery)?(?:[/_]?(?:level|percent(?:age)?|pct|mv|v))?|rssi|snr|lqi|link_?quality|free_?heap|"
    r"signal_?strength|wi_?fi[/_]?(?:signal|strength|quality)\w*)$"
)


def _address(source: Source) -> str:
    return "/".join([source.topic, *source.key, *source.path])


def without_scale(name: str) -> str:
    """The same for a temperature in °C and in °F."""
    return _SCALE.sub("", name)


def quantity(source: Source, profile: Profile) -> str:
    """The same for all copies: sent on two topics, or in both °C and °F."""
    if not profile.name:  # with no vendor to say otherwise, "a/b" and the field "b" of "a" are different things
        return f"{len(source.path)} {without_scale(_address(source))}"
    address = _address(source)
    for part in profile.copies:
        address = address.replace(part, "", 1)
    return without_scale(address)


def is_about_its_device(source: Source, profile: Profile) -> bool:
    address = _address(source)
    levels = address.lower().split("/")
    if len(levels) > 1 and levels[-1] in VOCABULARY.carriers:
        levels.pop()
    return globbed(profile.minor, address) or _HEALTH.search("/".join(levels[-2:])) is not None
