"""Score planish.smooth against the filters that people use today, at zero delay, on signals whose truth is known.

    python -m bench.quality [--seed N] [--further | --held-out] [--data FOLDER]

The error is the mean absolute distance from the truth after 100 samples, in noise deviations. "tuned" is the best of
156 settings of the peers' filters (low-pass, moving average, median, outlier radius), picked per signal with the truth
known. "median5" is ESPHome's default window. "covered" is how often the truth lies within two sigmas.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import planish

from . import held_out
from .signals import Array, Signal, further, lowpass, real, synthetic

GAINS = (1, 0.7, 0.5, 0.35, 0.25, 0.17, 0.1, 0.06, 0.03, 0.01)


def trailing(y: Array, width: int) -> Array:
    return sliding_window_view(np.r_[np.full(width - 1, y[0]), y], width)


def median(y: Array, width: int) -> Array:
    return np.median(trailing(y, width), axis=1)


def outlier(y: Array, width: int, radius: float) -> Array:
    before = np.r_[y[0], median(y, width)[:-1]]
    return np.where(np.abs(y - before) > radius, before, y)


def peer_outputs(y: Array) -> Iterator[Array]:
    medians = [median(y, width) for width in (3, 5, 9, 15, 31)]
    gated = [outlier(y, width, radius) for width in (3, 4, 8) for radius in (2, 4, 8)]
    yield from (lowpass(despiked, gain) for despiked in (y, *medians, *gated) for gain in GAINS)
    yield from (trailing(y, width).mean(axis=1) for width in (2, 3, 5, 10, 20, 50))


def error(signal: Signal, output: Array) -> float:
    return np.abs(output - signal.truth)[100:].mean()


def score(signals: Iterable[Signal]) -> tuple[float, float, float]:
    """Print a table; return the mean gain over "tuned", the worst such gain, and the mean gain over "median5"."""
    print(f"{'signal':14}{'median5':>9}{'tuned':>9}{'planish':>9}{'covered':>9}")
    table = []
    for signal in signals:
        out = planish.smooth_details(1.7e9 + signal.t, signal.readings)
        best = min(error(signal, output) for output in peer_outputs(signal.readings))
        table.append((error(signal, median(signal.readings, 5)), best, error(signal, out.value)))
        covered = (np.abs(out.value - signal.truth) < 2 * out.sigma)[100:].mean()
        print(f"{signal.name:14}" + "".join(f"{each:9.3f}" for each in table[-1]) + f"{covered:9.1%}")
    median5, tuned, ours = np.array(table).T
    gains = np.exp(np.log(tuned / ours).mean()), (tuned / ours).min(), np.exp(np.log(median5 / ours).mean())
    print("gain over tuned {:.2f} (worst signal {:.2f}), over median5 {:.2f}".format(*gains))
    return gains


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--further", action="store_true", help="other shapes and other kinds of noise")
    parser.add_argument("--data", type=Path, help="a folder with the real series")
    source.add_argument("--held-out", action="store_true", help="signals that played no part in the design")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    if args.held_out:
        score(held_out.real(rng, args.data) if args.data else held_out.synthetic(rng))
    else:
        score(real(rng, args.data) if args.data else further(rng) if args.further else synthetic(rng))
