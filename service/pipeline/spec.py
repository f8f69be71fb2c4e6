"""Reading a pipeline from its description: "3RH,spline", or a list whose stages may carry options."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidationError

from ..filters.notation import split
from ..options import describe, near_miss
from .angle import Angle
from .auto import Auto
from .counter import Counter
from .logistic import Logistic
from .range import Range
from .spline import Spline
from .stage import Kind, Stage
from .tukey import Hanning, Median, RepeatedMedian

Spec = str | Sequence[str | Mapping[str, Any] | Stage]

NAMED: dict[str, type[Stage]] = {
    "auto": Auto,
    "3R": RepeatedMedian,
    "H": Hanning,
    "median": Median,
    "spline": Spline,
    "range": Range,
    "angle": Angle,
    "counter": Counter,
    "logistic": Logistic,
}


def parse(spec: Spec) -> tuple[Stage, ...]:
    """The stages of a pipeline, or a ValueError that names the fault."""
    parts = [spec] if isinstance(spec, str | Mapping) else spec
    if not isinstance(parts, Sequence):
        raise ValueError('a pipeline is text such as "3RH,spline", or a list of stages')
    stages = tuple(stage for part in parts for stage in _expand(part))
    if not stages:
        raise ValueError("a pipeline needs at least one stage")
    for position, stage in enumerate(stages):
        stage.check_place(stages[:position], stages[position + 1 :])
    return stages


def stages_for(kind: Kind, chosen: Spec | None, default: Spec = "auto") -> tuple[Stage, ...]:
    """The stages for a kind of reading. A pipeline `chosen` for it is obeyed, but angles are always unwrapped."""
    stages = parse(chosen or {"counter": "counter", "binary": "logistic"}.get(kind, default))
    return (Angle(), *stages) if kind == "angle" and not treats(stages, "angle") else stages


def treats(stages: Sequence[Stage], kind: Kind) -> bool:
    return any(stage.made_for == kind for stage in stages)


def label(stages: Sequence[Stage]) -> str:
    return ",".join(stage.label for stage in stages)


def _expand(part: object) -> list[Stage]:
    if isinstance(part, Stage):
        return [part]
    if isinstance(part, str):
        return [stage for word in part.split(",") for stage in _word(word.strip())]
    if isinstance(part, Mapping) and "stage" in part:
        options = {key: value for key, value in part.items() if key != "stage"}
        return [_named(str(part["stage"]), options)] if options else _word(str(part["stage"]))
    raise ValueError('a stage is a name, or a table such as { stage = "spline", window = 100 }')


def _word(word: str) -> list[Stage]:
    """One named stage, or a chain in Tukey's notation."""
    names = split(word) or [word]
    return [_named("median", {"width": name}) if name.isdigit() else _named(name, {}) for name in names]


def _named(name: str, options: dict[str, Any]) -> Stage:
    if name not in NAMED:
        raise ValueError(f"unknown stage {name!r}: {near_miss(name, NAMED)}")
    try:
        return NAMED[name].model_validate(options)
    except ValidationError as error:
        raise ValueError(f"stage {name!r}: {describe(error)}") from None


def _spelled_out(stages: tuple[Stage, ...]) -> list[dict[str, Any]]:
    names = {kind: name for name, kind in NAMED.items()}
    return [{"stage": names[type(stage)], **stage.model_dump(exclude_unset=True)} for stage in stages]


Stages = Annotated[tuple[Stage, ...], PlainValidator(parse), PlainSerializer(_spelled_out)]
