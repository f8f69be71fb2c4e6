"""What users install must work away from the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from tests.servers import HOST, Process, free_port

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_file_and_runs_the_demo(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "service", source / "service", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {f"planish/{file.relative_to(source / 'service')}" for file in source.glob("service/**/*.*")}
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, cwd=tmp_path)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(tmp_path / "site")
    code = "import planish.cli; print(planish.__file__); planish.cli.main()"
    command = [sys.executable, "-c", code, "demo", "--http", f"{HOST}:{free_port()}"]
    with Process(command, tmp_path / "demo.log", {"PYTHONPATH": str(tmp_path / "site")}) as demo:
        demo.wait_for_log("smoothed")
        assert str(tmp_path / "site") in demo.log


def test_the_version_is_the_packages_and_heads_the_changelog():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert subprocess.check_output([sys.executable, "-m", "planish", "--version"], text=True) == f"planish {version}\n"
    assert (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1].startswith(f"{version}\n")


def test_old_compile_caches_are_removed(tmp_path):
    def start():
        command = [sys.executable, "-c", "from planish.jit import CACHE; print(CACHE.name)"]
        return subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, text=True).strip()

    own, sources, compiling = start(), "0123456789abcdef", "f" * 16
    in_use_elsewhere, unused, not_ours = f"{sources}-00000000", f"{sources}-11111111", "another_program"
    for name in (sources, compiling, sources + own[16:], in_use_elsewhere, unused, not_ours):
        (tmp_path / name / "kernels").mkdir(parents=True)
    for name in (sources, unused, not_ours):
        os.utime(tmp_path / name, (0, 0))
    start()
    assert {path.name for path in tmp_path.iterdir()} == {own, compiling, in_use_elsewhere, not_ours}
