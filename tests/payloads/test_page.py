"""The examples in docs/devices.md."""

import re
import tomllib
from pathlib import Path

from planish.settings import validated
from tests.payloads.harness import Rig

PAGE = (Path(__file__).parents[2] / "docs" / "devices.md").read_text("utf-8")


def test_the_configurations_and_the_profile_load(tmp_path):
    blocks = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    [profile] = [block for block in blocks if block.startswith("# acme.toml")]
    (tmp_path / "acme.toml").write_text(profile)
    assert Rig(folders=[tmp_path]).values("acme/1/report/a", {"e_in": 1, "p": 2}) == {"p": 2}
    assert [len(validated(tomllib.loads(block)).rules) for block in blocks if block != profile] == [1, 1, 1]
