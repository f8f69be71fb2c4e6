"""Draws Figures 1 and 2 of Marošević's paper from its Tables 1 and 2: `python docs/figures.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import planish

IMAGES = Path(__file__).parent / "images"

RETURNS = [30, 42, 53, 62, 33, 68, 72, 81, 50, 75, 62, 51, 80, 60, 51, 25, 44, 41, 50, 57, 63]
TIMES, VALUES = [0, 2, 3, 5, 8, 11, 12, 16, 20], [10, 8, 5, 4, 3.5, 6, 7, 8, 8.5]


def nearest_neighbours(axes):
    days = np.arange(1, len(RETURNS) + 1)
    axes.plot(days, RETURNS, "o", color="black", label="returned goods", zorder=3)
    axes.plot(days, planish.tukey(RETURNS, "3R"), "--", label="3R")
    axes.plot(days, planish.tukey(RETURNS, "3RH"), label="3RH")
    axes.set(title="Figure 1: nearest neighbour approach", xlabel="day", ylabel="returns", xticks=days[::2])


def roughness_penalty(axes):
    x = np.linspace(TIMES[0], TIMES[-1], 400)
    axes.plot(TIMES, VALUES, "o", color="black", label="samples", zorder=3)
    for lam, style in (0, ":"), (10, "-"), (100, "--"):
        axes.plot(x, planish.smoothing_spline(TIMES, VALUES, lam=lam)(x), style, label=f"lam = {lam}")
    axes.set(title="Figure 2: regression by penalised least squares", xlabel="t", ylabel="y")


if __name__ == "__main__":
    for number, draw in enumerate([nearest_neighbours, roughness_penalty], start=1):
        figure = Figure(figsize=(7, 3.8), layout="constrained")
        axes = figure.subplots()
        draw(axes)
        axes.legend(frameon=False)
        figure.savefig(IMAGES / f"paper-figure-{number}.png", dpi=110)
