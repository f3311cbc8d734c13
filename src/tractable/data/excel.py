"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io

from tractable.data import quotes, table
from tractable.data.cells import Cells
from tractable.data.dataset import Dataset
from tractable.data.options import Options
from tractable.data.table import Row
from tractable.errors import InputError, suggestion


def read_excel(content: bytes, source: str, options: Options) -> Dataset:
    """The table on the named sheet, or on the only sheet that has one."""
    sheets = _read_sheets(content, source, options.sheet)
    headers = {name: table.find_header(rows[: table.SAMPLE_ROWS]) for name, rows in sheets.items()}
    tables = {
        name: sheets[name][at:] for name, at in headers.items() if at is not None and sheets[name][at + 1 :]
    }
    if not tables:
        raise table.no_table(next(iter(sheets.values()), []), source)
    # A sheet of notes or a codebook is not a second reading of the data.
    chosen = [name for name, rows in tables.items() if _has_numbers(rows[1 : table.SAMPLE_ROWS])] or [*tables]
    if len(chosen) > 1:
        raise InputError(
            f"{source} has tables on several sheets: {', '.join(map(repr, chosen))}. Save one as a file of "
            f"its own, or choose it with tractable.data.load(path, sheet={chosen[0]!r})."
        )
    header, *rows = tables[chosen[0]]
    names = header.texts
    above = rows[: table.count_units(rows)]
    rows = list(table.with_empty_cells(rows[len(above) :], len(names)))
    rows, notes = table.without_notes(rows, len(names), rows)
    place = f"sheet {chosen[0]!r} in {source}"
    return table.tabulate(
        names,
        [Cells([row.cells[i] for row in rows]) for i in range(len(names))],
        table.decimal_mark(rows[: table.SAMPLE_ROWS], "", options.decimal),
        lambda row: f"row {row + 1} (row {rows[row].line} of {place})",
        options,
        table.describe_skipped(above, notes, "row", place),
        has_dittos=any(not set(quotes.DITTOS).isdisjoint(row.cells) for row in rows),
    )


def _has_numbers(rows: list[Row]) -> bool:
    return any(isinstance(cell, int | float) for row in rows for cell in row.cells)


def _read_sheets(content: bytes, source: str, sheet: str | None) -> dict[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(
                f"{source} has no sheet {sheet!r}, only {', '.join(map(repr, book.sheet_names))}."
                + suggestion(str(sheet), book.sheet_names)
            )
        visible = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        sheets = {}
        for name in visible if sheet is None else [sheet]:
            page = book.get_sheet_by_name(name, load_merged_cells=False)
            first_row = page.start[0] + 1 if page.start else 1
            sheets[name] = list(table.filled_rows(enumerate(page.to_python(), first_row)))
    except CalamineError as error:
        raise InputError(f"Cannot read {source} as a workbook: {error}") from None
    return sheets
