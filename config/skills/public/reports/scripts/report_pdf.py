"""Writes a report's blocks as a PDF with embedded fonts."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from report_blocks import ACCENT, MARGIN, SHADE, Block, Figure, PageBreak, Span, Table, Text, display_width, plain, title
from report_fonts import Fonts
from reportlab import platypus
from reportlab.lib.enums import TA_CENTER, TA_LEFT, TA_RIGHT
from reportlab.lib.styles import ParagraphStyle

ALIGNMENTS = {"left": TA_LEFT, "center": TA_CENTER, "right": TA_RIGHT}
HEADING_SIZES = {0: 22, 1: 14, 2: 11.5}
LIST_INDENT = 20
# SimpleDocTemplate keeps this much space inside its margins.
FRAME_PADDING = 6


def write(blocks: list[Block], path: Path, page: tuple[float, float], language: str, font_files: list[Path]) -> None:
    fonts = Fonts(font_files)
    story = [flowable(block, fonts, page) for block in blocks]
    if fonts.missing:
        raise ValueError(f"{path} was not saved: no TrueType font here has {' '.join(sorted(fonts.missing)[:20])}. Pass --font, or make a .docx.")

    def number_page(canvas: Any, document: Any) -> None:
        canvas.setFont(fonts.name_for("0"), 8.5)
        canvas.drawCentredString(page[0] / 2, MARGIN / 2, str(document.page))

    margins = dict.fromkeys(["leftMargin", "rightMargin", "topMargin", "bottomMargin"], MARGIN - FRAME_PADDING)
    document = platypus.SimpleDocTemplate(str(path), pagesize=page, title=title(blocks), author="", lang=language, **margins)
    document.build(story, onFirstPage=number_page, onLaterPages=number_page)


def flowable(block: Block, fonts: Fonts, page: tuple[float, float]) -> Any:
    match block:
        case Text(style="title" | "heading"):
            size = HEADING_SIZES.get(block.level, 10)
            return paragraph(block.spans, fonts, size, bold=True, textColor=f"#{ACCENT}", spaceBefore=16, spaceAfter=size / 2, keepWithNext=True)
        case Text(style="code"):
            return paragraph(block.spans, fonts, 8.5, leftIndent=LIST_INDENT * block.level, backColor=f"#{SHADE}", borderPadding=4, spaceBefore=10, spaceAfter=12)
        case Text():
            indent = LIST_INDENT * (block.level + (block.style == "quote"))
            bullet = {None: None, 0: "•"}.get(block.item, f"{block.item}.")
            color = "#4B5563" if block.style == "quote" else "black"
            return paragraph(block.spans, fonts, 10, bulletText=bullet, leftIndent=indent, bulletIndent=indent - LIST_INDENT, textColor=color, spaceAfter=4 if block.level else 8)
        case Figure():
            caption = paragraph([Span(block.caption)], fonts, 8.5, alignment=TA_CENTER, textColor=f"#{ACCENT}", spaceBefore=4, spaceAfter=12)
            return platypus.KeepTogether([platypus.Image(str(block.path), *block.size(page)), caption])
        case Table():
            return table(block, fonts, page)
        case PageBreak():
            return platypus.PageBreak()


def table(block: Table, fonts: Fonts, page: tuple[float, float]) -> Any:
    rows = [
        [paragraph(cell, fonts, 9, bold=index == 0, alignment=ALIGNMENTS[alignment]) for cell, alignment in zip(row, block.alignments, strict=True)]
        for index, row in enumerate(block.rows)
    ]
    style = [("BACKGROUND", (0, 0), (-1, 0), f"#{SHADE}"), ("LINEBELOW", (0, 0), (-1, -1), 0.4, "#B8BEC6"), ("VALIGN", (0, 0), (-1, -1), "TOP")]
    return platypus.Table(rows, block.widths(page), style=style, repeatRows=1, spaceBefore=4, spaceAfter=12)


def paragraph(spans: list[Span], fonts: Fonts, size: float, bold: bool = False, **style: Any) -> Any:
    text = plain(spans)
    # Chinese and Japanese have no spaces at which to break a line.
    wrap = "CJK" if display_width(text) > 1.2 * len(text) else None
    body = fonts.name_for(" ")
    style = {"fontName": body, "bulletFontName": body, "fontSize": size, "leading": size * 1.45, "wordWrap": wrap} | style
    return platypus.Paragraph("".join(markup(span, fonts, bold) for span in spans), ParagraphStyle("", **style))


def markup(span: Span, fonts: Fonts, bold: bool) -> str:
    text = span.text
    if span.code:
        # ReportLab collapses ordinary spaces, which would lose the code's indentation.
        text = re.sub(r"(?m)^ +| {2,}", lambda spaces: "\N{NO-BREAK SPACE}" * len(spaces[0]), text)
    runs = groupby(text, lambda character: fonts.name_for(character, bold or span.bold, span.italic, span.code))
    text = "".join(f"<font name={quoteattr(font)}>{escape(''.join(characters))}</font>" for font, characters in runs).replace("\n", "<br/>")
    if span.strike:
        text = f"<strike>{text}</strike>"
    # A link without a scheme would name a place inside the PDF, and there is none.
    if ":" in span.link:
        text = f'<a href={quoteattr(span.link)} color="#{ACCENT}"><u>{text}</u></a>'
    return text
