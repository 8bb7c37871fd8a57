"""Parquet files, through pyarrow. A column has the type that it would have in a frame."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from metacost_nb.files.tables.options import Notes
from metacost_nb.files.tables.raw_table import Block, ColumnSpec, RawTable, unique_specs
from metacost_nb.files.tables.spelling import Exact, text_of, tidy
from metacost_nb.table.cells import Cells
from metacost_nb.table.column_types import LeftOut
from metacost_nb.table.floats import EXACT_INTEGERS, as_floats

try:
    import pyarrow as pa
    import pyarrow.dataset
    import pyarrow.parquet as pq
except ImportError as error:
    raise ImportError("reading a Parquet file needs pyarrow: pip install pyarrow") from error

_ROWS_PER_BLOCK = 2**14
_NUMBERS = ("int", "uint", "halffloat", "float", "double", "decimal", "null")
_TEXTS = ("string", "large_string", "bool")


def read_parquet(source: bytes | str, notes: Notes) -> RawTable:
    """`source` is a file's content, or the path of a folder of parts."""
    try:
        if isinstance(source, str):
            parts = pa.dataset.dataset(source, format="parquet", partitioning="hive")
            if not parts.files:
                raise ValueError("it is a folder with no Parquet files")
            schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            table = pa.dataset.dataset(source, schema, "parquet", partitioning="hive").to_table()
            in_parts = [*dict.fromkeys(name for each in schemas[1:] for name in each.names)]
        else:
            table = pq.ParquetFile(io.BytesIO(source)).read()
            in_parts = table.schema.names
    except (pa.ArrowException, OSError) as error:
        kind = (
            "a folder, but not of Parquet files"
            if isinstance(source, str)
            else "not a Parquet file"
        )
        raise ValueError(f"it is {kind}, or is damaged ({error})") from None
    pandas = table.schema.pandas_metadata or {}
    written = {column.get("field_name"): column for column in pandas.get("columns", ())}
    # pandas' index, and what only names the parts' folders, would be taken for the class.
    names, index = table.schema.names, pandas.get("index_columns", ())
    place = {name: at for at, name in enumerate(written or in_parts) if name not in index}
    order = sorted(range(len(names)), key=lambda j: place.get(names[j], -1))
    specs = [
        _typed(spec, table.column(j), written.get(names[j], {}))
        for spec, j in zip(unique_specs([tidy(names[j]) for j in order], notes), order, strict=True)
    ]
    return RawTable(specs, _blocks(table.select(order)), decimal=None)


def _typed(spec: ColumnSpec, column: Any, written: dict[str, Any]) -> ColumnSpec:
    """`written` is what pandas noted of the column, if pandas wrote the file."""
    kind, is_coded = column.type, pa.types.is_dictionary(column.type)
    name = str(kind.value_type if is_coded else kind)
    if spec.name.startswith("__index_level_"):
        return spec._replace(kind="unused", reason="pandas' index")
    if name.startswith(("date", "time")) or written.get("numpy_type", "").startswith("period"):
        return spec._replace(kind="date")
    if not name.startswith((*_NUMBERS, *_TEXTS)):
        return spec._replace(kind="unused", reason=LeftOut.UNREADABLE)
    if is_coded or written.get("pandas_type") == "categorical":
        # Parquet keeps the categories of a column of numbers only as its values.
        is_ordered = (written.get("metadata") or {}).get("ordered")
        cells = Cells(column, spec.name)
        order = cells.order() if is_coded or not is_ordered else sorted(cells.levels().values)
        return spec._replace(kind="categorical", order=tuple(map(text_of, order or ())) or None)
    return spec._replace(kind="text") if name.startswith(_TEXTS) else spec


def _blocks(table: Any) -> Iterator[Block]:
    for start in range(0, table.num_rows, _ROWS_PER_BLOCK):
        part = table.slice(start, _ROWS_PER_BLOCK)
        yield Block(_Columns(part), range(start + 1, start + 1 + part.num_rows))


class _Columns:
    """Converts only the columns that are asked for."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __getitem__(self, position: int) -> Any:
        column = self._table.column(position)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        name = str(column.type)
        if name.startswith(("int", "uint", "halffloat", "float", "double")):
            floats = as_floats(np.asarray(column))
            if "int" not in name or not (np.abs(floats) >= EXACT_INTEGERS).any():
                return floats
        if name.startswith("timestamp"):  # Python's own go no finer than this
            column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
        if name.startswith((*_NUMBERS, *_TEXTS)):
            values, codes = Cells(column, name).levels()
            cells = [*(Exact(v) if isinstance(v, str) else v for v in values), None]
            return list(map(cells.__getitem__, codes.tolist()))
        return [
            v if v is None or name.startswith(("date", "time")) else Exact(str(v))
            for v in column.to_pylist()
        ]
