"""What can be told of an existing series from the rules and the descriptions, without a message."""

from contextlib import suppress

from msgspec.structs import replace

from . import clutter
from .entities import UNDECLARED, WHOLE, Original, declared_for
from .interpreter import Interpreter
from .names import PRIVATE
from .profile import Profile
from .readings import Source
from .samples import Refusal
from .selection import Said
from .units import spelled


class Inspector:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter

    def is_private(self, source: Source) -> bool:
        """Whether an existing series is of a secret or a position."""
        try:
            selector, _ = self._interpreter.selector(source.topic)
        except Refusal:
            return False
        return selector.choose(selector.profile, source.path, "", Said(), source.key).role in PRIVATE

    def is_rekeyed(self, source: Source) -> bool:
        """Whether the rules give its topic another `key` than it was last read with."""
        try:
            return self._interpreter.selector(source.topic)[0].key != source.rule_key
        except Refusal:
            return False

    def original(self, source: Source) -> Original:
        return self._interpreter.entities.original(source.topic, source.path)

    def quantity(self, source: Source) -> str:
        """The same for series that are copies of each other."""
        topic = self._interpreter.entities.filter_for(source.topic)
        return clutter.quantity(replace(source, topic=topic), self._profile(source))

    def is_diagnostic(self, source: Source) -> bool:
        described = self._interpreter.entities.describe(source.topic, source.path)
        is_said = described.diagnostic or described.device_class in ("battery", "signal_strength")
        return is_said or clutter.is_about_its_device(source, self._profile(source))

    def streamed_from(self, source: Source) -> str | None:
        """If it is Statestream's copy of a sensor that is read first-hand: that sensor's topic."""
        if self._profile(source).name == "statestream":
            entities = self._interpreter.entities
            topic = entities.topic_behind(entities.describe(source.topic, source.path).name)
            with suppress(Refusal):
                if topic and not self._interpreter.selector(topic)[0].why:
                    return topic
        return None

    def is_named(self, source: Source) -> bool:
        """Whether a rule spells it out, and does not merely cover it."""
        return self._interpreter.selector(source.topic)[0].names(source.path, source.key)

    def is_read(self, source: Source) -> bool:
        """Whether an existing series would still get readings. Without its messages there is doubt, and it stays."""
        try:
            selector, _ = self._interpreter.selector(source.topic)
        except Refusal:
            return False
        if selector.why or self._interpreter.is_own(source.topic):
            return False
        entity = declared_for(self._interpreter.entities.declared(source.topic), source.path)
        profile, unit = self._profile(source), spelled(entity.description.unit)
        # Its unit may have come with its readings, and then was evidence, or else from a rule.
        claims = (Said(entity.role, entity.read_only, one) for one in {unit, unit or source.unit})
        choices = [selector.choose(profile, source.path, "", said, source.key) for said in claims]
        if not all(choice.why for choice in choices):
            return True
        # A profile that only its messages show may have overruled its name.
        return entity is UNDECLARED and source.evidence not in ("rule", None) and choices[0].evidence != "rule"

    def _profile(self, source: Source) -> Profile:
        whole = self._interpreter.entities.declared(source.topic).get(WHOLE, UNDECLARED)
        return self._interpreter.profile_named(whole.profile) or self._interpreter.selector(source.topic)[0].profile
