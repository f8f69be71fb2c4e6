"""Records as rows of cells. A file may go on to further tables: their columns join the first's by heading."""

from collections import Counter
from collections.abc import Iterator
from typing import TextIO

import polars as pl

from .header import ANNOTATION, is_wordy
from .names import time_rank
from .records import BREAK, blocks
from .survey import Survey

_PADDING = " \t\ufeff"  # files that were joined leave their byte-order marks inside


class Tables:
    def __init__(self, survey: Survey) -> None:
        self.names: dict[str, str] = {}
        self.remarks = list(survey.remarks)
        self._survey = survey
        self._keys: dict[tuple[str, int], str] = {}  # by heading, and which of the columns under it this is
        self._anchor = max(survey.headings, key=lambda heading: (time_rank(heading), len(heading)))

    def chunks(self, text: TextIO) -> Iterator[pl.DataFrame]:
        """The rows. Each column is added to `names` when it first appears."""
        record, left_out = pl.col("record"), 0
        header = BREAK.join(self._survey.headings)
        for block in blocks(text, self._survey.dialect, self._survey.skipped):
            starts = record.is_in(self._headers(block))
            marked = block.with_columns(header=pl.when(starts).then(record).forward_fill().fill_null(pl.lit(header)))
            rows = marked.filter(~starts, ~record.str.contains(ANNOTATION))
            left_out += len(block) - len(rows)
            header = marked["header"][-1] if len(marked) else header
            parts = list(map(self._cut, rows.partition_by("header")))
            if parts:
                yield pl.concat(parts, how="diagonal").sort("line")
        if left_out:
            self.remarks.append(f"left out {left_out:,} later header line(s); columns are matched by heading")

    def _headers(self, block: pl.DataFrame) -> list[str]:
        anchored = rf"(^|{BREAK})[{_PADDING}]*{pl.escape_regex(self._anchor)}[{_PADDING}]*({BREAK}|$)"
        suspects = block["record"].filter(block["record"].str.contains(anchored)).unique()
        return [record for record in suspects if self._is_header(self._headings(record))]

    def _is_header(self, cells: list[str]) -> bool:
        """Given that they hold the anchor: the heading of the time, or else of any column."""
        first = self._survey.headings
        if time_rank(self._anchor):
            return is_wordy(cells) or cells.index(self._anchor) == first.index(self._anchor)
        return is_wordy(cells) and cells == first

    def _headings(self, record: str) -> list[str]:
        """A repeat of the first header gives its columns again, even those that have no name."""
        cells, first = [cell.strip(_PADDING) for cell in record.rstrip(BREAK).split(BREAK)], self._survey.headings
        return first if BREAK.join(cells).removeprefix(f"#{BREAK}") == BREAK.join(first).rstrip(BREAK) else cells

    def _cut(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The cells of one table's rows. A row's surplus cells stay together in its last column."""
        keys = self._place(self._headings(rows["header"][0]))
        cells = pl.col("record").str.strip_chars_end(BREAK).str.splitn(BREAK, len(keys)).struct.rename_fields(keys)
        last = pl.col(keys[-1])
        return rows.select("line", cells.struct.unnest()).with_columns(
            last.str.replace_all(BREAK, self._survey.dialect.separator, literal=True),
            fault=pl.when(last.str.contains(BREAK, literal=True)).then(pl.lit("more cells than columns")),
        )

    def _place(self, headings: list[str]) -> list[str]:
        seen, keys = Counter[str](), []
        for heading in headings:
            seen[heading] += 1
            keys.append(self._keys.setdefault((heading, seen[heading]), f"_{len(self._keys)}"))
            self.names[keys[-1]] = heading
        return keys
