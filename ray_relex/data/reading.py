"""Validated records from files, as a stream of tables or as one table."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

import pyarrow as pa

from ray_relex.data.columns import Columns
from ray_relex.data.entities import is_marked
from ray_relex.data.files import list_files, read_plain_rows, read_rows
from ray_relex.data.findings import Findings
from ray_relex.data.formats import label_studio
from ray_relex.data.formats.raw import Checked, Raw, Remark
from ray_relex.data.records import Ids, check_utf8, validate
from ray_relex.data.rejects import Rejects
from ray_relex.data.schema import TABLE_ROWS, Record, concatenate, to_table
from ray_relex.errors import InputError, RowError
from ray_relex.storage import Location

log = logging.getLogger(__name__)

Check = Callable[[Record], None]
"""A further test of a valid record, which raises `RowError`."""


def read_tables(
    files: Sequence[Location], checks: Iterable[Check] = (), rejects: Rejects | None = None, encoding: str = "utf-8"
) -> Iterator[pa.Table]:
    """Rows in the order written. Without `rejects`, the first bad row is an error."""
    found, overall = False, Findings()
    with closing(Ids()) as ids:
        for file in files:
            types: dict[str, pa.DataType] = {}
            records: list[Record] = []
            findings = Findings()
            for row in read_rows(file, types, encoding):
                place = f"{file}, {row.place}"
                if isinstance(row, Remark):
                    findings.add(row.what, place)
                    continue
                found = True
                try:
                    record = checked(row, checks, findings, place)
                except RowError as error:
                    if rejects is None:
                        raise InputError(f"{place}: {error}") from None
                    rejects.add(file, row, str(error))
                    continue
                if rejects is not None:
                    rejects.accepted += 1
                records.append(ids.fill(record))
                if len(records) == TABLE_ROWS:
                    findings.judge_offsets(finished=False)
                    yield to_table(records, types)
                    records = []
            findings.judge_offsets()
            overall.update(findings)
            if records:
                yield to_table(records, types)
    overall.warn()
    if not found:
        raise InputError(
            f"{files[0]} {'has no pair of entities' if overall.counts else 'is empty'}; it needs at least one row"
        )
    overall.judge_relations()


def checked(row: Raw, checks: Iterable[Check], findings: Findings, place: str) -> Record:
    """The one validator of rows, which raises `RowError`."""
    if row.error:
        raise RowError(row.error)
    try:
        record, bare = validate(row.values)
    except RowError:
        if not is_marked(row.values) and label_studio.is_flat(row.values):
            raise RowError(label_studio.FLAT_EXPORT) from None
        raise
    for check in checks:
        check(record)
    if bare and not isinstance(row.values, Checked):
        findings.add_spans(record["text"], bare, place)
    return record


def read_plain[Parsed](
    source: Location, columns: Columns, parse: Callable[[Record], Parsed], encoding: str = "utf-8"
) -> list[Parsed]:
    """Each row of a table that holds no records, such as a dictionary. The first bad row is an error."""
    written: Record = {}

    def noted(record: Record) -> Parsed:
        written.update(record)
        return parse(record)

    rows = ((file, row) for file in list_files(source) for row in read_plain_rows(file, columns, encoding))
    parsed = [parse_row(file, row, columns, noted) for file, row in rows]
    if not parsed:
        raise InputError(f"{source} is empty; it needs at least one row")
    if columns.closed and (unused := [name for name in written if name not in columns.known]):
        log.warning(
            f"These columns of {source} are not used: {', '.join(map(repr, unused))}. "
            f"Those that are read are named {', '.join(columns.known)}"
        )
    return parsed


def parse_row[Parsed](file: Location, row: Raw, columns: Columns, parse: Callable[[Record], Parsed]) -> Parsed:
    try:
        if row.error:
            raise RowError(row.error)
        check_utf8(row.values)
        return parse(columns.record(row.values))
    except RowError as error:
        raise InputError(f"{file}, {row.place}: {error}") from None


def read_table(source: Location, checks: Iterable[Check] = (), encoding: str = "utf-8") -> pa.Table:
    return concatenate(list(read_tables(list_files(source), checks, encoding=encoding)))
