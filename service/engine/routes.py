"""Where the rules send their outputs, and the settings that cannot work together."""

from functools import lru_cache
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from ..options import overridden
from ..payloads.formats import sparkplug
from ..payloads.rules import by_priority
from ..payloads.topics import cover, has_wildcard, matches, overlap
from .naming import OWN_PREFIX
from .templates import Template

if TYPE_CHECKING:
    from .settings import EngineSettings, Output, Rule

SUMMARY_FIELDS = frozenset({"min", "max", "count"})

_NOT_IN_A_MIRROR = {"fields": (), "every": None, "dead_band": 0, "min_interval": None}
_MOST_REMEMBERED = 1 << 17  # topics


class Route(NamedTuple):
    """A rule with the defaults filled in."""

    name: str  # as an error message calls it
    rule: "Rule"
    output: "Output"
    template: Template

    @property
    def is_mirror(self) -> bool:
        return self.output.format == "mirror"

    @property
    def joins_a_mirror(self) -> bool:
        """Its series go into the mirror of their topic, if there is one, unless it asks for outputs of their own."""
        return self.is_mirror or not self.rule.output.model_fields_set & {"format", "topic", *_NOT_IN_A_MIRROR}

    @property
    def takes_whole_messages(self) -> bool:
        return "*" in self.rule.field and self.rule.device is None


def _as_mirrored(output: "Output") -> "Output":
    return output.model_copy(update={"format": "mirror", **_NOT_IN_A_MIRROR})


class Routes:
    def __init__(self, settings: "EngineSettings") -> None:
        self._settings, self._subscriptions = settings, settings.subscriptions
        rules = settings.all_rules
        self.all = [self.of(rule, at) for at, rule in enumerate(rules)]
        self._in_order = [self.all[at] for at in by_priority(rules, range(len(rules)))]
        self.has_mirrors = any(route.is_mirror for route in self.all)
        self._remembered = lru_cache(_MOST_REMEMBERED)(self._find_mirror)

    def of(self, rule: "Rule", position: int = -1) -> Route:
        default, own = self._settings.output, rule.output
        output: Output = overridden(default, own)
        output = _as_mirrored(output) if output.format == "mirror" else output
        names_field = bool(own.topic) and output.format != "mirror" and not any(map(_is_glob, rule.field))
        name = f"rules[{position}].output" if 0 <= position < len(self._settings.rules) else "output"
        return Route(name, rule, output, Template(default.prefix, output.topic or "", names_field))

    def into(self, rule: "Rule", mirror: Route | None) -> Route:
        """The route of a rule's series on a topic that has this mirror, or none."""
        route = self.of(rule)
        if mirror and route.joins_a_mirror:
            return route._replace(output=_as_mirrored(route.output), template=mirror.template)
        if route.is_mirror:  # an earlier rule has taken the topic's messages
            return route._replace(output=route.output.model_copy(update={"format": "json"}))
        return route

    def mirror_of(self, topic: str) -> Route | None:
        """A topic past the limit is never read, and must not fill the memory."""
        return self._remembered(topic) if len(topic) <= self._settings.limits.topic_bytes else None

    def _find_mirror(self, topic: str) -> Route | None:
        """A Sparkplug birth or death goes with its sender's data."""
        sender = sparkplug.address(topic)
        for one in {topic: None, sender.topic if sender else topic: None}:
            for route in self._in_order if self.has_mirrors else ():
                if (route.is_mirror or route.takes_whole_messages) and matches(route.rule.topic, one):
                    if route.is_mirror:
                        return route
                    break
        return None

    def echoes(self) -> list[str]:
        """Filters for the outputs, outside the prefix, that a subscription would bring back."""
        return list(dict.fromkeys(echo for route in self.all for echo, _ in self._echoes(route)))

    def _echoes(self, route: Route) -> list[tuple[str, str]]:
        """Pairs of a filter for its outputs and a subscription."""
        pairs = []
        for pattern in _filters(route):
            if not pattern.startswith(f"{route.template.prefix}/"):
                starts = "" if has_wildcard(pattern[0]) else (pattern.partition("/")[0], "+", "#")
                alike = (wanted for wanted in self._subscriptions if wanted.startswith(starts))
                pairs += [(pattern, wanted) for wanted in alike if cover(pattern, wanted)]
        return pairs

    def check(self) -> None:
        """Raise a ValueError that names the fault."""
        for route in self.all:
            _check_output(route, self._settings.output if route.name == "output" else route.rule.output)
            if route.template.text:
                self._check_template(route)
        if self.has_mirrors:
            self._check_delays()
            self._check_mirror_topics()
        self._check_collisions()

    def _check_template(self, route: Route) -> None:
        covered, start = route.rule.topic, f"{route.name}.topic"
        if not covered.endswith("#") and route.template.deepest_level() > covered.count("/") + 1:
            raise ValueError(f"{start}: {covered!r} has no level {route.template.deepest_level()}")
        if any(pattern.startswith("$") or pattern.partition("/")[0] == OWN_PREFIX for pattern in _filters(route)):
            raise ValueError(
                f"{start}: topics under $ are the broker's, and those under {OWN_PREFIX}/ the daemon's own"
            )
        if lacking := route.template.lacks(covered):
            raise ValueError(f"{start}: the topics of {covered!r} would collide on one output topic: add {lacking}")
        if route.is_mirror and (level := route.template.run_together(covered)):
            raise ValueError(
                f"{start}: two topics of {covered!r} could collide on {level!r}: put a / between its parts"
            )
        for pattern, wanted in self._echoes(route):
            # A subscription to everything gives up a branch with a name of its own, as it does the prefix.
            if has_wildcard(pattern[0]) or not has_wildcard(wanted[0]):
                raise ValueError(f"{start}: outputs would loop back in through {wanted!r}: start it with another level")

    def _check_delays(self) -> None:
        mirrored = [route for route in self.all if route.is_mirror]
        for first, second in combinations(self._in_order, 2):
            if not first.takes_whole_messages and cover(first.rule.topic, second.rule.topic):
                mirrored += [
                    one for one in (first, second) if one.joins_a_mirror and first.is_mirror | second.is_mirror
                ]
        for route in mirrored:
            if late := [stage.label for stage in route.rule.pipeline or self._settings.pipeline if stage.delay]:
                raise ValueError(
                    f"{route.name}: a mirror answers each message at once, but {late[0]} has a delay: "
                    "choose a pipeline without one, such as auto"
                )

    def _check_mirror_topics(self) -> None:
        """Two series that meet on a topic get a suffix, but the messages of two mirrors would mingle unnoticed."""
        if not any(route.template.text for route in self.all):
            return
        mirrors = [(route, route.template.filled(route.rule.topic)) for route in self._in_order if route.is_mirror]
        for (first, one), (second, other) in combinations(mirrors, 2):
            if (where := overlap(one, other)) and not _is_one_input(first, second, where):
                raise ValueError(
                    f"{second.name}: its mirror and that of {first.name} could collide on {where!r}: "
                    "start one of the two topics with another level"
                )

    def _check_collisions(self) -> None:
        owners: dict[str, tuple[Route, tuple[str, str]]] = {}
        for route in (route for route in self.all if route.template.text):
            for field in ["*"] if route.is_mirror else route.rule.field:
                field = "+" if _is_glob(field) else field
                topic = route.template.filled(route.rule.topic, (), None if route.is_mirror else field or None)
                other, source = owners.setdefault(topic, (route, (route.rule.topic, field)))
                if source != (route.rule.topic, field):
                    whose = "its fields" if other is route else f"it and {other.name}"
                    raise ValueError(
                        f"{route.name}.topic: {whose} would collide on {topic!r}: add {{topic}} or {{field}}"
                    )


