import pytest
from pydantic import ValidationError

from planish.messages import Batch
from planish.notices import Fatal
from planish.payloads import ReadRule, first_rule, matches
from tests.payloads.harness import NOW, Rig

PLUG = {"id": 7, "power": 5, "energy": 9, "on": True, "wind_dir": 350}


def kinds(rig, topic, payload):
    return {row.source.field: row.source.kind for row in rig.rows(topic, payload)}


@pytest.mark.parametrize(
    ("topic_filter", "yes", "no"),
    [("a/#", "a", "ab"), ("a/+", "a/", "a/b/c"), ("#", "a/\n", "$SYS/a"), ("+/a.b", "/a.b", "x/axb"), ("a", "a", "A")],
)
def test_filters_match_as_a_broker_does(topic_filter, yes, no):
    assert matches(topic_filter, yes)
    assert not matches(topic_filter, no)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"topic": "a/#/b"}, "comes last"),
        ({"topic": "a+"}, "whole level"),
        ({"topic": ""}, "printable"),
        ({"topic": "$share/g/a"}, "shared subscription"),
        ({"zone": "Mars/Olympus"}, "unknown time zone"),
        ({"feild": "x"}, "did you mean 'field'"),
    ],
)
def test_an_impossible_rule_is_refused_with_its_cause(rule, cause):
    with pytest.raises(ValidationError, match=cause):
        ReadRule(**rule)


def test_the_first_matching_rule_wins():
    rules = [ReadRule(topic="a/+", field="E.*"), ReadRule(topic="a/#")]
    assert [first_rule(rules, *asked) for asked in [("a/b", "E.x"), ("a/b", ""), ("b", "E.x")]] == [0, 1, -1]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, {"power": "measurement", "wind_dir": "angle"}),
        ({"topic": "plug"}, {"power": "measurement", "wind_dir": "angle"}),
        ({"topic": "other/#"}, {}),
        ({"field": ["energy", "id", "on"]}, {"energy": "counter", "id": "measurement"}),
        ({"field": "e*"}, {}),
        ({"field": "e*", "kind": "counter"}, {"energy": "counter"}),
        ({"include": "e*", "exclude": "w*"}, {"power": "measurement", "energy": "counter"}),
        ({"field": "o*", "kind": "binary"}, {"on": "binary"}),
    ],
)
def test_rules_choose_fields(rule, expected):
    assert kinds(Rig(rule), "plug", PLUG) == expected


def test_only_a_rule_that_spells_out_a_topic_overrides_it():
    assert kinds(Rig({"topic": "meter/total"}), "meter/total", "5") == {"": "counter"}
    assert kinds(Rig({"topic": "meter/+"}), "meter/total", "5") == {}
    assert kinds(Rig({"field": "level"}), "lamp/set", {"level": 5}) == {}
    assert kinds(Rig({"topic": "+/set"}), "lamp/set", {"level": 5}) == {"level": "measurement"}


def test_states_are_read_for_a_binary_rule():
    messages = [("hall/binary_sensor/pir/state", state) for state in ("ON", "off", "true", "0")]
    assert [row.value for row in Rig({"topic": "hall/#", "kind": "binary"}).batch(messages)] == [1, 0, 1, 0]


def test_key_fields_keep_devices_apart():
    rig = Rig({"key": ["head.site", "node"]})
    payloads = [{"head": {"site": "a"}, "node": node, "x": 1} for node in (1, 2, 1.0, 2**53, 2**53 + 1)]
    rows = rig.batch(
        ("all", payload) for payload in [*payloads, {"node": "a", "x": 1}, {"head": {"site": "a"}, "x": 1}]
    )
    assert [rig.table.sources.index(row.source) for row in rows] == [0, 1, 0, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("setting", "limit", "message"),
    [
        ("payload_bytes", 20, lambda n: ("a", "1".ljust(n))),
        ("json_depth", 5, lambda n: ("a", "[" * n + "1" + "]" * n)),
        ("readings", 3, lambda n: ("a", {"id": 1, "x": [1] * n})),
        ("topic_bytes", 10, lambda n: ("é" + "a" * (n - 2), "1")),
        ("topic_bytes", 10, lambda n: ("a", {"x" * n: 1})),
        ("topic_levels", 4, lambda n: ("/".join("a" * n), "1")),
    ],
)
def test_each_limit_is_exact_counted_and_named(setting, limit, message):
    rig = Rig(**{setting: limit})
    assert rig.rows(*message(limit))
    assert not rig.rows(*message(limit + 1))
    assert rig.notices.refused == {setting: 1}
    assert f"limits.{setting}" in rig.notices.recent()[0].why


def test_nesting_past_the_interpreters_stack_is_refused():
    rig = Rig()
    assert rig.rows("a", "[" * 200_000) == []
    assert rig.notices.refused == {"json_depth": 1}


def test_a_fault_in_a_parser_costs_only_its_message(monkeypatch):
    monkeypatch.setattr("planish.payloads.formats.senml.is_pack", None)
    rig = Rig()
    readings = rig.reader.read(Batch(["a", "b"], [b"{}", b"1"], [NOW, NOW]))
    assert (readings["message"].tolist(), rig.notices.refused) == ([1], {"reader_fault": 1})


def test_a_series_refused_for_lack_of_room_is_asked_for_again():
    rig = Rig(series=1)
    assert rig.values("a", {"x": 1, "y": 2}) == {"x": 1}
    rig.table.room = 2
    assert rig.values("a", {"x": 1, "y": 2}) == {"x": 1, "y": 2}


def test_a_forgotten_topic_asks_for_its_series_again():
    rig = Rig()
    rig.rows("a", "1")
    rig.table.sources.clear()
    rig.table.numbers.clear()
    rig.reader.forget("a")
    assert [row.source.topic for row in rig.batch([("b", "1"), ("a", "1")])] == ["b", "a"]


def test_endless_topics_and_shapes_fill_no_cache(monkeypatch):
    monkeypatch.setattr("planish.payloads.reader._SPARE_TOPICS", 50)
    monkeypatch.setattr("planish.payloads.shapes._MOST_BYTES", 10_000)
    rig = Rig(series=10)
    rig.batch((f"passer/{n}/id", "1") for n in range(200))
    assert len(rig.reader._topics) <= 61
    rig.batch(("a", {f"pid{n}_id": 1}) for n in range(200))
    assert len(rig.reader._cache._shapes._known) <= 20


def test_a_users_profile_adds_a_vendor(tmp_path):
    (tmp_path / "acme.toml").write_text(
        'topics = ["{acme/+}/r/+"]\ntime = "w"\n[field_roles]\ncounter = ["e"]\n[units]\np = "kW"\n'
    )
    readings, skipped, profile = Rig(folders=[tmp_path]).reader.explain(
        "acme/7/r/a", b'{"w":1773480600,"e":1,"p":2}', NOW
    )
    assert [(one.source.field, one.source.unit, one.source.device, one.time) for one in readings] == [
        ("p", "kW", "acme/7", NOW)
    ]
    assert ([field for field, _ in skipped], profile) == (["w", "e"], "acme")


@pytest.mark.parametrize("text", ["topcis = []", "topics = [", 'topics = ["{a"]', '[field_roles]\ncountr = ["e"]'])
def test_a_faulty_profile_is_named(tmp_path, text):
    (tmp_path / "acme.toml").write_text(text)
    with pytest.raises(Fatal, match=r"acme\.toml"):
        Rig(folders=[tmp_path])
