"""Writes a report's blocks as a Word document, with Word's own styles."""

from datetime import datetime
from pathlib import Path
from typing import Any

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt, RGBColor
from docx.text.paragraph import Paragraph
from report_blocks import ACCENT, MARGIN, SHADE, Block, Figure, PageBreak, Span, Table, Text, title

EAST_ASIAN_FONTS = {"zh-CN": "Microsoft YaHei", "zh-TW": "Microsoft JhengHei", "ja-JP": "Yu Gothic", "ko-KR": "Malgun Gothic"}
LIST_INDENT = 18


def write(blocks: list[Block], path: Path, page: tuple[float, float], language: str) -> None:
    document = docx.Document()
    set_up_page(document, page)
    set_up_styles(document, language)
    properties = document.core_properties
    properties.title = title(blocks)[:255]
    properties.author = properties.comments = ""
    properties.created = properties.modified = datetime.now()

    # For each level of list, the numbering in use and the number that it gives next.
    numberings: dict[int, tuple[int, int]] = {}
    previous = None
    for block in blocks:
        match block:
            case Text():
                paragraph = add_text(document, block)
                if block.item:
                    number_item(document, paragraph, block.item, block.level, numberings)
                if isinstance(previous, Table) and block.style != "heading":
                    paragraph.paragraph_format.space_before = Pt(12)
            case Figure():
                add_figure(document, block, page)
            case Table():
                if isinstance(previous, Table):
                    # Word joins two tables that have nothing between them.
                    document.add_paragraph()
                add_table(document, block, page)
            case PageBreak():
                document.add_page_break()
        previous = block
    document.save(str(path))


def element(tag: str, **attributes: str) -> Any:
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})


def set_up_page(document: Document, page: tuple[float, float]) -> None:
    section = document.sections[0]
    section.page_width, section.page_height = map(Pt, page)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Pt(MARGIN)
    footer = section.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    page_number = element("fldSimple", instr="PAGE")
    page_number.append(footer.add_run("1")._r)
    footer._p.append(page_number)


def set_up_styles(document: Document, language: str) -> None:
    styles = document.styles
    east_asian = language if language in EAST_ASIAN_FONTS else "zh-CN"
    # The template names its fonts through a theme, which has no East Asian ones.
    for fonts in styles.element.xpath("//w:rFonts[@w:asciiTheme]"):
        fonts.getparent().replace(fonts, element("rFonts", ascii="Arial", hAnsi="Arial", cs="Arial", eastAsia=EAST_ASIAN_FONTS[east_asian]))
    for languages in styles.element.xpath("w:docDefaults//w:lang"):
        languages.set(qn("w:val"), "en-US" if language in EAST_ASIAN_FONTS else language)
        languages.set(qn("w:eastAsia"), east_asian)

    styles["Normal"].font.size = Pt(10.5)
    styles["Normal"].paragraph_format.space_after = Pt(8)
    for name, size in {"Title": 24, "Heading 1": 15, "Heading 2": 12.5, "Heading 3": 11, "Caption": 9}.items():
        styles[name].font.size = Pt(size)
        styles[name].font.color.rgb = RGBColor.from_string(ACCENT)
        styles[name].paragraph_format.space_after = Pt(6 if name.startswith("Heading") else 12)
    styles["Caption"].font.bold = False
    styles["Caption"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    styles["Quote"].paragraph_format.left_indent = Pt(LIST_INDENT)
    for name in ("Code", "Table Text"):
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = styles["Normal"]
        style.font.size = Pt(9.5)
        style.paragraph_format.line_spacing = 1
    styles["Table Text"].paragraph_format.space_before = styles["Table Text"].paragraph_format.space_after = Pt(3)


def add_text(document: Document, text: Text) -> Paragraph:
    if text.style == "heading":
        style = f"Heading {text.level}"
    elif text.style == "body" and text.level:
        kind = {None: "Continue", 0: "Bullet"}.get(text.item, "Number")
        # The template has three levels of each list style, and the first has no number in its name.
        style = f"List {kind} {min(text.level, 3)}".removesuffix(" 1")
    else:
        style = {"body": "Normal", "title": "Title", "quote": "Quote", "code": "Code"}[text.style]
    paragraph = document.add_paragraph(style=style)
    add_spans(paragraph, text.spans)
    return paragraph


def number_item(document: Document, paragraph: Paragraph, number: int, level: int, numberings: dict[int, tuple[int, int]]) -> None:
    """Word counts on through all paragraphs of one style, so each list needs a numbering of its own."""
    numbering_id, expected = numberings.get(level, (0, 0))
    if number != expected:
        definitions = document.part.numbering_part.element
        style = document.styles[f"List Number {min(level, 3)}".removesuffix(" 1")]
        shared = definitions.num_having_numId(style.element.pPr.numPr.numId.val)
        numbering = definitions.add_num(shared.abstractNumId.val)
        numbering.add_lvlOverride(0).add_startOverride(number)
        numbering_id = numbering.numId
    numberings[level] = (numbering_id, number + 1)
    reference = paragraph._p.get_or_add_pPr().get_or_add_numPr()
    reference.get_or_add_ilvl().val = 0
    reference.get_or_add_numId().val = numbering_id


def add_spans(paragraph: Paragraph, spans: list[Span], bold: bool = False) -> None:
    for span in spans:
        run = paragraph.add_run(span.text)
        # `None` leaves the choice to the paragraph's style.
        run.bold = bold or span.bold or None
        run.italic = span.italic or None
        run.font.strike = span.strike or None
        if span.code:
            run.font.name = "Courier New"
        if span.link:
            run.underline = True
            run.font.color.rgb = RGBColor.from_string(ACCENT)
            link = OxmlElement("w:hyperlink", {qn("r:id"): paragraph.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)})
            link.append(run._r)
            paragraph._p.append(link)


def add_figure(document: Document, figure: Figure, page: tuple[float, float]) -> None:
    paragraph = document.add_paragraph()
    paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
    picture = paragraph.add_run().add_picture(str(figure.path), *map(Pt, figure.size(page)))
    # Without these, LibreOffice adds a margin that pushes the picture past the text.
    picture._inline.attrib.update({"distL": "0", "distR": "0"})
    if figure.caption:
        picture._inline.docPr.set("descr", figure.caption)
        paragraph.paragraph_format.keep_with_next = True
        document.add_paragraph(figure.caption, style="Caption")


def add_table(document: Document, table: Table, page: tuple[float, float]) -> None:
    widths = [Pt(width) for width in table.widths(page)]
    grid = document.add_table(rows=0, cols=len(widths), style="Table Grid")
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = width
    for index, cells in enumerate(table.rows):
        is_header = index == 0
        row = grid.add_row()
        row._tr.get_or_add_trPr().append(element("tblHeader" if is_header else "cantSplit"))
        for cell, spans, alignment in zip(row.cells, cells, table.alignments, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph.style = "Table Text"
            paragraph.alignment = getattr(WD_ALIGN_PARAGRAPH, alignment.upper())
            add_spans(paragraph, spans, bold=is_header)
            if is_header:
                paragraph.paragraph_format.keep_with_next = True
                cell._tc.get_or_add_tcPr().append(element("shd", val="clear", fill=SHADE))
