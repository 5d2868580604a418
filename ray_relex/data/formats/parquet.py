"""Parquet."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from ray_relex.data.columns import column_name
from ray_relex.data.formats.raw import Raw
from ray_relex.data.schema import SCHEMA
from ray_relex.errors import InputError
from ray_relex.storage import Location


def read(file: Location, types: dict[str, pa.DataType]) -> Iterator[Raw]:
    """Also fills `types`, so that the user's own columns keep theirs."""
    try:
        with file.open() as stream:
            reader = pq.ParquetFile(stream)
            types.update({column_name(field.name): field.type for field in reader.schema_arrow})
            rows = chain.from_iterable(batch.to_pylist() for batch in reader.iter_batches(4096))
            for number, row in enumerate(rows, 1):
                yield Raw(f"row {number}", row)
    except pa.ArrowInvalid as error:
        raise InputError(f"not a readable Parquet file ({error}); write it again") from None


def write(tables: Iterable[pa.Table], stream: pa.NativeFile) -> None:
    remaining = iter(tables)
    first = next(remaining)
    with pq.ParquetWriter(stream, first.schema) as writer:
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
