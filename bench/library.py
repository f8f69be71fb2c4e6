"""Times the library beside its peers, input checks included, and prints how many times faster it is.

    python -m bench.library [--sizes 300 30000 1000000]

R must be installed already; the other peers are installed on first use. One that is missing, fails
or would take too long is named and skipped. Every figure is CPU time.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy.interpolate import make_smoothing_spline
from scipy.ndimage import median_filter

import planish
from bench.relays import install

ROUND_SECONDS = 0.2
ROUNDS = 3
LARGEST_FOR_SCIPY_GCV = 30_000  # it takes seconds at this size, and minutes at a million

R_PROGRAM = """
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[2])
samples <- readBin(arguments[1], "double", 2 * n)
t <- samples[1:n]; y <- samples[-(1:n)]
calls <- max(1, 60000 %/% n)
once <- function() sum(system.time(for (call in 1:calls) smooth.spline(t, y, all.knots = TRUE))[1:2]) / calls
cat(min(replicate(as.integer(arguments[3]), once())))
"""


class Skipped(Exception):
    """Why a peer has no figure."""


def seconds(call):
    """CPU time for one call: the best of a few rounds, or the first call if that is slow."""
    timer = timeit.Timer(call, timer=time.process_time)
    first = timer.timeit(1)
    if first > 10 * ROUND_SECONDS:
        return first
    calls = max(1, int(ROUND_SECONDS / timer.timeit(1)))
    return min(timer.repeat(ROUNDS, calls)) / calls


def peer_module(name):
    sys.path.append(str(install(name)))
    return import_module(name.replace("-", "_"))


def csaps_fixed(t, y, lam):
    csaps = peer_module("csaps").csaps
    return seconds(lambda: csaps(t, y, smooth=1 / (1 + lam)))


def scipy_fixed(t, y, lam):
    return seconds(lambda: make_smoothing_spline(t, y, lam=lam))


def whittaker_fixed(t, y, lam):
    smoother = peer_module("whittaker-eilers").WhittakerSmoother
    t, y = t.tolist(), y.tolist()  # it takes lists faster than arrays
    return seconds(lambda: smoother(lam, 2, len(y), x_input=t).smooth(y))


def scipy_gcv(t, y):
    if len(t) > LARGEST_FOR_SCIPY_GCV:
        raise Skipped("it would take minutes")
    try:
        return seconds(lambda: make_smoothing_spline(t, y))
    except ValueError as error:
        raise Skipped(f"it failed: {error}") from None


def r_gcv(t, y):
    if not shutil.which("Rscript"):
        raise Skipped("apt install r-base-core")
    with tempfile.TemporaryDirectory() as folder:
        program, samples = Path(folder, "time.R"), Path(folder, "samples")
        program.write_text(R_PROGRAM)
        np.concatenate([t, y]).tofile(samples)
        command = ["Rscript", program, samples, str(len(t)), str(ROUNDS)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise Skipped(f"it failed: {' '.join(result.stderr.split())}")
    return float(result.stdout)


def compare(work, n, call, peers):
    """Print a line for each peer: its name, a function that times it, and the ratio to reach."""
    call()  # compiles
    ours = seconds(call)
    for name, measure, target in peers:
        line = f"{work:<22}{n:>9}{ours * 1e6:>13.1f}  {name:<18}"
        try:
            theirs = measure()
        except Skipped as reason:
            print(f"{line}skipped: {reason}")
        else:
            verdict = "met" if theirs / ours >= target else "MISSED"
            print(f"{line}{theirs * 1e6:>13.1f}{theirs / ours:>9.1f}{target:>8}  {verdict}", flush=True)


def compare_at(n):
    rng = np.random.default_rng(n)
    t = np.arange(n) + rng.uniform(0, 0.5, n)
    y = np.sin(t / 20) + rng.normal(0, 0.3, n)
    alternating, noise, lam = np.arange(n) % 2.0, rng.normal(size=n), 1000.0
    fixed = [("csaps", csaps_fixed, 10), ("scipy", scipy_fixed, 50), ("whittaker-eilers", whittaker_fixed, 2)]
    compare(
        "spline, fixed lambda",
        n,
        lambda: planish.smoothing_spline(t, y, lam=lam).fitted,
        [(name, partial(measure, t, y, lam), target) for name, measure, target in fixed],
    )
    compare(
        "spline, GCV",
        n,
        lambda: planish.smoothing_spline(t, y, select="gcv").fitted,
        [("scipy", partial(scipy_gcv, t, y), 300), ("R smooth.spline", partial(r_gcv, t, y), 4)],
    )
    compare(
        "median of three",
        n,
        partial(planish.tukey, y, "3"),
        [("scipy.ndimage", partial(seconds, partial(median_filter, y, 3)), 2 if n <= 300 else 10)],
    )
    compare(
        "3R, alternating",
        n,
        partial(planish.tukey, alternating, "3R"),
        [("itself on noise", partial(seconds, partial(planish.tukey, noise, "3R")), 0.5)],
    )


def time_updates(count=20_000):
    readings = list(enumerate(np.random.default_rng(0).normal(size=count).tolist()))

    def feed():
        update = planish.Smoother().update
        for t, y in readings:
            update(t, y)

    feed()  # compiles
    each = seconds(feed) / count * 1e6
    print(f"\nSmoother.update: {each:.2f} µs a sample, to stay under 5: {'met' if each < 5 else 'MISSED'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[300, 30_000, 1_000_000])
    sizes = parser.parse_args().sizes
    print(f"{'work':<22}{'n':>9}{'planish, µs':>13}  {'peer':<18}{'peer, µs':>13}{'ratio':>9}{'target':>8}")
    for n in sizes:
        compare_at(n)
    time_updates()


if __name__ == "__main__":
    main()
