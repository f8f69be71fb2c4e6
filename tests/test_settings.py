import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from planish.notices import Fatal
from planish.payloads.formats.sparkplug_wire import Payload
from planish.settings import Settings, load
from tests.servers import free_port

ROOT = Path(__file__).parent.parent


@pytest.fixture
def from_toml(tmp_path):
    def read(text, flags=None, encoding="utf-8"):
        (tmp_path / "planish.toml").write_bytes(text.encode(encoding))
        return load(tmp_path / "planish.toml", flags)

    return read


def planish(*arguments, stdin=b""):
    return subprocess.run([sys.executable, "-m", "planish", *arguments], input=stdin, capture_output=True)


def test_with_nothing_set_it_subscribes_to_everything():
    assert load().subscriptions == ["#"]


def test_topics_and_rules_are_both_subscribed_to(from_toml):
    settings = from_toml('topics = ["a/#"]\n[[rules]]\ntopic = "b/+"\n[[rules]]\nfield = "x"')
    assert settings.subscriptions == ["b/+", "a/#"]


def test_flags_beat_the_environment_which_beats_the_file(from_toml, monkeypatch):
    monkeypatch.setenv("PLANISH_BROKER__USERNAME", "environment")
    monkeypatch.setenv("PLANISH_BROKER__PASSWORD", "1234")
    monkeypatch.setenv("PLANISH_BROKER__URL", "mqtt://environment")
    monkeypatch.setenv("PLANISH_PIPELINE", "3")
    monkeypatch.setenv("PLANISH_OUTPUT__QOS", "1")
    text = '[broker]\nurl = "mqtt://file"\nusername = "file"\nclient_id = "file"'
    settings = from_toml(text, {"broker": {"url": "mqtt://flag", "client_id": None}})
    broker = settings.broker
    assert (broker.host, broker.username, broker.client_id) == ("flag", "environment", "file")
    assert (broker.read_password(), settings.pipeline[0].label, settings.output.qos) == ("1234", "3", 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('pipline = "3"', "unknown key 'pipline': did you mean 'pipeline'?"),
        ("[output]\nretian = true", "output: unknown key 'retian': did you mean 'retain'?"),
        ('[[rules]]\npipeline = "splien"', "rules[0].pipeline: unknown stage 'splien': did you mean 'spline'?"),
        ('pipeline = [{ stage = "spline", windwo = 9 }]', "did you mean 'window'?"),
        ('topics = ["a/#/b"]', "topics[0]"),
        ('topics = ["$share/group/a"]', "$share"),
        ('[output]\nprefix = "a/#"', "output.prefix"),
        ('[output]\nformat = "bare"\nfields = ["slope"]', "fields need"),
        ('[silence]\nsettle = "1h"\nexpire = "1m"', "settle must be shorter"),
        ('[silence]\nsettle = "soon"', "silence.settle: 'soon' is not a duration"),
        ("[limits]\nseries = 0", "limits.series"),
        ("topics = [", "not valid TOML"),
    ],
)
def test_a_fault_is_named(from_toml, text, message):
    with pytest.raises(Fatal, match=re.escape(message)):
        from_toml(text)


def test_an_error_never_shows_a_password(from_toml):
    with pytest.raises(Fatal) as fault:
        from_toml('[broker]\nurl = "mqt://me:hunter2@host"\npasword = "hunter2"')
    assert "hunter2" not in str(fault.value)


def test_a_file_saved_on_windows(from_toml):
    assert from_toml('topics = "küche/#"\r\n', encoding="utf-8-sig").subscriptions == ["küche/#"]
    with pytest.raises(Fatal, match="UTF-8"):
        from_toml('topics = "a/#"', encoding="utf-16")


@pytest.mark.parametrize("example", sorted(ROOT.glob("config/*.toml")), ids=lambda path: path.name)
def test_examples_load(example):
    assert load(example).subscriptions


def test_the_commented_example_shows_the_true_defaults(from_toml):
    uncommented = re.sub(r"(?m)^# ?(?=\w+ = )", "", (ROOT / "config/planish.toml").read_text())
    assert from_toml(uncommented) == Settings()


def test_check(tmp_path):
    config = tmp_path / "planish.toml"
    config.write_text('[[rules]]\ntopic = "tank/#"\npipeline = "5,H"')
    assert b"5,H, with a delay of up to 3 samples" in planish("check", "--config", config).stdout
    config.write_text("topic = 1")
    refused = planish("check", "--config", config)
    assert (refused.returncode, refused.stderr) == (1, b"planish: unknown key 'topic': did you mean 'topics'?\n")


def test_explain():
    payload = b'{"ts": 1773480600, "id": 7, "air": {"temp": 21.5}}'
    explained = json.loads(planish("explain", "loft", "-", "--json", stdin=payload).stdout)
    (reading,) = explained["readings"]
    expected = {"field": "air.temp", "value": 21.5, "ts": 1773480600, "output_topic": "smooth/loft/air.temp"}
    assert expected.items() <= reading.items()
    assert "id" in [skip["field"] for skip in explained["skipped"]]
    assert b"the number = -3.5 at arrival time" in planish("explain", "loft", "-3.5").stdout


def test_explain_finds_the_rule_for_a_sparkplug_birth(tmp_path):
    (tmp_path / "planish.toml").write_text('[[rules]]\ntopic = "spBv1.0/g/NDATA/n"')
    birth = Payload(metrics=[{"name": b"x", "datatype": 9, "float_value": 1}]).SerializeToString()
    shown = planish("explain", "spBv1.0/g/NBIRTH/n", "-", "--config", tmp_path / "planish.toml", stdin=birth)
    assert b"by rules[0]" in shown.stdout


@pytest.mark.parametrize("command", ["check", "explain a 1", "run"])
def test_a_missing_profile_folder_is_named(tmp_path, monkeypatch, command):
    monkeypatch.setenv("PLANISH_PROFILES", str(tmp_path / "none"))
    monkeypatch.setenv("PLANISH_STATE__DIR", str(tmp_path))
    monkeypatch.setenv("PLANISH_BROKER__URL", f"mqtt://127.0.0.1:{free_port()}")
    refused = planish(*command.split())
    assert (refused.returncode, refused.stderr) == (1, f"planish: profiles: {tmp_path}/none is not a folder\n".encode())


def test_the_library_loads_no_network_web_or_command_line_library():
    code = "import sys, planish; planish.smooth([0, 1], [0, 1]); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "numba" in loaded
    assert not loaded & {"aiohttp", "aiomqtt", "amqtt", "mqtt5", "nats", "prometheus_client", "rich", "typer"}
