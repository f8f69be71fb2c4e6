"""The smoothing spline by Reinsch's equations, as in Marošević's paper, in 150 digits. Slow and obvious."""

import mpmath
import numpy as np


@mpmath.workdps(150)
def reinsch(t, y, w, lam):
    """The value, slope, second derivative and leverage at each sample."""
    times, place = np.unique(t, return_inverse=True)
    m = len(times)
    weight, total = mpmath.zeros(m, 1), mpmath.zeros(m, 1)
    for j, value, mass in zip(place.tolist(), y, w, strict=True):
        weight[j] += mpmath.mpf(mass)
        total[j] += mpmath.mpf(mass) * mpmath.mpf(value)
    h = [mpmath.mpf(times[j + 1]) - mpmath.mpf(times[j]) for j in range(m - 1)]
    q, r = mpmath.zeros(m, m - 2), mpmath.zeros(m - 2)
    for j in range(m - 2):
        q[j, j], q[j + 1, j], q[j + 2, j] = 1 / h[j], -1 / h[j] - 1 / h[j + 1], 1 / h[j + 1]
        r[j, j] = (h[j] + h[j + 1]) / 3
        if j:
            r[j, j - 1] = r[j - 1, j] = h[j] / 6
    bending = r**-1 * q.T
    inverse = (mpmath.diag(weight) + mpmath.mpf(lam) * q * bending) ** -1
    g = inverse * total
    bend = [0, *(bending * g), 0]
    slope = [(g[j + 1] - g[j]) / h[j] - h[j] * (2 * bend[j] + bend[j + 1]) / 6 for j in range(m - 1)]
    slope.append(slope[-1] + h[-1] * bend[-2] / 2)
    diagonal = [inverse[j, j] for j in range(m)]
    value, slope, bend, diagonal = (np.array([float(x) for x in part])[place] for part in (g, slope, bend, diagonal))
    return value, slope, bend, w * diagonal
