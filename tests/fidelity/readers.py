"""What a document says, according to readers that share no code with Antler."""

import datetime
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docx
import openpyxl
import pptx
import pypdfium2
from docx.oxml import parse_xml
from docx.oxml.ns import qn
from pptx.shapes.group import GroupShape


@dataclass(frozen=True)
class Number:
    """A spreadsheet's number, which a copy may round as its format does."""

    value: float
    format: str


Piece = str | Number


def read_pdf(path: Path) -> Iterator[Piece]:
    for page in pypdfium2.PdfDocument(path):
        # PDFium marks the hyphen of a word that it has joined across two lines.
        yield page.get_textpage().get_text_bounded().replace("\x02", "-\n").replace("\ufffe", "-\n")


def read_word(path: Path) -> Iterator[Piece]:
    document = docx.Document(str(path))
    roots = [document.element]
    for relation in document.part.rels.values():
        if relation.reltype.rsplit("/", 1)[-1] in ("header", "footer", "footnotes", "endnotes", "comments"):
            roots.append(parse_xml(relation.target_part.blob))
    for root in roots:
        for paragraph in root.iter(qn("w:p")):
            # A fallback repeats a text box for older programs, and a cell that is merged into the one above is not shown.
            if not paragraph.xpath("ancestor::*[local-name()='Fallback'] | ancestor::w:tc[w:tcPr/w:vMerge[not(@w:val='restart')]]"):
                runs = [run for run in paragraph.iter(qn("w:r")) if next(run.iterancestors(qn("w:p"))) is paragraph and run.getparent().tag != qn("w:moveFrom")]
                yield "".join(run.text + " " * len(run.xpath("w:footnoteReference | w:endnoteReference | w:sym")) for run in runs)


def read_excel(path: Path) -> Iterator[Piece]:
    for sheet in openpyxl.load_workbook(path, data_only=True).worksheets:
        # `iter_rows` would create every empty cell up to the last one that has a style.
        for cell in sheet._cells.values():
            if cell.comment:
                # A threaded comment starts with a notice for older versions of Excel.
                yield re.sub(r"(?s)^\[Threaded comment].*?Comment:|\nReply:", " ", cell.comment.text)
            match cell.value:
                case bool() | str():
                    yield str(cell.value).replace("_x000D_", "\r")
                case int() | float():
                    yield Number(cell.value, cell.number_format)
                case datetime.datetime():
                    yield cell.value.date().isoformat()
                case datetime.time():
                    yield f"{cell.value:%H:%M}"


def read_shapes(shapes: Iterable[Any]) -> Iterator[Piece]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from read_shapes(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield from (cell.text for row in shape.table.rows for cell in row.cells if not cell.is_spanned)
        elif getattr(shape, "has_chart", False):
            for series in (series for plot in shape.chart.plots for series in plot.series):
                yield series.name
                yield from (Number(value, "General") for value in series.values if value is not None)


def read_powerpoint(path: Path) -> Iterator[Piece]:
    for slide in pptx.Presentation(str(path)).slides:
        yield from read_shapes(slide.shapes)
        if slide.has_notes_slide and slide.notes_slide.notes_text_frame:
            yield slide.notes_slide.notes_text_frame.text


def read_binary_office(path: Path) -> Iterator[Piece]:
    """Has LibreOffice save a file of Office 97-2003 in the newer format, and reads that."""
    suffix = f"{path.suffix.lower()}x"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["soffice", "--convert-to", suffix[1:], "--outdir", folder, path], check=True, capture_output=True, timeout=120)
        yield from READERS[suffix](Path(folder, path.stem + suffix))


READERS: dict[str, Callable[[Path], Iterator[Piece]]] = {
    ".pdf": read_pdf,
    ".docx": read_word,
    ".xlsx": read_excel,
    ".pptx": read_powerpoint,
    ".doc": read_binary_office,
    ".xls": read_binary_office,
    ".ppt": read_binary_office,
}
