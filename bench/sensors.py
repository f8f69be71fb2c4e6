"""Score planish.smooth on real sensors' own noise and faults.

    python -m bench.sensors FOLDER [--each] [--plot worst.png]

FOLDER holds CSV files of t,raw,truth in four folders: reference/ (a sensor beside a better one), cleaned/ (a series
beside its owners' corrections), noise/ (a sensor at rest) and clean/ (a series with next to no noise).
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import planish

from .quality import error, peer_outputs
from .signals import Array, Signal, measured


class Result(NamedTuple):
    gain: float
    covered: float
    group: str
    signal: Signal
    output: Array


def recordings(folder: Path) -> Iterator[Signal]:
    for file in sorted(folder.glob("*.csv")):
        t, readings, truth = np.loadtxt(file, delimiter=",", skiprows=1, unpack=True)
        yield Signal(file.stem, t - t[0], truth, readings)


def deviation(noise: Array) -> float:
    return 1.4826 * np.median(np.abs(noise - np.median(noise))) or noise.std()


def in_units(signal: Signal, unit: float, origin: Array | float = 0) -> Signal:
    """The peers' radii are set in deviations of the noise."""
    return signal._replace(truth=(signal.truth - origin) / unit, readings=(signal.readings - origin) / unit)


def grouped(folder: Path) -> Iterator[tuple[str, Signal]]:
    for signal in recordings(folder / "reference"):
        yield "beside a reference", in_units(signal, deviation(signal.readings - signal.truth))
    for signal in recordings(folder / "cleaned"):
        changes = np.abs(np.diff(signal.readings))
        yield "real faults", in_units(signal, np.median(changes[changes > 0]))
    clean = [in_units(each, each.truth.std() / 10, each.truth.mean()) for each in recordings(folder / "clean")]
    for number, signal in enumerate(recordings(folder / "noise")):
        noise = in_units(signal, deviation(signal.readings - signal.truth), signal.truth)
        yield "at rest", noise
        for other in (clean[place % len(clean)] for place in range(3 * number, 3 * number + 3)):
            truth = other.truth[: len(noise.t)]
            t, readings = noise.t[: len(truth)], truth + noise.readings[: len(truth)]
            yield "own noise on a signal", Signal(f"{noise.name} + {other.name}", t, truth, readings)
    rng = np.random.default_rng(1)
    for signal in clean:
        yield "white noise and spikes", measured(rng, signal.name, signal.t, signal.truth)


def judged(group: str, signal: Signal) -> Result:
    out = planish.smooth_details(1.7e9 + signal.t, signal.readings)
    tuned = min(error(signal, output) for output in peer_outputs(signal.readings))
    covered = (np.abs(out.value - signal.truth) <= 2 * out.sigma)[100:].mean()
    return Result(tuned / error(signal, out.value), covered, group, signal, out.value)


def report(results: list[Result], folder: Path) -> None:
    means = []
    for group in dict.fromkeys(result.group for result in results):
        gains, covered = np.array([result[:2] for result in results if result.group == group]).T
        means.append(np.exp(np.log(gains).mean()))
        figures = f"gain {means[-1]:.2f}  worst {gains.min():.2f}  covered {covered.mean():.0%}"
        print(f"{group:24}{len(gains):3} series  {figures}")
    moves = (
        error(each, planish.smooth(each.t, each.truth)) / each.truth.std() for each in recordings(folder / "clean")
    )
    print(f"overall gain {np.exp(np.log(means).mean()):.2f}; a clean series moves by at most {max(moves):.1%}")


def plot(results: list[Result], file: Path) -> None:
    """Each recording whole, and the stretch with the largest errors."""
    figure, rows = plt.subplots(len(results), 2, figsize=(16, 2.2 * len(results)), layout="constrained", squeeze=False)
    for (gain, _, group, signal, output), panels in zip(results, rows, strict=True):
        worst = 100 + np.convolve(np.abs(output - signal.truth)[100:], np.ones(60), "same").argmax()
        for panel, shown in zip(panels, (slice(None), slice(worst - 90, worst + 60)), strict=True):
            index = np.arange(len(output))[shown]
            panel.plot(index, signal.readings[shown], ".", color="0.6", markersize=3)
            panel.plot(index, signal.truth[shown], "k:", index, output[shown], "#0072b2", linewidth=1)
        panels[0].set_title(f"{group}: {signal.name}, gain {gain:.2f}", fontsize=9, parse_math=False)
    figure.savefig(file, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", action="store_true", help="print every series' gain")
    parser.add_argument("--plot", type=Path, help="draw the ten worst")
    args = parser.parse_args()
    results = [judged(*case) for case in grouped(args.folder)]
    if args.each:
        print(*(f"{each.group:24}{each.signal.name:72}{each.gain:6.2f}" for each in results), sep="\n")
    report(results, args.folder)
    if args.plot:
        plot(sorted(results, key=lambda result: result.gain)[:10], args.plot)
