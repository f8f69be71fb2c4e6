"""Trying another pipeline on copies of a series' recent samples, and the rule that would make it last."""

import glob
import json
import time
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..engine import EngineSettings
from ..engine.settings import Rule
from ..engine.view import Recent
from ..jit import Floats, Records
from ..payloads import first_rule
from ..payloads.readings import Source
from ..pipeline.chain import Pipeline
from ..pipeline.spec import parse, stages_for
from ..pipeline.stage import Flag

_MOST_STAGES = 12
_MOST_STATE = 128 << 10  # bytes, which bounds every kind of window
_MOST_SECONDS = 1.0
_SLICE = 8  # samples at a time, because the daemon waits while a kernel runs


class Trial(NamedTuple):
    value: Floats  # for each point; NaN where it is no sample, or where the output is still awaited
    flag: Records
    delay: int
    rule: str


def try_out(settings: EngineSettings, recent: Recent, text: str) -> Trial:
    """`text` is a pipeline as on the command line, or as a TOML list. A ValueError says what is wrong with it."""
    spec = _read(text)
    pipeline = Pipeline(stages_for(recent.source.kind, parse(spec)))
    if len(pipeline.stages) > _MOST_STAGES or pipeline.table.row_bytes > _MOST_STATE:
        raise ValueError(
            f"too large to try here: the limits are {_MOST_STAGES} stages and {_MOST_STATE} bytes of state"
        )
    pipeline.table.reserve(1)

    value, flag = np.full(len(recent.points), np.nan), np.zeros(len(recent.points), np.uint8)
    for outputs in _run(pipeline, recent):
        value[outputs["tag"]], flag[outputs["tag"]] = outputs["value"], outputs["flag"]
    return Trial(value, flag, pipeline.delay, _rule(settings, recent.source, spec))


def _read(text: str) -> Any:
    if not text.lstrip().startswith(("[", "{")):
        return text
    try:
        return tomllib.loads(f"pipeline = {text}")["pipeline"]
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"not valid TOML: {error}") from None


def _run(pipeline: Pipeline, recent: Recent) -> Iterator[Records]:
    """The outputs, tagged with the positions of their points."""
    pipeline.warm_up()  # compiling is not held against the pipeline
    deadline = time.thread_time() + _MOST_SECONDS
    samples = np.flatnonzero(recent.points["flag"] != Flag.SETTLED)
    for start in range(0, len(samples), _SLICE):
        some = samples[start : start + _SLICE]
        ts, raw, stamped = recent.points["ts"][some], recent.points["raw"][some], np.full(len(some), recent.stamped)
        yield pipeline.feed(np.zeros_like(some), ts, raw, some, stamped).outputs
        if time.thread_time() > deadline:
            raise ValueError(f"too slow to try here: the limit is {_MOST_SECONDS:g} s")


def _rule(settings: EngineSettings, source: Source, spec: Any) -> str:
    """The rule that covers the series now, narrowed to it, with this pipeline."""
    position = first_rule(settings.rules, source.topic, source.field)
    current = settings.rules[position] if position >= 0 else Rule()
    kept = current.model_dump(mode="json", exclude_unset=True, exclude={"topic", "field", "pipeline"})
    options = {"topic": source.topic, "field": glob.escape(source.field), "pipeline": spec, **kept}
    lines = ["[[rules]]", *(f"{key} = {_toml(value)}" for key, value in options.items())]
    if position >= 0:
        lines.insert(0, "# The first rule that matches decides, so put this above the others.")
    if not any("topic" in rule.model_fields_set for rule in settings.all_rules):
        lines[:0] = ['topics = ["#"]  # at the top; keeps other sensors', ""]
    return "\n".join([*lines, ""])


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(part)}" for key, part in value.items() if part is not None) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
