"""Excel and OpenDocument workbooks. Each visible sheet that has the header is read."""

import datetime
import io
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CellError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from ray_relex.data.columns import Columns
from ray_relex.data.formats.delimited import HEADER_WITHIN, header_names, named_cells
from ray_relex.data.formats.raw import Raw, Remark
from ray_relex.errors import InputError
from ray_relex.storage import Location


def read(file: Location, columns: Columns) -> Iterator[Raw | Remark]:
    found = False
    for sheet, visible, rows in _sheets(file):
        place = f"sheet {sheet!r}"
        top = (header_names(row, columns, f"{place}, row {at}") for at, row in enumerate(rows[:HEADER_WITHIN], 1))
        at, names = next(((at, names) for at, names in enumerate(top) if names), (0, None)) if visible else (0, None)
        if names:
            found = True
            for number, row in enumerate(rows[at + 1 :], at + 2):
                if any(map(str.strip, row)) and row != rows[at]:
                    yield Raw(f"{place}, row {number}", named_cells(names, row))
        elif rows:
            yield Remark(f"sheets are hidden or have no column {columns.key}, and are not read", place)
    if not found:
        raise InputError(f"the column {columns.key} is missing from every sheet; {columns.advice}")


def _sheets(file: Location) -> Iterator[tuple[str, bool, list[list[str]]]]:
    with file.open() as stream:
        content = io.BytesIO(stream.read())
    try:
        with load_workbook(content) as book:
            for sheet in (sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet):
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
                yield sheet.name, sheet.visible == SheetVisibleEnum.Visible, [list(map(_text, row)) for row in rows]
    except CalamineError as error:
        raise InputError(f"not a readable workbook ({error}); save it again as .xlsx, with no password") from None


def _text(cell: Any) -> str:
    """A workbook holds every number as a float."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
