"""Validated records from files, as a stream of tables or as one table."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

import pyarrow as pa

from ray_relex.data.columns import Columns
from ray_relex.data.files import list_files, read_plain_rows, read_rows
from ray_relex.data.formats.raw import Raw, Remark
from ray_relex.data.records import Ids, check_utf8, to_record
from ray_relex.data.rejects import Rejects
from ray_relex.data.schema import TABLE_ROWS, Record, concatenate, to_table
from ray_relex.errors import InputError, RowError
from ray_relex.storage import Location

log = logging.getLogger(__name__)

Check = Callable[[Record], None]
"""A further test of a valid record, which raises `RowError`."""


def read_tables(
    files: Sequence[Location], checks: Iterable[Check] = (), rejects: Rejects | None = None
) -> Iterator[pa.Table]:
    """Rows in the order written. Without `rejects`, the first bad row is an error."""
    found = False
    remarks: Counter[str] = Counter()
    first: dict[str, str] = {}
    with closing(Ids()) as ids:
        for file in files:
            types: dict[str, pa.DataType] = {}
            records: list[Record] = []
            for row in read_rows(file, types):
                if isinstance(row, Remark):
                    remarks[row.what] += 1
                    first.setdefault(row.what, f"{file}, {row.place}")
                    continue
                found = True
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
                if len(records) == TABLE_ROWS:
                    yield to_table(records, types)
                    records = []
            if records:
                yield to_table(records, types)
    for what, count in remarks.items():
        log.warning(f"{count:,} {what} (the first: {first[what]})")
    if not found:
        raise InputError(
            f"{files[0]} {'has no pair of entities' if remarks else 'is empty'}; it needs at least one row"
        )


def read_plain[Parsed](source: Location, columns: Columns, parse: Callable[[Record], Parsed]) -> list[Parsed]:
    """Each row of a table that holds no records, such as a dictionary. The first bad row is an error."""
    files = list_files(source)
    parsed = [parse_row(file, row, columns, parse) for file in files for row in read_plain_rows(file, columns)]
    if not parsed:
        raise InputError(f"{source} is empty; it needs at least one row")
    return parsed


def parse_row[Parsed](file: Location, row: Raw, columns: Columns, parse: Callable[[Record], Parsed]) -> Parsed:
    try:
        if row.error:
            raise RowError(row.error)
        check_utf8(row.values)
        return parse(columns.record(row.values))
    except RowError as error:
        raise InputError(f"{file}, {row.place}: {error}") from None


def read_table(source: Location, checks: Iterable[Check] = ()) -> pa.Table:
    return concatenate(list(read_tables(list_files(source), checks)))
