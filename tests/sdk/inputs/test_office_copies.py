"""The copy of a Word, Excel or PowerPoint file keeps what its parser's plain text would lose."""

import io

import openpyxl
import pptx
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import Font
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls

from documentkit import SHEET, WORD, docx, office, words, xlsx

MATH = 'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
NEXT_PARAGRAPH = "</w:p><w:p>"


def saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def math(tag, **parts):
    return f"<m:{tag}>" + "".join(f"<m:{name}><m:r><m:t>{text}</m:t></m:r></m:{name}>" for name, text in parts.items()) + f"</m:{tag}>"


WORD_CASES = {
    "tracked change": (words("Pay ") + "<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>" + words("60") + "</w:ins>", "Pay <del>30</del><ins>60</ins>"),
    "hidden text": (words("1") + words("2", "<w:vanish/>"), "1<hidden>2</hidden>"),
    "raised text": (words("10") + words("3", '<w:position w:val="8"/>'), "10<sup>3</sup>"),
    "Symbol font": (words("5 ") + words("m", '<w:rFonts w:ascii="Symbol"/>') + words("g"), "5 μg"),
    "alignment tab": (words("2") + "<w:r><w:ptab/></w:r>" + words("3"), "2\t3"),
    "formula": (f"<m:oMath {MATH}>{math('f', num=1, den=2)}{math('sSup', e=10, sup=6)}</m:oMath>", r"$\frac{1}{2}10^{6}$"),
    "ruby": (f"<w:r><w:ruby><w:rt>{words('とうきょう')}</w:rt><w:rubyBase>{words('東京')}</w:rubyBase></w:ruby></w:r>", "東京(とうきょう)"),
    "bold inside a number": (words("1") + words("25", "<w:b/>") + words("0"), "1250"),
    "page break before": ("<w:pPr><w:pageBreakBefore/></w:pPr>" + words("Annex"), "[Page break]\n\nAnnex"),
    "signs of Markdown": (words("a_b * [1] &lt;x&gt;"), "a_b * [1] <x>"),
}


@pytest.mark.parametrize(("runs", "expected"), WORD_CASES.values(), ids=WORD_CASES)
def test_word_text(app, runs, expected):
    assert app.text_of("a.docx", docx(runs)) == f"{expected}\n"


def test_word_headers_and_footnotes(app):
    header = f"<w:hdr {WORD}><w:p>{words('Draft 7')}</w:p></w:hdr>"
    footnotes = f'<w:footnotes {WORD}><w:footnote w:id="2"><w:p>{words("Net")}</w:p></w:footnote></w:footnotes>'
    document = docx(words("100") + '<w:r><w:footnoteReference w:id="2"/></w:r>', '<w:headerReference w:type="default" r:id="header"/>', header=header, footnotes=footnotes)
    assert app.text_of("a.docx", document) == "[Header: Draft 7]\n\n100[^2]\n\n[^2]: Net\n"


def test_clauses_have_the_numbers_that_word_shows(app):
    levels = [(3, "chineseCounting", "第%1条", ""), (1, "decimal", "%1.%2", "<w:isLgl/>"), (1, "lowerRoman", "(%3)", "")]
    rules = "".join(f'<w:lvl w:ilvl="{n}"><w:start w:val="{at}"/><w:numFmt w:val="{kind}"/>{more}<w:lvlText w:val="{text}"/></w:lvl>' for n, (at, kind, text, more) in enumerate(levels))
    numbering = f'<w:numbering {WORD}><w:abstractNum w:abstractNumId="0">{rules}</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num></w:numbering>'
    clauses = [f'<w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr></w:pPr>' + words("x") + NEXT_PARAGRAPH + words("x") for level in (0, 1, 2, 2, 1, 0, 1)]
    copy = app.text_of("a.docx", docx(NEXT_PARAGRAPH.join(clauses), numbering=numbering))
    assert copy.replace("x", "").split() == ["第三条", "3.1", "(i)", "(ii)", "3.2", "第四条", "4.1"]


def test_merged_cells_do_not_shift_their_neighbours(app):
    def row(*cells):
        return "<w:tr>" + "".join(f"<w:tc><w:tcPr>{merge}</w:tcPr><w:p>{words(text)}</w:p></w:tc>" for text, merge in cells) + "</w:tr>"

    table = row(("a", '<w:vMerge w:val="restart"/>'), ("b", '<w:gridSpan w:val="2"/>')) + row(("", "<w:vMerge/>"), ("1", ""), ("2|3", ""))
    assert app.text_of("a.docx", docx(f"</w:p><w:tbl>{table}</w:tbl><w:p>")) == "| a | b |  |\n| --- | --- | --- |\n|  | 1 | 2\\|3 |\n"


def test_a_row_that_starts_late_keeps_its_columns(app):
    def cells(*texts):
        return "".join(f"<w:tc><w:p>{words(text)}</w:p></w:tc>" for text in texts)

    table = f'<w:tr>{cells("a", "b")}</w:tr><w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>{cells("2")}</w:tr>'
    assert app.text_of("a.docx", docx(f"</w:p><w:tbl>{table}</w:tbl><w:p>")).endswith("|  | 2 |\n")


