"""The product against what it was trained on. None of this needs JAX."""

from pathlib import Path

import numpy as np
import pytest

from planish import smooth_details
from planish.jit import kernel
from planish.pipeline.auto import estimate, evidence, network
from training import noises, truths
from training.dice import Dice
from training.lessons import lanes

ANSWERS = np.load(Path(__file__).parents[1] / "data/trained_answers.npy")


@kernel
def estimates(nets, gathered, models, t, readings):
    answers = np.zeros((len(t), 4))
    evidence.begin(gathered[0], t[0], readings[0])
    estimate.begin(models[0], readings[0])
    for i in range(1, len(t)):
        each = estimate.estimate(models[0], evidence.gather(gathered[0], t[i], readings[i], nets[0].clues), nets[0])
        answers[i] = each.value, each.slope, each.sigma, 1.0 * each.held
    return answers


@pytest.mark.parametrize("number", range(len(ANSWERS)))
def test_the_compiled_cell_agrees_with_the_trained_one(number):
    t, readings, *trained, held, unit = ANSWERS[number].T.copy()
    state = np.zeros(1, evidence.EVIDENCE), np.zeros(1, estimate.MODEL)
    *compiled, compiled_held = estimates(network.trained(), *state, t, readings).T
    assert compiled_held.tolist() == held.tolist()
    assert np.array(compiled)[:, 1:] / unit[1:] == pytest.approx(
        np.array(trained)[:, 1:] / unit[1:], rel=1e-5, abs=0.01
    )


@pytest.mark.parametrize("period", [0.02, 1, 300])
@pytest.mark.parametrize("noise", [noises.independent, *noises.CORRELATED])
def test_two_sigmas_cover_the_truth_under_every_noise(noise, period):
    dice, covered = Dice(1), []
    for _ in range(150):
        truth = truths.truth(dice, 800, slow=False)
        out = smooth_details(period * np.arange(800), truth + noise(dice, 800))
        covered.append(np.abs(out.value - truth) <= 2 * out.sigma)
    assert 0.85 <= np.mean(covered) <= 0.98


def test_the_simulator_is_repeatable_and_gives_finite_lessons():
    lessons, again = lanes(Dice(1), 40, 2000), lanes(Dice(1), 40, 2000)
    assert np.array_equal(lessons.move, again.move)
    for column in lessons.clues, lessons.move, lessons.truth, lessons.weight:
        assert np.isfinite(column).all()
    assert 0.01 < np.nanmean(lessons.hold) < 0.1
