"""Some rows of a sheet, by which its columns are judged."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from ..jit import Bools, Floats
from . import dates, numbers
from .hints import FileError, Hints
from .names import missing
from .numbers import Evidence, Notation
from .sheet import UNREAD, Sheet
from .spool import as_text, stacked

_LARGEST = 1e300  # some sensors send the largest float for a fault, and differences of that overflow
_EXAMPLES = np.sort(np.arange(41) * 0.618034 % 1)  # places in a column, which fall in step with no period of its rows
_SMALL = r"^(\d\d?|\d{3}[.,]\d+)$"
_LONGEST_EXAMPLE = 200  # characters


class Sample:
    """`values` has each column's likeliest numbers, with NaN for the other cells. `sample[key]` is a column as text."""

    def __init__(self, sheet: Sheet, hints: Hints) -> None:
        self.sheet, self._hints = sheet, hints
        self.names = {key: name for key, name in sheet.names.items() if key != UNREAD}
        self.rows = sheet.rows.sample(list(self.names))
        self.rows = self.rows.filter(self.rows["fault"].is_null())
        if self.rows.is_empty():
            raise FileError("no row fits the header: check --header and --separator")
        self._texts: dict[str, pl.Series] = {}
        self._examples: dict[str, list[str]] = {}
        self.values: dict[str, Floats] = dict.fromkeys(self.names, np.full(len(self.rows), np.nan))

        # Numbers and dates that have a type need no look at their text.
        types = sheet.rows.schema
        numeric = [key for key in self.names if types[key].is_numeric()]
        dated = [key for key in self.names if types[key] in (pl.Date, pl.Datetime)]
        typed = {*numeric, *dated}
        written = [key for key in self.names if key not in typed]
        cells = stacked([pl.Series(dtype=pl.String), *map(self.__getitem__, written)])
        figures = self._counts(written, cells.str.contains(r"^\PL*[0-9]"))
        shown = numbers.evidence([self[key] for key in written if figures[key]])
        self._evidence = dict.fromkeys(self.names, Evidence()) | shown
        likely = {key: Notation(one.mark or "point", one.unit) for key, one in shown.items()}
        likely |= dict.fromkeys(numeric, Notation())
        self.values |= zip(likely, numbers.read(self.rows, likely)[0].clip(-_LARGEST, _LARGEST), strict=True)
        present = {key: len(self.numbers(key)) for key in numeric} | {key: self.rows[key].count() for key in dated}
        self.filled = present | self._counts(written, ~missing(cells, hints.missing or ()))
        self.with_digits = present | self._counts(written, cells.str.contains("[0-9]"))

    def _counts(self, keys: list[str], marked: pl.Series) -> dict[str, int]:
        counts = marked.fill_null(False).to_numpy().reshape(len(keys), len(self.rows)).sum(axis=1)
        return dict(zip(keys, counts.tolist(), strict=True))

    def __getitem__(self, key: str) -> pl.Series:
        if key not in self._texts:
            self._texts[key] = as_text(self.rows.get_column(key))
        return self._texts[key]

    def mostly(self, key: str, pattern: str) -> bool:
        """Whether most of the cells that hold a digit have this pattern, going by a few."""
        if key not in self._examples:
            self._examples[key] = self._with_digits(key) if self.with_digits[key] else []
        return sum(map(bool, map(re.compile(pattern).search, self._examples[key]))) * 2 > len(self._examples[key])

    def _with_digits(self, key: str) -> list[str]:
        cells = self.rows[key]
        if self.with_digits[key] < len(cells):
            cells = cells.filter(self[key].str.contains("[0-9]"))
        if len(cells) > len(_EXAMPLES):
            cells = cells.gather((_EXAMPLES * len(cells)).astype(int))
        cells = as_text(cells) if cells.dtype.is_temporal() else dates.respelled(as_text(cells))
        return [cell[:_LONGEST_EXAMPLE] for cell in cells.to_list()]

    def kinds(self, key: str) -> list[str]:
        """The different cells that are not missing."""
        cells = self[key].unique(maintain_order=True).str.strip_chars()
        return cells.filter(~missing(cells)).to_list()

    def numbers(self, key: str) -> Floats:
        return self.values[key][~np.isnan(self.values[key])]

    def heading(self, key: str) -> str:
        return f"{self.names[key]} {self.sheet.units.get(key, '')}"

    def ties(self, keys: Iterable[str]) -> Bools:
        """The rows whose cells in these columns are those of the row before."""
        tied = np.ones(len(self.rows), bool)
        for key in keys:
            cells = self._texts.get(key, self.rows[key])
            tied[0] = False
            tied[1:] &= cells[1:].eq_missing(cells[:-1]).to_numpy()
        return tied

    def restarts(self, key: str, coarser: Iterable[str]) -> bool:
        """Whether a count ever turns back where these other columns change."""
        steps, tied = np.diff(self.values[key], prepend=np.nan), self.ties(coarser)
        return bool((steps[~tied] * np.nansum(np.sign(steps[tied])) < 0).any())

    def after(self, key: str, count: int = 1) -> list[str]:
        """The next columns."""
        keys = list(self.names)
        return keys[keys.index(key) + 1 :][:count]

    def is_numeric(self, key: str) -> bool:
        return len(self.numbers(key)) * 2 > self.filled[key]

    def is_whole(self, key: str, low: float = -np.inf, high: float = np.inf) -> bool:
        """Whether it holds whole numbers in this range, but for the odd garbled row."""
        found = self.numbers(key)
        return bool(((found % 1 == 0) & (found >= low) & (found <= high)).sum() > 0.95 * self.filled[key])

    def notations(self, keys: list[str]) -> dict[str, Notation]:
        """A column whose own cells do not show its decimal mark, anywhere in the file, follows the others."""
        marks = {key: self._hints.decimal or self._evidence[key].mark for key in keys}
        doubts = {key: cell for key in keys if not marks[key] and (cell := self._evidence[key].doubtful)}
        unsure = [key for key, cell in doubts.items() if "," in cell or self._has_hundreds(key)]
        for chunk in self.sheet.rows.chunks() if unsure else ():
            found = numbers.evidence([as_text(chunk[key]) for key in unsure])
            marks |= {key: shown.mark for key, shown in found.items()}
            if not (unsure := [key for key in unsure if not marks[key]]):
                break
        shown = set(filter(None, marks.values()))
        for key in unsure:
            cell, mark = doubts[key], "comma" if "," in doubts[key] else "point"
            # 1,044 beside 995 is no decimal, whatever the other columns write.
            if (mark == "comma" and len(shown) != 1) or (shown <= {mark} and self._has_hundreds(key)):
                raise FileError(
                    f"line {self.rows['line'].filter(self[key] == cell)[0]}: the {mark} in {cell!r} may mark decimals "
                    "or thousands: use --decimal comma or --decimal point"
                )
        usual = shown.pop() if len(shown) == 1 else "point"
        return {key: Notation(marks[key] or usual, self._evidence[key].unit) for key in keys}

    def _has_hundreds(self, key: str) -> bool:
        """A lone 999 may be a marker."""
        cells = self[key].drop_nulls().unique()
        return cells.str.contains(r"^\d{3}$").sum() > ("999" in cells) and not cells.str.contains(_SMALL).any()
