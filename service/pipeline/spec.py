"""Reading a pipeline from its description: "3RH,spline", or a list whose stages may carry options."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationError

from ..options import describe, near_miss
from .auto import Auto
from .stage import Stage

Spec = str | Sequence[str | Mapping[str, Any] | Stage]

NAMED: dict[str, type[Stage]] = {"auto": Auto}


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


def _expand(part: object) -> list[Stage]:
    if isinstance(part, Stage):
        return [part]
    if isinstance(part, str):
        return [_named(word.strip(), {}) for word in part.split(",")]
    if isinstance(part, Mapping) and "stage" in part:
        return [_named(str(part["stage"]), {key: value for key, value in part.items() if key != "stage"})]
    raise ValueError('a stage is a name, or a table such as { stage = "spline", window = 100 }')


def _named(name: str, options: dict[str, Any]) -> Stage:
    if name not in NAMED:
        raise ValueError(f"unknown stage {name!r}: {near_miss(name, NAMED)}")
    try:
        return NAMED[name].model_validate(options)
    except ValidationError as error:
        raise ValueError(f"stage {name!r}: {describe(error)}") from None


Stages = Annotated[tuple[Stage, ...], PlainValidator(parse)]
