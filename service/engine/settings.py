"""The settings that decide what the engine publishes."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..options import ONE_OR_MORE, Duration, Options, merged, seconds
from ..payloads import Limits, ReadRule, TopicFilter
from ..payloads.declarations import companions
from ..pipeline.spec import Stages, parse, treats
from .naming import OWN_PREFIX as OWN_PREFIX
from .routes import Routes
from .templates import TemplateText
from .titles import Title


def _check_prefix(prefix: str) -> str:
    prefix = prefix.removesuffix("/")
    if not prefix or not prefix.isprintable() or prefix.startswith("$") or {"+", "#"} & set(prefix):
        raise ValueError('a prefix is a topic without wildcards, such as "smooth"')
    if prefix.split("/")[0] == OWN_PREFIX:
        raise ValueError(f"{OWN_PREFIX}/ holds the daemon's own topics: choose another prefix")
    return prefix


def _read_timer(given: object) -> object:
    return given if given in ("auto", "never") else seconds(given)


Prefix = Annotated[str, AfterValidator(_check_prefix)]
Timer = Annotated[Literal["auto", "never"] | Duration, BeforeValidator(_read_timer)]
QoS = Annotated[Literal["input", 0, 1], BeforeValidator(lambda given: int(given) if given in ("0", "1") else given)]


class Output(Options):
    format: Literal["json", "bare", "mirror"] = "json"
    fields: tuple[Literal["slope", "sigma", "stages", "min", "max", "count"], ...] = ()
    topic: TemplateText | None = None
    every: Annotated[Duration, Field(ge=0.001)] | None = None
    qos: QoS = "input"
    retain: bool | None = None  # unset: only for Home Assistant, which otherwise restarts with no value
    decimals: int | None = Field(None, ge=-12, le=12)
    dead_band: float = Field(0, ge=0, allow_inf_nan=False)
    min_interval: Duration | None = None

    @model_validator(mode="after")
    def _fields_need_json(self) -> Self:
        if self.fields and self.format == "bare":
            raise ValueError('fields need format = "json": a bare number has no room for them')
        return self


class DefaultOutput(Output):
    prefix: Prefix = "smooth"


class Silence(Options):
    settle: Timer = "auto"
    expire: Timer = "auto"
    missing: int = Field(5, ge=1)

    @model_validator(mode="after")
    def _settle_before_expiry(self) -> Self:
        if isinstance(self.settle, float) and isinstance(self.expire, float) and self.settle >= self.expire:
            raise ValueError("settle must be shorter than expire, or the output could never settle")
        return self


class Rule(ReadRule):
    """Which readings are meant, and how their treatment differs from the defaults."""

    name: Title = ""
    pipeline: Stages | None = None
    output: Output = Output()
    silence: Silence = Silence()

    @property
    def binary(self) -> bool:
        return super().binary or treats(self.pipeline or (), "binary")


class HomeAssistant(Options):
    discovery: bool = False
    prefix: Prefix = "homeassistant"


class EngineSettings(Options):
    topics: Annotated[tuple[TopicFilter, ...], ONE_OR_MORE] = ()
    rules: tuple[Rule, ...] = ()
    pipeline: Stages = Field(default_factory=lambda: parse("auto"))
    output: DefaultOutput = DefaultOutput()
    silence: Silence = Silence()
    home_assistant: HomeAssistant = HomeAssistant()
    limits: Limits = Limits()
    profiles: Annotated[tuple[Path, ...], ONE_OR_MORE] = ()
    history: int = Field(72, ge=1, le=100_000)
    history_age: Duration = 86400
    history_bytes: int = Field(64 << 20, ge=0, le=8 << 30)

    @model_validator(mode="before")
    @classmethod
    def _end_rules(cls, given: Any) -> Any:
        """TOML has no way back to the top level, so a rule that stands above top-level keys ends in `[rules.end]`."""
        if not isinstance(given, dict) or not isinstance(given.get("rules"), list):
            return given
        rules = []
        inline: list[Any] = []  # written as `rules = [...]` below a pasted rule
        for rule in given["rules"]:
            if isinstance(rule, dict) and isinstance(rule.get("end"), dict):
                rule = dict(rule)
                end = rule.pop("end")
                given = merged(end, given)
                inline += end["rules"] if isinstance(end.get("rules"), list) else []
            rules.append(rule)
        return given | {"rules": rules + inline}

    @model_validator(mode="after")
    def _check_routes(self) -> Self:
        Routes(self).check()
        return self

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        """The rules, then a plain one for each of `topics`. With neither, one for everything.

        A rule with a priority is an exception to the rest, so it takes nothing away from them.
        """
        rules = (*self.rules, *(Rule(topic=topic) for topic in self.topics))
        return (*rules, Rule()) if all(rule.priority for rule in rules) else rules

    @property
    def holds_samples(self) -> bool:
        """Whether some samples may still wait for their output, in a window or a stage with a delay."""
        pipelines = [self.pipeline, *(rule.pipeline or () for rule in self.rules)]
        has_windows = any(route.output.every for route in Routes(self).all)
        return has_windows or any(stage.delay for stages in pipelines for stage in stages)

    @property
    def filters(self) -> list[str]:
        """Those that the settings give."""
        named = [rule for rule in self.all_rules if "topic" in rule.model_fields_set]
        return ["#"] * all(rule.priority for rule in named) + [rule.topic for rule in named]

    @property
    def subscriptions(self) -> list[str]:
        """With the topics on which their sources describe themselves."""
        extras = [extra for text in self.filters for extra in companions(text, self.home_assistant.discovery)]
        if self.home_assistant.discovery:
            configs = (f"{kind}/{ids}/config" for kind in ("sensor", "number", "device") for ids in ("+", "+/+"))
            extras += [f"{self.home_assistant.prefix}/{ending}" for ending in ("status", *configs)]
        return list(dict.fromkeys([*self.filters, *extras]))
