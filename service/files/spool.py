"""A table of any length, kept on disk in chunks so that it can be read many times and in either direction."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl

_SAMPLE_CELLS = 500_000


class Spool:
    def __init__(
        self, folder: Path, chunks: Iterable[pl.DataFrame], advanced: Callable[[], None] = lambda: None
    ) -> None:
        """Store the chunks, and number their rows in a column `position`. Later chunks may bring new columns."""
        self.height = 0
        self.schema: dict[str, pl.DataType] = {}
        self._paths: list[Path] = []
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        for chunk in filter(len, chunks):
            chunk = chunk.with_columns(position=pl.int_range(self.height, self.height + len(chunk)))
            self._paths.append(self.folder / str(self.height))
            chunk.write_ipc(self._paths[-1], compression="lz4" if pl.String in chunk.dtypes else "uncompressed")
            self.height += len(chunk)
            self.schema |= chunk.schema
            advanced()

    def chunks(self, backwards: bool = False) -> Iterator[pl.DataFrame]:
        for path in reversed(self._paths) if backwards else self._paths:
            chunk = pl.read_ipc(path.read_bytes()).match_to_schema(self.schema, missing_columns="insert")
            yield chunk.reverse() if backwards else chunk

    def sample(self) -> pl.DataFrame:
        """Runs of rows from all along the table, and some for each column, however sparse. All of a short table."""
        run = max(100, _SAMPLE_CELLS // (len(self.schema) * len(self._paths)))
        parts = []
        for chunk in self.chunks():
            sparse = [cells.is_not_null().arg_true().head(100) for cells in chunk if cells.head(run).count() < 100]
            wanted = pl.concat([pl.int_range(min(run, len(chunk)), dtype=pl.UInt32, eager=True), *sparse]).unique()
            # A copy by way of Python lets go of the chunk's text, which a selection would hold.
            parts.append(pl.DataFrame(chunk[wanted.sort()].to_dict(as_series=False), self.schema))
        return pl.concat(parts)
