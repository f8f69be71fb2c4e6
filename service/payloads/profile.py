"""What is particular to a vendor, read from TOML files."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec

from ..notices import Fatal
from .rules import globbed
from .vocabulary import Role

_BUILT_IN = Path(__file__).parent / "profiles"
_TOKEN = re.compile(r"^#/|/#|\[[^]]+\]|.")
_WILDCARDS = {
    "#/": "(?:.*/)?",
    "/#": "(?:/.*)?",
    "#": ".*",
    "+": "[^/]*",
    "*": "[^/]*",
    "{": "(?P<device>",
    "}": ")",
}


class Profile(msgspec.Struct, forbid_unknown_fields=True, eq=False):
    """docs/devices.md describes the keys."""

    name: str = ""
    topics: tuple[str, ...] = ()
    has: tuple[Annotated[tuple[str, ...], msgspec.Meta(min_length=1)], ...] = ()
    time: str | None = None
    key: tuple[str, ...] = ()
    rows: bool = False
    lists: bool = False
    unknown: Literal["measurement", "state"] = "measurement"
    only: tuple[str, ...] = ()
    otherwise: str = ""
    repeat_window: Annotated[float, msgspec.Meta(ge=0, le=3600)] = 0.0
    cached: bool = False
    on_change: bool = False
    gateway: str = ""
    copies: tuple[str, ...] = ()
    minor: tuple[str, ...] = ()
    topic_roles: dict[Role, tuple[str, ...]] = {}
    field_roles: dict[Role, tuple[str, ...]] = {}
    units: dict[str, str] = {}

    def role(self, field: str) -> Role | None:
        return next((role for role, globs in self.field_roles.items() if globbed(globs, field)), None)

    def reads(self, field: str) -> bool:
        return not self.only or globbed(self.only, field)

    def gateway_of(self, topic: str) -> str:
        return f"{topic.partition('/')[0]}/{self.gateway}" if self.gateway else ""

    def unit(self, name: str) -> str:
        return next((unit for glob, unit in self.units.items() if fnmatchcase(name, glob)), "")


GENERIC = Profile()


class Match(NamedTuple):
    profile: Profile
    role: Role | None = None
    device: str | None = None


_NO_MATCH = Match(GENERIC)


class ProfileFile(NamedTuple):
    """One that has been read. It can stand in for a folder, on a machine that lacks it."""

    path: Path
    text: str


def profile_files(places: Iterable[Path | ProfileFile]) -> list[ProfileFile]:
    """The first of each name."""
    files: dict[str, ProfileFile] = {}
    for place in places:
        if isinstance(place, ProfileFile):
            files.setdefault(place.path.stem, place)
        elif not Path(place).is_dir():
            raise Fatal(f"profiles: {place} is not a folder")
        else:
            paths = sorted(Path(place).glob("*.toml"))
            files |= {path.stem: _read(path) for path in paths if path.stem not in files}
    return list(files.values())


def _read(path: Path) -> ProfileFile:
    try:
        return ProfileFile(path, path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise Fatal(f"profile {path}: {error}") from None


class Profiles:
    def __init__(self, folders: Sequence[Path | ProfileFile]) -> None:
        """The user's profiles come first, and replace built-in ones of the same name. Fatal names a faulty one."""
        self._patterns: list[tuple[re.Pattern[str], Profile, Role | None]] = []
        self._by_level: defaultdict[str, list[int]] = defaultdict(list)  # spares a new topic most of the patterns
        self._signs: list[tuple[list[list[str]], Profile]] = []
        self.by_name: dict[str, Profile] = {}
        for path, text in profile_files([*folders, _BUILT_IN]):
            try:
                self._add(msgspec.convert(tomllib.loads(text) | {"name": path.stem}, Profile))
            except (ValueError, re.error) as error:
                raise Fatal(f"profile {path}: {error}") from None
        self._first_signs = {signs[0][0] for signs, _ in self._signs}

    def _add(self, profile: Profile) -> None:
        self.by_name[profile.name] = profile
        self._signs += [([field.split(".") for field in fields], profile) for fields in profile.has]
        for role, patterns in (*profile.topic_roles.items(), (None, profile.topics)):
            for pattern in patterns:
                literal = [level for level in re.sub("[{}]", "", pattern).split("/") if not re.search(r"[+#*[]", level)]
                self._by_level[max(literal, key=len, default="")].append(len(self._patterns))
                self._patterns.append((re.compile(_TOKEN.sub(_translated, pattern), re.DOTALL), profile, role))

    def of_topic(self, topic: str) -> Match:
        candidates = {position for level in ("", *topic.split("/")) for position in self._by_level.get(level, ())}
        for position in sorted(candidates):
            pattern, profile, role = self._patterns[position]
            if match := pattern.fullmatch(topic):
                return Match(profile, role, match.groupdict().get("device"))
        return _NO_MATCH

    def of_document(self, document: object) -> Profile | None:
        record = _first(document)
        if isinstance(record, dict) and not self._first_signs.isdisjoint(record):
            for signs, profile in self._signs:
                if all(_has(record, path) for path in signs):
                    return profile
        return None


def _translated(token: re.Match[str]) -> str:
    text = token[0]
    return _WILDCARDS.get(text) or (text if len(text) > 1 else re.escape(text))


def _first(node: object) -> object:
    return node[0] if isinstance(node, list) and node else node


def _has(node: object, path: list[str]) -> bool:
    for name in path:
        node = _first(node)
        if not isinstance(node, dict) or name not in node:
            return False
        node = node[name]
    return True
