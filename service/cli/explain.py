"""`planish explain`."""

import json
import math
import os
import sys
import time
from datetime import UTC, datetime
from typing import Annotated, Any

from typer import Argument, Option, echo

from .options import Config


def explain(
    topic: Annotated[str, Argument(help="The topic that the message arrives on.")],
    payload: Annotated[str, Argument(help="Its payload; - reads standard input.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    config: Config = None,
) -> None:
    """Show what would be read from a message, where it would go, and why the rest is skipped."""
    from ..engine import Engine
    from ..notices import Notices
    from ..payloads import first_rule
    from ..settings import load

    settings, notices = load(config, serves=False), Notices()
    engine = Engine(settings, notices, "")
    data = sys.stdin.buffer.read() if payload == "-" else os.fsencode(payload)
    explanation = engine.reader.explain(topic, data, time.time())
    readings, skipped = [], [{"field": field, "why": why} for field, why in explanation.skipped]
    for source, value, ts in explanation.readings:
        if not math.isfinite(value):
            skipped.append({"field": source.field, "why": "the reading is missing"})
        elif (number := engine.directory.find(source, create=True)) < 0:
            skipped.append({"field": source.field, "why": notices.recent()[0].why})
        else:
            group, row = engine.directory.locate(number)
            if not group.admits(value):
                skipped.append({"field": source.field, "why": "the range stage counts this value as missing"})
                continue
            rule = first_rule(settings.rules, source.topic, source.field, source.key)
            output = group.template.filled(topic) if group.is_mirrored else group.topics[row]
            reading = {"field": source.field, "value": value, "ts": ts, "output_topic": output}
            reading |= {"kind": group.kind(row), "unit": source.unit or None, "evidence": group.evidence(row)}
            readings.append(reading | {"pipeline": group.pipeline.label, "rule": rule if rule >= 0 else None})
    if as_json:
        echo(json.dumps({"readings": readings, "skipped": skipped, "profile": explanation.profile or None}))
    else:
        _show(explanation.profile, readings, skipped)


def _show(profile: str, readings: list[dict[str, Any]], skipped: list[dict[str, str]]) -> None:
    from ..notices import printable

    lines = [f"profile  {profile}"] if profile else []
    for reading in readings:
        when = "arrival time" if reading["ts"] is None else datetime.fromtimestamp(reading["ts"], UTC).isoformat()
        rule = "the defaults" if reading["rule"] is None else f"rules[{reading['rule']}]"
        lines.append(f"read     {reading['field'] or 'the number'} = {reading['value']} at {when}")
        unit = f" in {reading['unit']}" if reading["unit"] else ""
        lines.append(f"         {reading['kind']}{unit}, going by {reading['evidence']}")
        lines.append(f"         through {reading['pipeline']}, by {rule}, to {reading['output_topic']}")
    lines += [f"skipped  {skip['field'] or 'the message'}: {skip['why']}" for skip in skipped]
    echo("\n".join(map(printable, lines or ["There is nothing to read in this message."])))
