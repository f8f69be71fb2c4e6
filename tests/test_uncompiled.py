"""Kernels run without the compiler too, and give the same outputs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.engine.rig import Rig

PIPELINES = ["auto", "3RH,spline", "angle,5", "counter", "logistic"]


def published():
    rig = Rig(rules=[{"topic": str(number), "pipeline": spec} for number, spec in enumerate(PIPELINES)])
    readings = np.random.default_rng(0).normal(0.2, 0.005, 40).round(4)
    readings[[20, -1]] = 0.9
    for position, reading in enumerate(readings.tolist()):
        rig.wait(100 if position == 39 else 300)
        for number in range(len(PIPELINES)):
            rig.send(str(number), reading)
    rig.wait(3600)
    return [output for number in range(len(PIPELINES)) for output in rig.outputs(str(number))]


def test_the_engine_runs_with_the_compiler_off():
    code = "import json, tests.test_uncompiled as this; print(json.dumps(this.published()))"
    environment, root = os.environ | {"NUMBA_DISABLE_JIT": "1"}, Path(__file__).parent.parent
    plain = json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=root))
    compiled = published()
    assert len(compiled) > 190
    assert [output["flag"] for output in plain] == [output["flag"] for output in compiled]
    np.testing.assert_allclose([out["value"] for out in plain], [out["value"] for out in compiled], rtol=1e-4)