def test_struck_out_figures_are_marked(app):
    book = openpyxl.Workbook()
    book.active.append([90, "net_x000D_\nprice"])
    book.active["A1"].font = Font(strike=True)
    assert "| ~~90~~ | net<br>price |" in app.text_of("a.xlsx", saved(book))

    deck = pptx.Presentation()
    paragraph = deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text_frame.paragraphs[0]
    old, new = paragraph.add_run(), paragraph.add_run()
    old.text, new.text = "90", "80"
    old.font._element.set("strike", "sngStrike")
    assert "~~90~~80" in app.text_of("a.pptx", saved(deck))


def test_rtf_under_the_name_of_a_word_file(app):
    rtf = rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset134 SimSun;}}{\*\generator x}Z\'fcrich {\f1\'d4\'a4\'cb\'e3} \u8364?10{\super 6}\par\intbl a\cell 1\cell\row}"
    assert app.text_of("a.doc", rtf) == "Zürich 预算 €10<sup>6</sup>\n\n| a | 1 |\n| --- | --- |\n"


def test_what_excel_hides_is_kept_and_marked(app):
    book = openpyxl.Workbook()
    for row in [["Region", "Cost"], ["North", 10], ["South", 20]]:
        book.active.append(row)
    book.active.row_dimensions[3].hidden = True
    book.active.column_dimensions["B"].hidden = True
    book.create_sheet("Rates").sheet_state = "hidden"
    book["Rates"]["C9"] = 0.19
    copy = app.text_of("a.xlsx", saved(book))
    assert "| South | 20 | [hidden or filtered row] |" in copy and "hidden in Excel, but included: B" in copy
    assert "## Rates (hidden sheet)\n\n| 0.19 |" in copy


def test_comments_powers_and_charts_of_a_sheet(app):
    book = openpyxl.Workbook()
    book.active.append([CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6")), 5])
    book.active["B1"].comment = Comment("Too low", "Reviewer")
    chart = BarChart()
    chart.title = "Cells"
    chart.add_data(Reference(book.active, 2, 1))
    book.active.add_chart(chart)
    copy = app.text_of("a.xlsx", saved(book))
    assert "| 10<sup>6</sup> | 5 |" in copy and '[Comment on B1 "5" by Reviewer: Too low]' in copy and "[Chart: Cells]" in copy


def sheet_of(rows):
    book = f'<workbook {SHEET}><sheets><sheet name="Data" sheetId="1" r:id="worksheet"/></sheets></workbook>'
    return office("spreadsheetml", "xl", "workbook", "sheet.main", book, {"worksheet": f"<worksheet {SHEET}><sheetData>{rows}</sheetData></worksheet>"})


@pytest.mark.parametrize("stored", ["", "<v></v>", "<v>0</v>"])
def test_a_formula_that_was_never_calculated_is_shown(app, stored):
    assert "| Row 1 | 7 | =A1*2" in app.text_of("a.xlsx", sheet_of(f'<row r="1"><c r="A1"><v>7</v></c><c r="B1"><f>A1*2</f>{stored}</c></row>'))


def test_rows_without_numbers_do_not_overwrite_each_other(app):
    rows = '<row><c r="A2"><v>1</v></c></row><row><c><v>2</v></c></row><row><c r="A4"><v>3</v></c></row>'
    assert app.text_of("a.xlsx", sheet_of(rows)).endswith("| 1 |\n| --- |\n| 2 |\n| 3 |\n")


def test_a_long_sheet_is_whole(app):
    assert app.text_of("a.xlsx", xlsx([[n] for n in range(12_000)])).endswith("| 11999 |\n")


def test_slides_with_their_notes_and_charts(app):
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (5, 6))
    first.shapes.title.text = "10"
    power = first.shapes.title.text_frame.paragraphs[0].add_run()
    power.text = "6"
    power.font._element.set("baseline", "30000")
    first.notes_slide.notes_text_frame.text = "Pause here"
    second._element.set("show", "0")
    data = CategoryChartData()
    data.categories = ["May", "June", "July"]
    data.add_series("Profit", [1.5, None, -2])
    second.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 0, 9999, 9999, data)
    copy = app.text_of("a.pptx", saved(deck))
    assert copy.startswith("# Slide 1\n\n## 10<sup>6</sup>\n\n[Speaker notes: Pause here]\n\n# Slide 2 (hidden)\n")
    assert "| May | 1.5 |\n| June |  |\n| July | -2 |" in copy


def test_a_formula_on_a_slide(app):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes._spTree
    formula = f'<a14:m xmlns:a14="http://schemas.microsoft.com/office/drawing/2010/main"><m:oMath {MATH}>{math("f", num=1, den=2)}</m:oMath></a14:m>'
    choices = f'<mc:Choice Requires="a14"><p:sp><p:txBody><a:p>{formula}</a:p></p:txBody></p:sp></mc:Choice><mc:Fallback><p:sp/></mc:Fallback>'
    compatibility = 'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    shapes.append(parse_xml(f"<mc:AlternateContent {compatibility} {nsdecls('a', 'p')}>{choices}</mc:AlternateContent>"))
    assert r"$\frac{1}{2}$" in app.text_of("a.pptx", saved(deck))
