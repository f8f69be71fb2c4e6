import numpy as np
import pytest

from bench import held_out
from bench.quality import score
from bench.signals import synthetic


@pytest.mark.parametrize("seed", range(1, 6))
def test_it_beats_peer_filters_that_were_tuned_on_the_truth(seed):
    gain, worst, _ = score(synthetic(np.random.default_rng(seed)))
    assert gain >= 1.35
    assert worst >= 0.85


def test_it_does_so_on_signals_that_played_no_part_in_its_design():
    assert np.mean([score(held_out.synthetic(np.random.default_rng(seed)))[0] for seed in (1, 2)]) >= 1.35