def _is_one_input(first: Route, second: Route, outputs: str) -> bool:
    """Whether these output topics of two mirrors stand for the same input topics in both, which only the first gets."""
    if not (shared := overlap(first.rule.topic, second.rule.topic)):
        return False
    levels = enumerate(shared.split("/"))
    example = "/".join(f"{level}{at}" if has_wildcard(level) else level for at, level in levels)
    is_alike = first.template.filled(example) == second.template.filled(example)
    return shared == second.rule.topic or (is_alike and first.template.filled(shared) == outputs)


def _is_glob(field: str) -> bool:
    return not set(field).isdisjoint("*?[")


def _filters(route: Route) -> list[str]:
    return list(route.template.filters(route.rule.topic, not route.is_mirror)) if route.template.text else []


def _check_output(route: Route, given: "Output") -> None:
    """What a mirror merely inherits from the defaults is passed over, but what it is given is refused."""
    output = route.output
    if SUMMARY_FIELDS.intersection(output.fields) and not output.every:
        raise ValueError(f'{route.name}: the fields min, max and count need a window, such as every = "1s"')
    if not route.is_mirror:
        return
    if unfit := [key for key in _NOT_IN_A_MIRROR if getattr(given, key)]:
        raise ValueError(
            f'{route.name}: a mirror is one whole message for each input, so {unfit[0]} needs format = "json"'
        )
    if "{field}" in (given.topic or "") or "{key}" in (given.topic or ""):
        raise ValueError(
            f"{route.name}.topic: a mirror holds all of a message's fields, so it has no {{field}} or {{key}}"
        )
