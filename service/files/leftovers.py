"""A column that looks like part of the time, and that the time lacks, stops the reading."""

from . import parts
from .clocks import HOUR, MINUTE
from .hints import FileError
from .names import is_date, is_time
from .sample import Sample
from .timeline import Timeline

_HALF_DAY = r"(?i)^\s*[ap]\.?m\.?\s*$"
_TIMELIKE = r"(^|[^\w:])\d\d?:\d\d?(:\d\d?)?($|[^\w:])|\d{4}.*\d\d:\d\d"


def refuse(sample: Sample, timeline: Timeline, unused: list[str], given: bool) -> None:
    """If `given`, the user has said that the unused columns belong to the time."""
    beside = sample.after(timeline.keys[-1]) if timeline.keys else []
    for key in unused:
        if given or (key in beside and _continues(sample, timeline, key)) or _is_lacked(sample, timeline, key):
            row = sample[key].str.contains(r"\d").arg_max() or 0
            line, cell = sample.rows["line"][row], sample[key][row]
            used = "".join(f" --time {sample.names[key]!r}" for key in timeline.keys) or " --time none"
            raise FileError(
                f"column {sample.names[key]!r} looks like part of the time, as in {(cell or '')[:60]!r} on "
                f"line {line}: name each part with --time and, if need be, their form with --time-format, "
                f"or leave it out with{used}"
            )


def _continues(sample: Sample, timeline: Timeline, key: str) -> bool:
    """For the column after the time: whether it may hold AM and PM, the seconds, or a day's numbered periods."""
    last = timeline.keys[-1]
    if not sample.with_digits[key] and sample[key].str.contains(_HALF_DAY).sum() * 2 > len(sample.rows):
        return timeline.grain <= HOUR and not sample[last].str.contains(r"(^|[ T])(1[3-9]|2\d)(:|$)|(?i)m$").any()
    if not parts.following(sample, last, [key]):
        return False
    if timeline.grain == MINUTE:
        return parts.is_unnamed_part(sample, last) and sample.is_whole(key, 0, 59)
    tied = sample.ties(timeline.keys)
    numbers_periods = sample.is_whole(key) and sample[key].n_unique() > 24 and tied.mean() > 0.8
    return timeline.grain > MINUTE and numbers_periods and parts.is_ordered(sample.values[key], tied)


def _is_lacked(sample: Sample, timeline: Timeline, key: str) -> bool:
    """For any column: whether it is named or written as a time, and says something that the time does not."""
    name, digits = sample.names[key], sample.with_digits[key]
    is_written = digits * 2 > len(sample.rows) and not sample.is_numeric(key) and sample.mostly(key, _TIMELIKE)
    if not (is_written or (digits and is_time(name))):
        return False
    if not timeline.keys:
        return True
    tied, changes = sample.ties(timeline.keys), ~sample.ties([key])
    if is_date(name) and not timeline.date and not timeline.is_epoch:  # a count that never restarts needs none
        return not timeline.is_count or sample.restarts(timeline.keys[0], [key])
    is_coarse = tied.mean() > 0.5 if timeline.is_count else tied.mean() > 0.1 and timeline.grain > MINUTE
    return bool(is_coarse and (changes & tied)[1:].any())
