"""Every message in tests/data/payloads.jsonl."""

import base64
import json
import math
from datetime import UTC, datetime

import pytest

from tests.conftest import DATA
from tests.payloads.harness import NOW, Rig

CASES = {case["name"]: case for case in map(json.loads, (DATA / "payloads.jsonl").read_text("utf-8").splitlines())}
REFUSED = {"senml_must_understand", "spb_no_birth", "ambiguous_comma", "truncated"}


def payload_of(case):
    return base64.b64decode(case["payload"]) if case.get("encoding") == "base64" else case["payload"].encode()


def prepared(case):
    if "after" not in case:
        return Rig()
    earlier = CASES[case["after"]]
    rig = prepared(earlier)
    rig.rows(earlier["topic"], payload_of(earlier))
    return rig


def expected_time(case, entry):
    if text := entry.get("time", case["time"]):
        return pytest.approx(datetime.fromisoformat(text).timestamp(), abs=1e-5)
    return NOW + case["time_offset_s"] if "time_offset_s" in case else None


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_case_is_read_as_labelled(case):
    rig = prepared(case)
    explained = rig.reader.explain(case["topic"], payload_of(case), NOW).readings
    # A batch's path only locates its value: the index is no part of a series' name.
    wanted = [
        (entry["field"].replace("metrics.0", "metrics").replace("metrics.1", "metrics"), entry["value"], time)
        for entry in case["expect"]
        for time in [expected_time(case, entry)]
    ]

    def required(readings):
        kept = [(source.field, value, time) for source, value, time in readings if math.isfinite(value)]
        return sorted(one for one in kept if one[0] not in case.get("optional", ()))

    wanted.sort(key=lambda one: one[:2])
    assert required(explained) == wanted
    for _ in ("in full", "by the fast path"):
        rows = rig.rows(case["topic"], payload_of(case))
        assert required((row.source, row.value, row.stamp if row.trusted else None) for row in rows) == wanted
    assert bool(rig.notices.refused) == (case["name"] in REFUSED)
    for row in rows:
        assert (row.source.kind == "angle") == (row.source.field in case.get("circular", ()))
        assert all(str(part) in " ".join(row.source.key) for part in case.get("key", {}).values())
        if "naive_time" in case:
            assert row.stamp == datetime.fromisoformat(case["naive_time"]).replace(tzinfo=UTC).timestamp()


def test_devices_on_one_topic_get_their_own_series():
    rig = Rig()
    for name in ("rtl_event_a", "rtl_event_repeat", "rtl_event_b", "rtl_event_a", "telegraf_batch"):
        rig.rows(CASES[name]["topic"], payload_of(CASES[name]))
    assert [source.key for source in rig.table.sources if "temp" in source.field] == [
        ("Acurite-Tower", "A", "4410"),
        ("Acurite-Tower", "B", "902"),
        ("motor", "line=a"),
        ("motor", "line=b"),
    ]


def test_only_radios_and_caches_have_a_repeat_window():
    echoing = {
        case["source"]
        for case in CASES.values()
        for row in prepared(case).rows(case["topic"], payload_of(case))
        if row.source.repeat_window
    }
    assert echoing == {"rtl_433", "zigbee2mqtt"}
