"""Parquet files, through pyarrow. Their cells get the same checks as those of a CSV."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.files.tables.formats.delimited import unique_specs
from metacost_nb.files.tables.notes import Notes
from metacost_nb.files.tables.raw_table import (
    Block,
    ColumnSpec,
    Distinct,
    LeftOut,
    PackedCells,
    RawTable,
    check_width,
    distinct,
)
from metacost_nb.files.tables.text.lines import FEWEST_ROWS
from metacost_nb.files.tables.text.words import cell_text, tidy

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    raise ImportError("reading a Parquet file needs pyarrow: pip install pyarrow") from error

# Only a column's first block is written out as text, to guess its type, so blocks are kept small.
_CELLS_PER_BLOCK = 2**16
_UNREADABLE = (pa.types.is_nested, pa.types.is_duration, lambda kind: "binary" in str(kind))


def read_parquet(content: bytes, decimal: str | None, notes: Notes) -> RawTable:
    """Numbers are written with the mark `decimal`, so that they read back under that option."""
    try:
        table = pq.ParquetFile(io.BytesIO(content)).read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"it is not a Parquet file, or is damaged ({error})") from None
    check_width(table.num_columns)
    # pandas writes its index last, where it would be taken for the class. In a CSV it comes first.
    index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    names = table.schema.names
    table = table.select(sorted(range(len(names)), key=lambda j: names[j] not in index))
    specs = map(_typed, unique_specs(list(map(tidy, table.schema.names)), notes), table.columns)
    return RawTable(list(specs), _blocks(table, decimal or "."), decimal=None)


def _typed(spec: ColumnSpec, column: Any) -> ColumnSpec:
    if spec.name.startswith("__index_level_"):
        return spec._replace(kind="unused", reason="pandas' index")
    if any(is_so(column.type) for is_so in _UNREADABLE):
        return spec._replace(kind="unused", reason=LeftOut.UNREADABLE)
    if not pa.types.is_dictionary(column.type):
        return spec
    values = column.combine_chunks().dictionary.to_pylist()
    order = tuple(tidy(str(value)) for value in values) if column.type.ordered else None
    return spec._replace(kind="categorical", order=order)


def _blocks(table: Any, decimal: str) -> Iterator[Block]:
    row = 1
    for batch in table.to_batches(max(FEWEST_ROWS, _CELLS_PER_BLOCK // (table.num_columns or 1))):
        if batch.num_rows:
            columns = [_ArrowCells(column, decimal) for column in batch.columns]
            yield Block(columns, range(row, row + batch.num_rows))
            row += batch.num_rows


class _ArrowCells(PackedCells):
    def __init__(self, array: Any, decimal: str) -> None:
        self._array, self._decimal = array, decimal
        self._has_numbers = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, row: Any) -> Any:
        return self.distinct(np.array([row])).texts[0]

    def plain_numbers(self, decimal: str | None) -> Floats:
        if not self._has_numbers:
            return np.full(len(self), np.nan)
        return np.array(self._array.to_numpy(zero_copy_only=False), np.float64)

    def distinct(self, rows: Ints | None = None) -> Distinct:
        rows = np.arange(len(self)) if rows is None else rows
        encoded = self._plain().take(rows).dictionary_encode("encode")
        # A null and an empty text are different values, but the same cell.
        texts = distinct([cell_text(v, self._decimal) for v in encoded.dictionary.to_pylist()])
        return Distinct.of(texts.texts, texts.codes[encoded.indices.to_numpy()], rows)

    def _plain(self) -> Any:
        """As float64, integers, booleans or text."""
        array, kind = self._array, self._array.type
        if pa.types.is_floating(kind):
            return array.cast(pa.float64())
        if self._has_numbers or pa.types.is_boolean(kind):
            return array
        try:
            if pa.types.is_dictionary(kind):
                return array.dictionary.cast(pa.large_string()).take(array.indices)
            return array.cast(pa.large_string())
        except pa.ArrowException:
            raise ValueError(f"a column of the type {kind} cannot be read") from None
