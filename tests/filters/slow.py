"""Tukey's filters as they are defined, with no thought for speed."""

import statistics


def hanning(y):
    if len(y) < 2:
        return list(y)
    inner = [(a + 2 * b + c) / 4 for a, b, c in zip(y, y[1:], y[2:], strict=False)]
    return [(y[0] + y[1]) / 2, *inner, (y[-2] + y[-1]) / 2]


def median(y, width):
    radii = [min(width // 2, i, len(y) - 1 - i) for i in range(len(y))]
    return [statistics.median(y[i - radius : i + radius + 1]) for i, radius in enumerate(radii)]


def repeated_median(y):
    while (again := median(y, 3)) != y:
        y = again
    return y


def chain(y, filters):
    for name in filters:
        y = hanning(y) if name == "H" else repeated_median(y) if name == "3R" else median(y, int(name))
    return y
