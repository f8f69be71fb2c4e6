"""The library against numbers worked out to 60 digits."""

import json

import numpy as np
import pytest

from planish import smoothing_spline
from tests.conftest import DATA

CASES = {case["name"]: case for case in json.loads((DATA / "golden.json").read_text())["spline"]}


def assert_close(actual, expected):
    """Within 1e-12 of the spread, and one unit in the last place."""
    np.testing.assert_array_less(
        np.abs(actual - expected), 1e-12 * np.ptp(expected) + np.spacing(np.abs(expected)) * 1.01
    )


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_fit(case):
    fit = smoothing_spline(case["t"], case["y"], case["w"], lam=case["lam"])
    assert_close(fit.fitted, case["fit"])
    assert_close(fit.leverage, case["leverage"])
    for nu, (at_samples, elsewhere) in enumerate([("fit", "value"), ("d1", "d1"), ("d2", "d2")]):
        assert_close(fit(case["t"], nu), case[at_samples])
        assert_close(fit(case["eval"]["t"], nu), case["eval"][elsewhere])
    for name in case.keys() & {"df", "rss", "roughness", "gcv", "loocv", "reml"}:
        assert getattr(fit, name) == pytest.approx(case[name], rel=1e-12, abs=1e-100), name


@pytest.mark.parametrize("select", ["reml", "gcv", "loocv"])
def test_selection(golden, select):
    case, best = CASES[golden["selection"]["data"]], golden["selection"][select]
    fit = smoothing_spline(case["t"], case["y"], select=select)
    assert fit.lam == pytest.approx(best["lam"], rel=1e-4)
    assert fit.df == pytest.approx(best["df"], rel=1e-4)
    assert getattr(fit, select) == pytest.approx(best["value"], rel=1e-9)


def test_lam_for_degrees_of_freedom(golden):
    case = CASES[golden["selection"]["data"]]
    fit = smoothing_spline(case["t"], case["y"], df=8)
    assert fit.lam == pytest.approx(golden["selection"]["lam_for_df_8"], rel=1e-4)
    assert fit.df == pytest.approx(8, rel=1e-10)
