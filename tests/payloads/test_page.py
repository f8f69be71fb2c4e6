"""The example profile in docs/devices.md."""

import re
from pathlib import Path

from tests.payloads.harness import Rig

PAGE = (Path(__file__).parents[2] / "docs" / "devices.md").read_text("utf-8")


def test_the_profile_works(tmp_path):
    [profile] = re.findall(r"```toml\n(# acme.toml.*?)```", PAGE, re.DOTALL)
    (tmp_path / "acme.toml").write_text(profile)
    assert Rig(folders=[tmp_path]).values("acme/1/report/a", {"e_in": 1, "p": 2}) == {"p": 2}
