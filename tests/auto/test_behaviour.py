"""What `auto` promises. Noise has a deviation of one, or of zero, and errors are measured in that unit."""

import numpy as np
import pytest

from planish import Smoother, smooth, smooth_details

N = 600
T = np.arange(N, dtype=float)
SHAPES = {"flat": np.full(N, 20.0), "ramp": 0.3 * T, "wave": 20 * np.sin(T / 50)}

each_shape = pytest.mark.parametrize("shape", SHAPES)
with_and_without_noise = pytest.mark.parametrize("noise", [1, 0])


def noisy(truth, noise=1, seed=1):
    return truth + noise * np.random.default_rng(seed).normal(size=len(truth))


def run(y, t=None, **options):
    return smooth_details(np.arange(len(y)) if t is None else t, y, [{"stage": "auto", **options}])


def test_each_output_comes_at_once_from_earlier_samples_only():
    y = noisy(SHAPES["wave"] + 50 * (T > 300) + 80 * (T % 47 == 5))
    smoother = Smoother()
    assert smoother.delay == 0
    assert [smoother.update(*sample) for sample in zip(T, y, strict=True)] == smooth(T, y).tolist()
    assert len(smoother.finish().value) == 0


def test_outputs_keep_the_reading_and_give_the_slope_per_second():
    y = noisy(SHAPES["ramp"])
    out = run(y, t=60 * T)
    assert out.raw.tolist() == y.tolist()
    assert np.median(out.slope[100:]) == pytest.approx(0.3 / 60, rel=0.02)


@each_shape
def test_noise_is_reduced_without_lag(shape):
    error = (run(noisy(SHAPES[shape])).value - SHAPES[shape])[100:]
    assert np.abs(error).mean() < 0.4  # half that of the readings
    assert abs((error * np.sign(np.gradient(SHAPES[shape])[100:])).mean()) < 0.15


@pytest.mark.parametrize("period", [80, 400, 1500])
def test_two_sigmas_cover_the_truth(period):
    t = np.arange(12_000)
    truth = 15 * np.sin(2 * np.pi * t / period) + 4 * np.sin(2 * np.pi * t / period / 2.7)
    out = run(noisy(truth))
    assert 0.90 <= (np.abs(out.value - truth) < 2 * out.sigma)[100:].mean() <= 0.98


@each_shape
@with_and_without_noise
@pytest.mark.parametrize("at", [2, 3, 5, 10, 300])
@pytest.mark.parametrize("spikes", [[100], [-1e6], [1e308], [100, -100], [100, 200], [300, 100]], ids=str)
def test_a_spike_or_two_unlike_ones_never_reach_the_output(shape, noise, at, spikes):
    y = noisy(SHAPES[shape], noise)
    y[at : at + len(spikes)] += spikes
    out = run(y)
    assert np.abs(out.value - SHAPES[shape]).max() < 3
    assert set(out.flag[at : at + len(spikes)]) == {"outlier"}


@with_and_without_noise
def test_a_spike_in_the_second_sample_never_reaches_the_output(noise):
    y = noisy(SHAPES["flat"], noise)
    y[1] = 85
    assert np.abs(run(y).value - 20).max() < 3


def test_the_same_spike_is_rejected_every_time():
    assert set(run(np.where(T % 7 == 3, 85, 21)).value) == {21}


@each_shape
@with_and_without_noise
@pytest.mark.parametrize(("at", "height"), [(2, 100), (5, -100), (10, 100), (300, 10), (300, -100), (300, 1e9)])
def test_a_step_is_followed_by_its_second_sample_without_overshoot(shape, noise, at, height):
    truth = SHAPES[shape] + height * (at <= T)
    out = run(noisy(truth, noise))
    assert out.flag[at : at + 2].tolist() == ["outlier", "step"]
    assert np.abs(np.delete(out.value - truth, at)).max() < 3


def test_a_step_into_noise_is_followed_by_its_second_sample():
    out = run(np.r_[np.zeros(100), noisy(np.full(100, 200.0), 2)])
    assert np.abs(out.value[101:] - 200).max() < 5


