"""A folder of Parquet files as one table, cut into pieces that any machine can read."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sinapsa.compute.memory import require_memory
from sinapsa.distributed.chunks import Chunks
from sinapsa.frames.table import ReadOptions, Table, listed
from sinapsa.tables.typed import ParquetSource, plain_cells

# Row groups are joined into pieces of about this many cells.
_PIECE_CELLS = 2**21
_SUFFIXES, _SIGNATURE = (".parquet", ".parq", ".pq"), b"PAR1"


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file."""

    path: str
    groups: range
    rows: range
    """Numbered from 1 within the file."""
    constants: dict[str, str]
    """The columns that folders named like `year=2024` give."""

    def read(self, fields: dict[int, str]) -> pd.DataFrame:
        """The cells of these columns, by position."""
        stored = [name for name in fields.values() if name not in self.constants]
        require_memory(
            16.0 * len(self.rows) * len(fields), f"Reading {self.path}", "Write smaller row groups."
        )
        with _opened(self.path) as file:
            found = file.read_row_groups(self.groups, stored, use_threads=False)
            columns = {
                place: plain_cells(found[name]) if name in stored else self.constants[name]
                for place, name in fields.items()
            }
        cells = pd.DataFrame(columns, self.rows, copy=False)
        cells.attrs["file"] = self.path
        return cells


class ParquetFolder:
    """All Parquet files under a folder, in the order of their names; or one such file."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        if options.sheet is not None or options.header is not None or options.delimiter:
            raise ValueError(f"{name} is read as Parquet, so --sheet, --header and --delimiter do not apply")
        self.name, self.options, root = name, options, Path(name).absolute()
        self.files = _parquet_files(root)
        if not self.files:
            found = (
                "holds no Parquet file" if root.is_dir() else "is neither a Parquet file nor a folder of them"
            )
            raise ValueError(f"{name} {found}")
        self.pieces: list[Piece] = []
        first, expected = None, set()
        for path in self.files:
            with _opened(str(path)) as file:
                metadata, stored = file.metadata, file.schema_arrow.names
            if not metadata.num_rows:
                continue
            constants = {key: text for key, text in _folder_values(path, root) if key not in stored}
            if first is None:
                first, expected = path, {*stored, *constants}
                self._learn_columns(str(path), stored, list(constants))
            if odd := sorted(expected ^ {*stored, *constants}):
                raise ValueError(f"{first} and {path} differ in their columns: only one has {listed(odd)}")
            self.pieces += _pieces(str(path), metadata, constants)
        if first is None:
            raise ValueError(f"{name} has no rows of data")
        self.rows = sum(len(piece.rows) for piece in self.pieces)

    def _learn_columns(self, path: str, stored: list[str], constants: list[str]) -> None:
        source = ParquetSource(path, path, self.options, whole=False)
        source.close()
        # An index that only counts rows starts again in each file.
        named = [
            (title, stored[i])
            for title, i in zip(source.header or (), source.sources, strict=True)
            if isinstance(i, int)
        ]
        self.header = [title for title, _ in named] + constants
        self.fields, self.decimal = [field for _, field in named] + constants, source.decimal
        if len(set(stored)) < len(stored):
            raise ValueError(f"{path} has several columns of one name; give them different names")

    def table(self, cells: pd.DataFrame) -> Table:
        return Table(self.name, cells, self.header, self.decimal, self.options)

    def chunks(self, columns: Sequence[int]) -> Chunks:
        fields = {column: self.fields[column] for column in columns}
        readers = [partial(piece.read, fields) for piece in self.pieces]
        return Chunks.read_by(readers, [len(piece.rows) for piece in self.pieces])


@contextmanager
def _opened(path: str) -> Iterator[pq.ParquetFile]:
    if not os.path.exists(path):
        raise ValueError(f"{path} is not there; every worker must see the files under the same path")
    try:
        with pa.OSFile(path) as stream:
            yield pq.ParquetFile(stream)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is damaged, or not a plain Parquet file: {error}") from None


def _parquet_files(root: Path) -> list[Path]:
    """Writers mark their own bookkeeping with a leading dot or underscore, and some use no suffix."""

    def is_parquet(path: Path) -> bool:
        with path.open("rb") as stream:
            return path.suffix.lower() in _SUFFIXES or stream.read(len(_SIGNATURE)) == _SIGNATURE

    paths = sorted(root.rglob("*")) if root.is_dir() else [root]
    shown = (p for p in paths if not any(part.startswith(("_", ".")) for part in p.relative_to(root).parts))
    return [path for path in shown if path.is_file() and is_parquet(path)]


def _folder_values(path: Path, root: Path) -> Iterator[tuple[str, str]]:
    for part in path.relative_to(root).parts[:-1]:
        key, marked, text = part.partition("=")
        if marked:
            yield unquote(key), "" if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)


def _pieces(path: str, metadata: pq.FileMetaData, constants: dict[str, str]) -> Iterator[Piece]:
    first, start, stop = 0, 1, 1
    for group in range(metadata.num_row_groups):
        stop += metadata.row_group(group).num_rows
        full = (stop - start) * metadata.num_columns >= _PIECE_CELLS
        if stop > start and (full or group == metadata.num_row_groups - 1):
            yield Piece(path, range(first, group + 1), range(start, stop), constants)
            first, start = group + 1, stop
