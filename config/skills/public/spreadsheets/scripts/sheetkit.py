"""Formats a sheet that holds one table, with its header in the first row."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter

MAX_COLUMN_WIDTH = 60
# A formula's result is not known yet, so its column gets room for a number such as 1,234,567.89.
FORMULA_WIDTH = 12
# Room for the filter's button, and for a number's separators and decimals.
PADDING = 5


def format_table(sheet: Any, number_formats: Mapping[str, str] | None = None, has_total: bool = False) -> None:
    """`number_formats` maps column letters to Excel formats. With `has_total`, the last row is bold and stays out of the filter."""
    for header, *cells in sheet.iter_cols():
        number_format = (number_formats or {}).get(header.column_letter)
        header.font = Font(name=header.font.name, size=header.font.size, bold=True, color="FFFFFF")
        header.fill = PatternFill("solid", fgColor="1F3A5F")
        if cells and cells[0].data_type in ("n", "f", "d"):
            # The indent keeps the text clear of the filter's button.
            header.alignment = Alignment(horizontal="right", indent=2)
        for cell in cells:
            cell.number_format = number_format or cell.number_format
            if display_width(cell) > MAX_COLUMN_WIDTH:
                cell.alignment = Alignment(wrap_text=True)
        sheet.column_dimensions[header.column_letter].width = min(max(map(display_width, [header, *cells])), MAX_COLUMN_WIDTH) + PADDING
    if has_total:
        for cell in sheet[sheet.max_row]:
            cell.font = Font(name=cell.font.name, size=cell.font.size, bold=True)
            cell.border = Border(top=Side("thin"))
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(sheet.max_column)}{sheet.max_row - has_total}"
    sheet.print_title_rows = "1:1"
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    sheet.page_setup.fitToHeight = 0


def display_width(cell: Any) -> int:
    if cell.data_type == "f":
        return FORMULA_WIDTH
    text = f"{cell.value:,.2f}" if isinstance(cell.value, float) else str(cell.value or "")
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