def test_a_step_too_small_to_stand_out_is_found_within_a_few_samples():
    truth = 3.0 * (T >= 300)
    assert np.abs(run(noisy(truth)).value - truth)[308:].max() < 1.5  # half of the step


@with_and_without_noise
def test_two_like_spikes_cost_one_output(noise):
    y = noisy(SHAPES["flat"], noise)
    y[300:302] += 50
    assert np.flatnonzero(np.abs(run(y).value - 20) > 3).tolist() == [301]


@with_and_without_noise
@pytest.mark.parametrize("burst", [2, 4, 8])
def test_burst_rejects_that_many_like_readings_and_delays_a_step_as_long(noise, burst):
    truth = 50.0 * (T >= 400)
    y = noisy(truth, noise)
    y[200 : 200 + burst] += 50
    wrong = np.abs(run(y, burst=burst).value - truth) > 3
    assert np.flatnonzero(wrong).tolist() == list(range(400, 400 + burst))


@pytest.mark.parametrize("burst", [0, 9, 1.5])
def test_an_impossible_burst_is_refused(burst):
    with pytest.raises(ValueError, match="burst"):
        run([1, 2, 3], burst=burst)


@each_shape
@with_and_without_noise
@pytest.mark.parametrize("junk", [-127, 6553.5, 1e308])
def test_it_recovers_from_a_junk_first_sample_by_the_third(shape, noise, junk):
    y = noisy(SHAPES[shape], noise)
    y[0] = junk
    assert np.abs(run(y).value - SHAPES[shape])[2:].max() < 3


@with_and_without_noise
def test_it_recovers_from_two_junk_first_samples(noise):
    y = noisy(SHAPES["flat"], noise)
    y[:2] = 1000, -3000
    assert np.abs(run(y).value - 20)[7:].max() < 3


@with_and_without_noise
@pytest.mark.parametrize("slope", [0.1, -2, 50, 1e6])
def test_it_recovers_from_a_change_of_slope(noise, slope):
    truth = slope * np.maximum(T - 300, 0)
    assert np.abs(np.delete(run(noisy(truth, noise)).value - truth, [301, 302])).max() < 4


@pytest.mark.parametrize(("before", "after"), [(0, 1), (1e-3, 1), (0.2, 1), (5, 1), (1e3, 1)])
def test_it_recovers_from_a_change_in_the_noise(before, after):
    y = noisy(SHAPES["flat"], np.where(T < 300, before, after))
    y[380] += 15
    out = run(y)
    assert (np.flatnonzero(out.flag[360:] != "ok") + 360).tolist() == [380]
    assert np.abs(out.value[360:] - 20).mean() < 0.3


@each_shape
@with_and_without_noise
@pytest.mark.parametrize("gap", [1e3, 1e8])
def test_it_recovers_from_a_long_gap_and_does_not_extrapolate_across_it(shape, noise, gap):
    truth = SHAPES[shape] - 200 * (T >= 300)
    out = run(noisy(truth, noise), t=T + gap * (T >= 300))
    assert truth[300] - 3 < out.value[300] < truth[299] + 3
    assert np.abs(out.value - truth)[301:].max() < 3


@pytest.mark.parametrize("factor", [1 / 3600, 3600])
def test_it_recovers_from_a_change_of_rate(factor):
    truth = 20 * np.sin(np.arange(2000) / 50)
    t = np.cumsum(np.where(np.arange(2000) < 500, 1, factor))
    error = np.abs(run(noisy(truth), t=t).value - truth)
    assert error[500:].max() < 5
    assert error[1500:].mean() < 1.15 * np.abs(run(noisy(truth)).value - truth)[1500:].mean()


def test_it_recovers_from_a_spell_of_enormous_noise():
    y = noisy(SHAPES["flat"], np.where(T < 300, 1e290, 1))
    assert np.abs(run(y).value[340:] - 20).max() < 3


