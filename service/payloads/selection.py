"""Decides what is smoothed: rules first, then what a device declares, then its profile, then the name."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from .names import branch_role, is_anonymous, name_role, names_a_quantity
from .profile import GENERIC, Match, Profile, Profiles
from .readings import Kind
from .rules import ReadRule, globbed
from .samples import Path
from .stamps import TimeFormat
from .topics import has_wildcard, matches
from .vocabulary import VOCABULARY, Role

WHY: dict[Role, str] = {
    "counter": "a counter: name it in a rule to guard it against dips",
    "identifier": "an identifier",
    "state": "a state or a code",
    "setting": "a setting",
    "peak": "a peak, which smoothing would remove",
    "time": "a point in time",
    "diagnostic": "a diagnostic or metadata",
    "command": "a command",
    "output": "planish's own output",
}
_KINDS: dict[Role, Kind] = {"measurement": "measurement", "angle": "angle", "counter": "counter"}
_SMOOTHED = (None, "measurement", "angle")
_MOST_SELECTORS = 4096


class Choice(NamedTuple):
    why: str = ""  # the reason why the field is left alone; empty if it is smoothed
    kind: Kind = "measurement"
    unit: str = ""  # from a rule
    usual_unit: str = ""  # from the profile
    anonymous: bool = False
    doubtful: bool = False  # named like a state, so only a fraction starts a series


class Selector:
    """Chooses the fields to smooth. Topics with the same profile, rules and meaning of their name share one."""

    def __init__(self, profile: Profile, rules: tuple[ReadRule, ...], role: Role, why: str) -> None:
        self.profile, self._rules, self._role = profile, rules, role
        self.why = why  # the reason why whole messages are left alone, if they are
        self.time: str | None = self._first("time")
        self.key: tuple[str, ...] | None = self._first("key")
        self.decimal: str | None = self._first("decimal")
        zone = self._first("zone")
        self.time_format = TimeFormat(zone and ZoneInfo(zone), self._first("time_unit"))

    def _first(self, option: str) -> Any:
        return next((value for rule in self._rules if (value := getattr(rule, option)) is not None), None)

    @lru_cache(maxsize=16384)  # noqa: B019 - one bound for all selectors
    def choose(self, profile: Profile, path: Path, measurement: str, declared: Role | None) -> Choice:
        """`measurement` is what the message as a whole is called, if it has a name."""
        field, anonymous = ".".join(path), is_anonymous(path)
        role = profile.role(field) if profile.reads(field) else "diagnostic"
        role = role or branch_role(path[:-1]) or self._named(path, anonymous, measurement)
        # A declared measurement may still be an angle, a peak or a diagnostic.
        if declared and (declared != "measurement" or role in ("counter", "state")) and role != "output":
            role = declared
        rule = next((rule for rule in self._rules if globbed(rule.field, field)), None)
        if role == "output":
            return Choice(WHY[role])
        if rule is None:
            return Choice("no rule covers it")
        if globbed(rule.exclude, field):
            return Choice("a rule excludes it")
        wanted = role in _SMOOTHED or _asks_for(rule, field, anonymous, role)
        if not wanted and role != "state":
            return Choice(WHY[role])
        kind = "binary" if rule.binary else rule.kind or _KINDS.get(role, "measurement")
        return Choice("", kind, rule.unit, profile.unit(field), anonymous, doubtful=not wanted)

    def _named(self, path: Path, anonymous: bool, measurement: str) -> Role:
        if path and path[-1].lower() == "state":
            quantity = len(path) > 1 and names_a_quantity(path[-2])
            return name_role(path, in_payload=False) if quantity else "state"
        if not anonymous:
            return name_role(path, in_payload=True)
        if measurement and self._role in ("measurement", "state"):
            return name_role((measurement,), in_payload=False)
        return self._role


def _asks_for(rule: ReadRule, field: str, anonymous: bool, role: Role) -> bool:
    spelled_out = tuple(glob for glob in rule.field if "*" not in glob.rpartition(".")[2])
    return (
        globbed(spelled_out, field)
        or globbed(rule.include, field)
        or (anonymous and not has_wildcard(rule.topic))
        or role == rule.kind
        or (role == "state" and rule.binary)
    )


class Selectors:
    def __init__(self, rules: Sequence[ReadRule], profiles: Profiles) -> None:
        self._rules, self._profiles = rules, profiles
        self._wild = [(position, rule.topic) for position, rule in enumerate(rules) if has_wildcard(rule.topic)]
        self._exact: dict[str, list[int]] = {}
        for position, rule in enumerate(rules):
            self._exact.setdefault(rule.topic, []).append(position)
        # A rule opens up a command or diagnostic topic only if its own filter spells such a topic out.
        self._opens = [self._match(rule.topic).role not in _SMOOTHED for rule in rules]
        self._selector = lru_cache(_MOST_SELECTORS)(self._new_selector)

    def of_topic(self, topic: str) -> tuple[Selector, str | None]:
        """A topic's selector, and its device if a profile says which."""
        profile, role, device = self._match(topic)
        covering = [position for position, wild in self._wild if matches(wild, topic)]
        if topic in self._exact:
            covering = sorted({*covering, *self._exact[topic]})
        why = "" if covering else "no rule covers it"
        if role is None:
            role = _topic_role(topic.split("/"), profile)
        elif role not in _SMOOTHED and not any(self._opens[one] or self._rules[one].kind == role for one in covering):
            binary = role == "state" and any(self._rules[one].binary for one in covering)
            why = why if binary else WHY[role]
        return self._selector(profile, tuple(covering), role, why), device

    def _match(self, topic: str) -> Match:
        match = self._profiles.of_topic(topic)
        if match.role is None and (role := branch_role(topic.split("/"))):
            return Match(match.profile, role)
        return match

    def _new_selector(self, profile: Profile, covering: tuple[int, ...], role: Role, why: str) -> Selector:
        return Selector(profile, tuple(self._rules[position] for position in covering), role, why)


def _topic_role(levels: list[str], profile: Profile) -> Role:
    role = profile.role(levels[-1]) or name_role(levels, in_payload=False)
    if role == "measurement" and levels[-1].lower() == "state" and profile is GENERIC:
        return role if len(levels) > 1 and names_a_quantity(levels[-2]) else "state"
    return role


def device_of(topic: str, named: str | None, path: Path, anonymous: bool) -> str:
    """The topic below which a device would report that it is offline."""
    if named and (path or named != topic):
        return named
    parent, _, last = topic.rpartition("/")
    return parent if parent and (anonymous or last.lower() in VOCABULARY.message_kinds) else topic
