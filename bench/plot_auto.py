"""Draw the figure of docs/auto.md: python -m bench.plot_auto"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import planish

from .quality import median, outlier
from .signals import lowpass

IMAGE = Path(__file__).parent.parent / "docs/images/auto.png"
SHOWN = slice(260, None)  # every filter has settled by then


def draw() -> None:
    rng = np.random.default_rng(1)
    t = np.arange(340)
    cases = {
        "A step": (15.0 * (t >= 300), 0),
        "A spike, then two in a row": (0.0 * t, 16 * (t == 280) + 9 * (t == 310) + 19 * (t == 311)),
        "A drift": (0.4 * np.maximum(t - 280, 0), 0),
    }
    figure, panels = plt.subplots(1, len(cases), figsize=(13, 4), layout="constrained")
    for panel, (title, (truth, spikes)) in zip(panels, cases.items(), strict=True):
        y = truth + rng.normal(0, 1, len(t)) + spikes
        curves = [
            ("raw", y, {"color": "0.6", "linestyle": "", "marker": "."}),
            ("truth", truth, {"color": "black", "linestyle": ":"}),
            ("low-pass, gain 0.1", lowpass(y, 0.1), {"color": "#e69f00"}),
            ("median of 5", median(y, 5), {"color": "#009e73"}),
            ("outlier radius 4, low-pass 0.25", lowpass(outlier(y, 8, 4), 0.25), {"color": "#cc79a7"}),
            ("auto", planish.smooth(t, y), {"color": "#0072b2", "linewidth": 2.4}),
        ]
        for label, values, style in curves:
            panel.plot(t[SHOWN], values[SHOWN], label=label, **{"linewidth": 1.2, **style})
        panel.set(title=title, xlabel="sample")
    panels[0].set_ylabel("noise deviations")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(IMAGE, dpi=100)


if __name__ == "__main__":
    draw()
