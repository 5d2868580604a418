"""Validated records from files, as a stream of tables or as one table."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ray_relex.data.batches import Batch, Extent, read_batches
from ray_relex.data.blocks import Piece
from ray_relex.data.checks import Check, Screened
from ray_relex.data.columns import Columns
from ray_relex.data.entities import is_marked
from ray_relex.data.files import list_files, read_plain_rows
from ray_relex.data.findings import Findings
from ray_relex.data.formats import label_studio
from ray_relex.data.formats.raw import Checked, Raw, Remark
from ray_relex.data.ids import TableIds
from ray_relex.data.records import check_utf8, validate
from ray_relex.data.rejects import Rejects, Spool
from ray_relex.data.schema import Record, concatenate, in_order, to_table
from ray_relex.data.screening import Clean, screen
from ray_relex.errors import InputError, RowError
from ray_relex.storage import Location

log = logging.getLogger(__name__)


class Reader:
    """Validates pieces of files. Without `rejects`, the first bad row is an error."""

    def __init__(self, checks: Iterable[Check], rejects: Rejects | Spool | None, encoding: str) -> None:
        self._checks, self._rejects, self._encoding = list(checks), rejects, encoding
        self._screens = [check.passes for check in self._checks if isinstance(check, Screened)]
        self.accepted = 0

    def tables(self, piece: Piece, overall: Findings, extent: Extent) -> Iterator[pa.Table]:
        """Records in the order written, with no ids derived. A piece that is a whole file is judged as one."""
        types: dict[str, pa.DataType] = {}
        findings = Findings()
        for batch in read_batches(piece, self._encoding, types, extent):
            parts = self._parts(batch, piece.file, types, findings)
            if not piece.start:
                findings.judge_offsets(finished=False)
            if parts:
                yield _interleaved(parts)
        if piece.is_whole:
            findings.judge_offsets()
        overall.update(findings)

    def _parts(self, batch: Batch, file: Location, types: dict[str, pa.DataType], findings: Findings) -> list[Clean]:
        """The screen takes the plainly clean rows, if every check has one, and the validator all others."""
        parts, is_clean = [], np.zeros(batch.size, bool)
        for places, written in batch.plain if len(self._screens) == len(self._checks) else ():
            if clean := screen(written, self._screens, findings):
                parts.append(Clean(places[clean.rows], clean.records))
                is_clean[parts[-1].rows] = True
        before, others = self.accepted, np.flatnonzero(~is_clean).tolist()
        rows: list[int] = []
        records: list[Record] = []
        for passed, at in enumerate(others):
            for row in self._rows(batch, at, file):
                place = f"{file}, {row.place}"
                if isinstance(row, Remark):
                    findings.add(row.what, place)
                    continue
                try:
                    records.append(_checked(row, self._checks, findings, place))
                    rows.append(at)
                except RowError as error:
                    if self._rejects is None:
                        raise InputError(f"{place}: {error}") from None
                    self._accept(before + at - passed + len(records))
                    self._rejects.add(file, row, str(error))
        self._accept(before + batch.size - len(others) + len(records))
        return [*parts, Clean(np.array(rows), to_table(records, types))] if records else parts

    def _rows(self, batch: Batch, at: int, file: Location) -> list[Raw | Remark]:
        try:
            return list(batch.rows(at))
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    def _accept(self, count: int) -> None:
        self.accepted = count
        if self._rejects is not None:
            self._rejects.accepted = count


def read_tables(
    files: Sequence[Location], checks: Iterable[Check] = (), rejects: Rejects | None = None, encoding: str = "utf-8"
) -> Iterator[pa.Table]:
    """Rows in the order written, in this process. Without `rejects`, the first bad row is an error."""
    reader, ids, findings = Reader(checks, rejects, encoding), TableIds(), Findings()
    for file in files:
        yield from map(ids.fill, reader.tables(Piece.whole(file), findings, Extent()))
    conclude(files, findings, bool(reader.accepted or (rejects and rejects.count)))


def conclude(files: Sequence[Location], findings: Findings, found: bool, labelled: bool = True) -> None:
    """The warnings and the verdicts on a whole input. One that is not read for its labels needs no relation."""
    findings.warn()
    if not found:
        raise InputError(
            f"{files[0]} {'has no pair of entities' if findings.counts else 'is empty'}; it needs at least one row"
        )
    if labelled:
        findings.judge_relations()


def _interleaved(parts: list[Clean]) -> pa.Table:
    if len(parts) == 1:
        return parts[0].records
    parts = sorted(parts, key=lambda part: part.rows[0])
    table = concatenate([part.records for part in parts])
    order = np.argsort(np.concatenate([part.rows for part in parts]), kind="stable")
    return table.select(in_order(table.column_names)).take(order)


def _checked(row: Raw, checks: Iterable[Check], findings: Findings, place: str) -> Record:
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
