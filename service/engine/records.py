"""What the engine keeps for each series, beside the pipeline's own state."""

from enum import IntEnum

import numpy as np

from ..payloads.behaviour import HABIT
from .health import VITALS
from .pace import PACE

ROW_BITS = 32  # a series' number is its group's, then its row
ROW_MASK = (1 << ROW_BITS) - 1


class Presence(IntEnum):
    UNKNOWN = 0  # only a retained message has been seen, which proves nothing
    ONLINE = 1
    OFFLINE = 2


class Trust(IntEnum):
    """How far a group's pipeline is taken to suit its series, whatever their readings show."""

    NONE = 0  # it is the default
    UNTIL_DISPROVED = 1  # it was chosen for all measurements
    FULL = 2  # a rule chose it, or it is made for another kind


class Tally(IntEnum):
    """What the kernels count."""

    SAMPLES = 0
    OUTPUTS = 1
    OUTLIERS = 2
    STEPS = 3
    SETTLED = 4
    WITHHELD = 5
    MISSING = 6
    REPEATS = 7
    RETAINED = 8
    WILD_STAMPS = 9


# Small, because timers scan it, and kept when a changed rule resets the rest. Its times are listening times.
STATUS = np.dtype(
    [
        ("serial", "i8"),  # order of creation, from 1; 0 marks a free row
        ("seq", "i8"),
        ("heard", "f8"),
        ("settle_at", "f8"),
        ("expire_at", "f8"),
        ("close_at", "f8"),  # its window
        ("presence", "u1"),
        ("wills", "u1"),  # the bits DEVICE, GATEWAY and WATCHED, if it is offline only because they said so
        ("absent", "u1"),  # a bit for each watched device that is gone
        ("on_change", "?"),
        ("cached", "?"),
        ("prior", "u1"),  # how much was known of it before its readings
        ("repeat_window", "f4"),
    ],
    align=True,
)

SHOWN = np.dtype(
    [
        ("value", "f8"),
        ("raw", "f8"),  # the last reading
        ("grain", "f8"),  # a change that the noise drowns
        ("decimals", "u1"),  # the most that a reading has had
        ("credit", "i1"),  # changes that may be made
        ("started", "?"),
    ],
    align=True,
)

SERIES = np.dtype(
    [
        ("samples", "i8"),
        ("outliers", "i8"),
        # The last sample.
        ("arrival", "f8"),
        ("stamp", "f8"),
        ("ts", "f8"),
        ("raw", "f8"),
        ("qos", "u1"),
        ("was_wild", "?"),
        ("was_uptime", "?"),
        ("missing", "i4"),  # readings since then
        ("sampled", "f8"),  # its arrival in listening time
        ("unsettled", "?"),  # it differs from the sample before, and the output has not settled on it yet
        ("held_by", "f8"),  # how far the filters' output stayed from it, if they left it out; else 0
        ("retained", "f8"),  # the last reading that came as a retained message
        ("had_retained", "?"),
        ("missed", "?"),  # the last sample is a retained one, which had changed unseen
        # What its readings show it to be.
        ("habit", HABIT),
        ("verdict", "u1"),
        ("vitals", VITALS),
        ("health", "u1"),  # as last published
        ("was_ill", "?"),  # so it has a retained message of its health
        # How often it speaks.
        ("arrivals", PACE),
        ("news", PACE),  # behind a cache: only the messages that changed the reading
        ("wakings", "f4", (3,)),  # behind a cache: how long its latest runs of messages took, newest first
        ("longest_gap", "f8"),
        # The last output.
        ("published", "?"),
        ("value", "f8"),
        ("value_ts", "f8"),
        ("standing", "?"),  # the output settled on `settled_on`, which the filters have not caught up with
        ("settled_on", "f8"),
        ("shown", SHOWN),  # in Home Assistant
        ("remembered", "i8"),  # points ever written to its history
    ],
    align=True,
)

# What a mirrored series keeps of its last sample.
MIRRORED = np.dtype(
    [
        ("samples", "i8"),
        ("arrival", "f8"),
        ("raw", "f8"),
        ("value", "f8"),  # what was written in its place
        ("is_owed", "?"),  # that is so far from `settled` that it must be corrected, if no message follows
        ("settled", "f8"),  # what the output would settle on
        ("usual_miss", "f8"),  # how far the outputs have lately been from the readings
        ("missing", "i8"),  # readings since then
        ("was_gone", "?"),  # its device has said so since then
        ("fractional", "?"),  # not all its readings have been whole numbers
        ("arrivals", PACE),  # as of that sample, while the series' own pace runs ahead to the end of the batch
    ],
    align=True,
)

POINT = np.dtype([("ts", "f8"), ("raw", "f8"), ("value", "f8"), ("flag", "u1")])

# A rule's settings as kernels read them. NaN stands for "auto" or "not set", and infinity for "never".
POLICY = np.dtype(
    [
        ("settle", "f8"),
        ("expire", "f8"),
        ("missing", "i8"),
        ("qos", "i8"),  # -1: as the input
        ("decimals", "f8"),
        ("dead_band", "f8"),
        ("min_interval", "f8"),
        ("every", "f8"),  # 0: no windows
        ("gain", "f8"),  # by how much the output moves when the reading moves by 1
        ("period", "f8"),  # a full turn of the output, or 0
        ("raw_period", "f8"),  # and of the reading
        ("converts", "?"),
        ("is_rate", "?"),
        ("mirrored", "?"),
        ("never_falls", "?"),
        ("trust", "u1"),
        ("sized_clock", "?"),  # no rule gives the unit of its stamps
    ],
    align=True,
)

MUTED = 2  # in place of a QoS as a sample's tag: the sample only warms the filters, and has no output

# Marks for snapshots.
CHANGED = 1  # since the last snapshot began
UNSAVED = 2  # the snapshot under way still needs it
