"""Decides what is smoothed: by a rule, what the source says of itself, a unit, its profile, or else its name."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from .names import PRIVATE, branch_role, holds_secrets, is_anonymous, name_role, names_a_measurement, names_a_quantity
from .profile import GENERIC, Match, Profile, Profiles
from .readings import Evidence, Kind
from .rules import ReadRule, by_priority, globbed
from .samples import Path
from .stamps import TimeFormat
from .topics import has_wildcard, matches
from .units import unit_role
from .vocabulary import VOCABULARY, Role

WHY: dict[Role, str] = {
    "counter": "a counter: name it in a rule with priority = 1 to guard it against dips",
    "identifier": "an identifier",
    "state": "a state or a code",
    "setting": "a setting",
    "peak": "a peak, which smoothing would remove",
    "time": "a point in time",
    "diagnostic": "a diagnostic or metadata",
    "command": "a command",
    "output": "planish's own output",
    "secret": "a secret: only a rule that names it reads it",
    "place": "a position: only a rule that names it reads it",
}
BY: dict[Evidence, str] = {
    "rule": "a rule",
    "description": "its source's description",
    "unit": "its unit",
    "profile": "its vendor's profile",
    "name": "its name",
    "none": "its readings",
}
EXCLUDED = "a rule excludes it"
_KINDS: dict[Role, Kind] = {"measurement": "measurement", "angle": "angle", "counter": "counter"}
_SMOOTHED = (None, "measurement", "angle")
_MOST_SELECTORS = 4096


class Choice(NamedTuple):
    role: Role
    evidence: Evidence
    why: str = ""  # the reason why the field is left alone; empty if it is smoothed
    kind: Kind = "measurement"
    unit: str = ""  # from a rule
    anonymous: bool = False
    doubtful: bool = False  # named like a state, so only a fraction starts a series


class Said(NamedTuple):
    """What a source says of one field."""

    role: Role | None = None
    read_only: bool = False
    unit: str = ""


class Meaning(NamedTuple):
    """What a topic says of a value that has no name of its own."""

    role: Role
    evidence: Evidence
    holds_secrets: bool = False  # so a field whose name says nothing is one


class Selector:
    """Chooses the fields to smooth. Topics with the same profile, rules and meaning of their name share one."""

    def __init__(self, profile: Profile, rules: tuple[ReadRule, ...], meaning: Meaning, why: str) -> None:
        self.profile, self._rules, self._meaning = profile, rules, meaning
        self.why = why  # the reason why whole messages are left alone, if they are
        self.devices = {rule.device for rule in rules}  # the keys that some rule singles out
        self.time: str | None = self._first("time")
        self.key: tuple[str, ...] | None = self._first("key")
        self.decimal: str | None = self._first("decimal")
        zone = self._first("zone")
        self.time_format = TimeFormat(zone and ZoneInfo(zone), self._first("time_unit"))

    def _first(self, option: str) -> Any:
        return next((value for rule in self._rules if (value := getattr(rule, option)) is not None), None)

    @lru_cache(maxsize=16384)  # noqa: B019 - one bound for all selectors
    def choose(self, profile: Profile, path: Path, measurement: str, said: Said, device: Path | None = None) -> Choice:
        """`measurement` is what the message as a whole is called, if it has a name."""
        field, anonymous = ".".join(path), is_anonymous(path)
        named = self._named(path, anonymous, measurement)
        is_unknown = named.evidence == "none" and said == Said()
        if is_unknown and (self._meaning.holds_secrets or any(map(holds_secrets, path))):
            named = Meaning("secret", "name")
        role, evidence, _ = _weighed(profile, field, named, said)
        rule = next((rule for rule in self._rules if rule.covers(field, device)), None)
        if role == "output":
            return Choice(role, evidence, WHY[role])
        if rule is None:
            return Choice(role, "rule", "no rule covers it")
        if globbed(rule.exclude, field):
            return Choice(role, "rule", EXCLUDED)
        asked = role not in _SMOOTHED and _asks_for(rule, field, anonymous, role)
        wanted = asked or role in _SMOOTHED
        if not wanted and (role != "state" or evidence == "description"):
            return Choice(role, evidence, left_alone(role, evidence))
        kind = "binary" if rule.binary else rule.kind or _KINDS.get(role, "measurement")
        evidence = "rule" if asked or rule.kind or rule.binary or globbed(rule.include, field) else evidence
        return Choice(role, evidence, "", kind, rule.unit, anonymous, doubtful=not wanted)

    def names(self, path: Path, device: tuple[str, ...]) -> bool:
        field = ".".join(path)
        rule = next((rule for rule in self._rules if rule.covers(field, device)), None)
        return rule is not None and _spells_out(rule, field, is_anonymous(path))

    def _named(self, path: Path, anonymous: bool, measurement: str) -> Meaning:
        if self._meaning.role in PRIVATE and (anonymous or path in (("x",), ("y",))):
            return self._meaning
        if (own := _by_name(path, in_payload=True)).role in PRIVATE:
            return own
        if role := branch_role(path[:-1]):
            return Meaning(role, "name")
        if path and path[-1].lower() == "state":
            quantity = len(path) > 1 and names_a_quantity(path[-2])
            return _by_name(path, in_payload=False) if quantity else Meaning("state", "name")
        if not anonymous:
            return own
        if measurement and self._meaning.role in ("measurement", "state"):
            return _by_name((measurement,), in_payload=False)
        return self._meaning


def left_alone(role: Role, evidence: Evidence) -> str:
    what, colon, advice = WHY[role].partition(":")
    return f"{what} (going by {BY[evidence]}){colon}{advice}"


def _by_name(names: Sequence[str], in_payload: bool) -> Meaning:
    role = name_role(names, in_payload)
    is_unknown = role == "measurement" and not names_a_measurement(names)
    return Meaning(role, "none" if is_unknown else "name", any(map(holds_secrets, names)))


def _weighed(profile: Profile, field: str, named: Meaning, said: Said) -> Meaning:
    """Each piece of evidence overrules those before it."""
    meaning = named
    if named.role in PRIVATE:
        return named
    role = profile.role(field) if profile.reads(field) else "diagnostic"
    if role == "output" or role in PRIVATE:
        return Meaning(role, "profile")
    if role and not (role == "setting" and said.read_only):
        meaning = Meaning(role, "profile")
    elif named.evidence == "none" and unit_role(profile.unit(field)) == "measurement":
        meaning = Meaning("measurement", "profile")
    elif named.evidence == "none" and profile.unknown == "state":
        meaning = Meaning("state", "profile")
    claims: list[tuple[Role | None, Evidence]] = [(unit_role(said.unit), "unit"), (said.role, "description")]
    for role, evidence in claims:
        # What is said to be measured may still be an angle, a peak, a setting or a diagnostic.
        if role and (role != "measurement" or meaning.role in ("measurement", "counter", "state", "identifier")):
            meaning = Meaning(role, evidence)
    return meaning


def _spelled_out(globs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(glob for glob in globs if "*" not in glob.rpartition(".")[2])


def _spells_out(rule: ReadRule, field: str, anonymous: bool) -> bool:
    return globbed(_spelled_out(rule.field + rule.include), field) or (anonymous and not has_wildcard(rule.topic))


def _asks_for(rule: ReadRule, field: str, anonymous: bool, role: Role) -> bool:
    return (
        _spells_out(rule, field, anonymous)
        or (role not in PRIVATE and globbed(rule.include, field))
        or (anonymous and role in PRIVATE and name_role(rule.topic.split("/"), in_payload=False) == role)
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
            covering = list({*covering, *self._exact[topic]})
        covering = by_priority(self._rules, covering)
        why = "" if covering else "no rule covers it"
        meaning = (
            Meaning(role, "name" if role == branch_role(topic.split("/")) else "profile")
            if role
            else _topic_meaning(topic, profile)
        )
        opened = role in _SMOOTHED or any(self._opens[one] or self._rules[one].kind == role for one in covering)
        if role and not opened:
            binary = role == "state" and any(self._rules[one].binary for one in covering)
            why = why if binary else left_alone(meaning.role, meaning.evidence)
        return self._selector(profile, tuple(covering), meaning, why), device

    def _match(self, topic: str) -> Match:
        match = self._profiles.of_topic(topic)
        if match.role is None and (role := branch_role(topic.split("/"))):
            return Match(match.profile, role)
        return match

    def _new_selector(self, profile: Profile, covering: tuple[int, ...], meaning: Meaning, why: str) -> Selector:
        return Selector(profile, tuple(self._rules[position] for position in covering), meaning, why)


def _topic_meaning(topic: str, profile: Profile) -> Meaning:
    levels = topic.split("/")
    if role := profile.role(levels[-1]):
        return Meaning(role, "profile")
    meaning = _by_name(levels, in_payload=False)
    if meaning.role == "measurement" and levels[-1].lower() == "state" and profile is GENERIC:
        return meaning if len(levels) > 1 and names_a_quantity(levels[-2]) else Meaning("state", "name")
    measures = meaning.evidence == "none" and unit_role(profile.unit(topic)) == "measurement"
    return Meaning("measurement", "profile") if measures else meaning


def device_of(topic: str, named: str | None, path: Path, anonymous: bool) -> str:
    """The topic below which a device would report that it is offline."""
    if named and (path or named != topic):
        return named
    parent, _, last = topic.rpartition("/")
    return parent if parent and (anonymous or last.lower() in VOCABULARY.message_kinds) else topic
