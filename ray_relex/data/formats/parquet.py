"""Parquet."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from ray_relex.data.columns import column_name
from ray_relex.data.formats.raw import Raw
from ray_relex.data.schema import SCHEMA, TABLE_ROWS
from ray_relex.errors import InputError
from ray_relex.storage import Location


def read(file: Location, types: dict[str, pa.DataType], start: int = 0, stop: int | None = None) -> Iterator[Raw]:
    for first, table in batches(file, types, TABLE_ROWS, start, stop):
        yield from (Raw(f"row {number}", row) for number, row in enumerate(table.to_pylist(), first))


def batches(
    file: Location, types: dict[str, pa.DataType], rows: int, start: int = 0, stop: int | None = None
) -> Iterator[tuple[int, pa.Table]]:
    """Tables of the row groups from `start` to `stop`, each after its first row's number.

    Also fills `types`, so that the user's own columns keep theirs.
    """
    with _opened(file) as reader:
        types.update({column_name(field.name): field.type for field in reader.schema_arrow})
        number = 1 + sum(reader.metadata.row_group(group).num_rows for group in range(start))
        for batch in reader.iter_batches(rows, range(reader.num_row_groups)[start:stop], use_threads=False):
            batch.validate(full=True)
            yield number, pa.Table.from_batches([batch])
            number += len(batch)


def group_sizes(file: Location) -> list[int]:
    with _opened(file) as reader:
        return [reader.metadata.row_group(group).num_rows for group in range(reader.num_row_groups)]


def write(tables: Iterable[pa.Table], stream: pa.NativeFile) -> None:
    remaining = iter(tables)
    first = next(remaining)
    with pq.ParquetWriter(stream, first.schema, use_dictionary=False) as writer:
        for table in chain([first], remaining):
            writer.write_table(table)


def read_table(file: Location, columns: list[str] | None = None) -> pa.Table:
    """A file that this package wrote, so needs no validation. An optional column that it lacks comes as nulls."""
    with file.open() as stream:
        table = pq.ParquetFile(stream).read(columns)
    for name in (name for name in columns or () if name not in table.column_names):
        table = table.append_column(name, pa.nulls(len(table), SCHEMA.field(name).type))
    return table.select(columns) if columns else table


def write_table(table: pa.Table, file: Location) -> None:
    with file.create() as stream:
        write([table], stream)


@contextmanager
def _opened(file: Location) -> Iterator[pq.ParquetFile]:
    try:
        with file.open() as stream:
            yield pq.ParquetFile(stream)
    except pa.ArrowInvalid as error:
        raise InputError(f"not a readable Parquet file ({error}); write it again") from None
