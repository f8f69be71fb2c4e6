"""Keeps secrets out of the journal's Sparkplug messages, in which a metric may have only an alias."""

from itertools import accumulate

from ..payloads.formats.sparkplug import Address, Birth, Nodes, Sparkplug, wire
from ..payloads.rules import Limits
from ..payloads.selection import Said, Selector
from ..payloads.units import spelled
from .redaction import is_hidden

_MOST_METRICS = 4000  # every entry of the journal holds them all


class SparkplugRedactor:
    def __init__(self, limits: Limits, hidden: Nodes) -> None:
        """`hidden` has the births cut down to the metrics that may be hidden. It is kept up to date."""
        self._births = Sparkplug(limits, hidden, _MOST_METRICS)

    def redacted(self, sender: Address, payload: bytes, selector: Selector | None) -> bytes:
        """As `Redactor.redacted`. With no selector the message stays whole."""
        if not selector:
            self._remember(sender, Birth())
            return payload
        message = wire().decode(payload)
        message.DiscardUnknownFields()  # texts, files, data sets: the schema has only what carries readings
        birth, metrics = self._births.named(sender, message)
        for name, metric, _ in metrics:
            is_secret = name and _hides(selector, name, birth.types[name][1] if name in birth.types else "")
            if is_secret and not metric.HasField("template_value"):
                metric.ClearField("value")
                metric.is_null = True
        if sender.verb == "BIRTH":
            self._remember(sender, _cut_down(birth, selector))
        return payload if (redacted := bytes(message.SerializeToString())) == payload else redacted

    def _remember(self, sender: Address, birth: Birth) -> None:
        """A birth with nothing to hide still ends the one before."""
        if sender.verb == "BIRTH" and (birth.types or sender.node in self._births.nodes):
            self._births.keep(sender, birth)


def _hides(selector: Selector, name: str, unit: str) -> bool:
    """bdSeq tells which session a death belongs to."""
    said = Said(unit=unit and spelled(unit))
    return name != "bdSeq" and is_hidden(selector.choose(selector.profile, (name,), "", said))


def _cut_down(birth: Birth, selector: Selector) -> Birth:
    """To the metrics that are hidden, or would be without their unit, and the templates that they lie in."""
    types = {
        name: (datatype, unit)
        for name, (datatype, unit) in birth.types.items()
        if _hides(selector, name, unit) or _hides(selector, name, "")
    }
    enclosing = {part for name in types for part in accumulate(name.split("/"), "{}/{}".format)}
    return Birth({alias: name for alias, name in birth.names.items() if name in enclosing}, types)
