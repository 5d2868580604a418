"""Validated records from files, as a stream of tables or as one table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

import pyarrow as pa

from ray_relex.data.files import list_files, read_rows
from ray_relex.data.records import Ids, to_record
from ray_relex.data.rejects import Rejects
from ray_relex.data.schema import Record, concatenate, to_table
from ray_relex.errors import InputError, RowError
from ray_relex.storage import Location

Check = Callable[[Record], None]
"""A further test of a valid record, which raises `RowError`."""

_TABLE_ROWS = 4096


def read_tables(
    files: Sequence[Location], checks: Iterable[Check] = (), rejects: Rejects | None = None
) -> Iterator[pa.Table]:
    """Rows in the order written. Without `rejects`, the first bad row is an error."""
    empty = True
    with closing(Ids()) as ids:
        for file in files:
            types: dict[str, pa.DataType] = {}
            records: list[Record] = []
            for row in read_rows(file, types):
                empty = False
                try:
                    if row.error:
                        raise RowError(row.error)
                    record = to_record(row.values)
                    for check in checks:
                        check(record)
                except RowError as error:
                    if rejects is None:
                        raise InputError(f"{file}, {row.place}: {error}") from None
                    rejects.add(file, row, str(error))
                    continue
                if rejects is not None:
                    rejects.accepted += 1
                records.append(ids.fill(record))
                if len(records) == _TABLE_ROWS:
                    yield to_table(records, types)
                    records = []
            if records:
                yield to_table(records, types)
    if empty:
        raise InputError(f"{files[0]} is empty; it needs at least one row")


def read_table(source: Location, checks: Iterable[Check] = ()) -> pa.Table:
    return concatenate(list(read_tables(list_files(source), checks)))
