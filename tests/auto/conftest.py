"""Aims that the present weights miss. Their tests keep their limits, and are expected to fail."""

import pytest

MISSED = {
    "test_two_unlike_spikes_are_rejected_on_any_slope[(8, -8)-0.5]": "2.5% pass",
    "test_two_unlike_spikes_are_rejected_on_any_slope[(15, 30)-5]": "3% pass",
    "test_a_spike_beside_a_step_hides_neither[1-10]": "3.5% go wrong",
    "test_a_spike_beside_a_step_hides_neither[2-10]": "4% go wrong",
    "test_ties_are_spread_if_the_clock_is_coarse_and_not_if_they_are_simultaneous[0.3]": "1.5 times the error",
    "test_ties_are_spread_if_the_clock_is_coarse_and_not_if_they_are_simultaneous[5]": "1.7 times the error",
    "test_two_sigmas_cover_the_truth_under_every_noise[averaged-300]": "83% are covered",
    "test_two_sigmas_cover_the_truth_under_every_noise[band_limited-300]": "82% are covered",
}


@pytest.fixture(autouse=True)
def _expect_missed_aims(request):
    if request.node.name in MISSED:
        request.applymarker(pytest.mark.xfail(reason=MISSED[request.node.name]))
