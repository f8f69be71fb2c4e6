"""How often `auto` lets a spike through, flags an ordinary reading or is late for a step: python -m bench.rates

The sensor reads a level once a second, with normal noise. A spike partly passes if the output is 4 deviations off.
"""

import numpy as np

import planish

RUNS = 2000
PLACES = (3, 4, 6, 11, 21, 31, 151)


def lasts(rng: np.random.Generator, ending: list[float], place: int) -> tuple[np.ndarray, np.ndarray]:
    """The last values and flags of series of `place` samples, which end in these offsets."""
    offsets = np.r_[np.zeros(place - len(ending)), ending]
    outs = [planish.smooth_details(np.arange(place), offsets + rng.normal(size=place)) for _ in range(RUNS)]
    return np.array([out.value[-1] for out in outs]), np.array([out.flag[-1] for out in outs])


def row(name: str, rates: list[float]) -> None:
    print(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in rates) + " |")


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    print("| At sample | " + " | ".join(map(str, PLACES)) + " |")
    for height in 8, 12, 20:
        row(
            f"A spike of {height} deviations partly passes", [np.mean(lasts(rng, [height], at)[0] > 4) for at in PLACES]
        )
    row("An ordinary reading is flagged", [np.mean(lasts(rng, [0], at)[1] != "ok") for at in PLACES])
    for height in 6, 10, 20:
        late = [np.mean(lasts(rng, [height] * 2, at + 1)[0] < height - 4) for at in PLACES]
        row(f"A step of {height} is not followed by its second sample", late)
