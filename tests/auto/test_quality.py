import numpy as np
import pytest

from bench.quality import score
from bench.signals import synthetic


@pytest.mark.parametrize("seed", range(1, 6))
def test_it_beats_peer_filters_that_were_tuned_on_the_truth(seed):
    gain, worst, _ = score(synthetic(np.random.default_rng(seed)))
    assert gain >= 1.65
    assert worst >= 0.85