@pytest.mark.parametrize("t", [T, 1.7e9 + T / 10, np.cumsum(np.random.default_rng(1).exponential(size=N))])
def test_a_clean_ramp_is_unchanged(t):
    y = 5 + 2 * (t - t[0])
    out = run(y, t=t)
    assert out.value[2:] == pytest.approx(y[2:], abs=1e-6)
    assert set(out.flag) == {"ok"}


def test_a_clean_ramp_has_no_step_whatever_its_gaps():
    for t in np.cumsum(np.random.default_rng(2).exponential(size=(100, 50)), axis=1):
        assert "step" not in run(5 + 2 * t, t=t).flag


@pytest.mark.parametrize("width", [2, 5, 50])
def test_a_clean_square_wave_is_unchanged_but_for_the_first_sample_of_each_edge(width):
    y = T // width % 2 * 230
    steady = T % width != 0
    assert run(y).value[steady].tolist() == y[steady].tolist()


def test_a_quantised_sensor_that_moves_by_one_count_is_followed():
    y = np.round(21.3 + 0.1 * np.repeat([0, 1, 2, 1, 0, -1], 100), 1)
    steady = T % 100 != 0
    assert run(y).value[steady].tolist() == y[steady].tolist()


@pytest.mark.parametrize("slope", [0.3, 0.7, 0.9, 1.9])
def test_a_quantised_sensor_on_the_move_is_smoothed_and_not_doubted(slope):
    y = np.round(slope * T)
    out = run(y)
    assert np.abs(out.value - slope * T)[50:].mean() < np.abs(y - slope * T).mean()
    assert set(out.flag[50:]) == {"ok"}


def test_flicker_between_two_counts_is_averaged():
    out = run(np.round(noisy(np.full(N, 20.35), 0.25)))
    assert np.abs(out.value[300:] - 20.3).mean() < 0.1
    assert set(out.flag[300:]) == {"ok"}


@with_and_without_noise
def test_a_reading_that_drops_to_zero_gives_zero(noise):
    y = np.r_[noisy(np.full(100, 80.0), noise), np.zeros(100)]
    y[150] = 6553.5
    assert set(run(y).value[101:]) == {0}


@with_and_without_noise
def test_a_reading_that_sinks_to_zero_gives_zero_and_not_less(noise):
    y = np.r_[np.abs(noisy(np.linspace(100, 0, 100), noise)), np.zeros(100)]
    value = run(y).value
    assert value[101:].min() == 0
    assert set(value[116:]) == {0}


def test_a_clean_ramp_that_ends_between_two_samples_is_not_overshot():
    y = np.maximum(101 - 2 * T, 0)
    assert run(y).value[2:] == pytest.approx(y[2:], abs=1e-6)


def test_a_clean_staircase_is_unchanged_but_for_the_first_sample_of_each_stair():
    y, steady = T // 10, T % 10 != 0
    assert run(y).value[steady].tolist() == y[steady].tolist()


@pytest.mark.parametrize("slope", [1.02, 1.1, 2.05])
def test_a_rounded_ramp_that_never_repeats_is_not_doubted(slope):
    assert set(run(np.round(slope * T)).flag[50:]) == {"ok"}


def test_readings_that_go_round_a_few_counts_are_not_flagged():
    assert set(run(np.tile([20, 20.1, 19.9], 100)).flag[10:]) == {"ok"}


@pytest.mark.parametrize("first_gap", [0, 0.01, 1, 1e4, 1e8])
@pytest.mark.parametrize("gaps", [(0, 0), (0.008, 0), (0, 0.008), (1, 1), (4e3, 4e3)], ids=str)
@pytest.mark.parametrize("before", [1, 3, 10])
def test_readings_that_agree_outvote_a_short_past_on_any_clock(first_gap, gaps, before):
    t = np.cumsum([0] + [1] * (before - 1) + [first_gap, *gaps])
    assert run([21.4] * before + [22.1, 22.3, 22.2], t=t).value[-2:].min() > 22
