"""What users install must work away from the checkout."""

import shutil
import subprocess
import sys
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
