"""The copy of a PDF keeps its text in reading order, and its figures in their rows."""

import re

import pytest

from documentkit import HELVETICA, PROSE, at, pdf, prose

LEFT = [f"the left column goes on in line {n}" for n in range(8)]
RIGHT = [f"and the right one follows in line {n}" for n in range(8)]


def annotated(content, *annotations):
    """Inserting the annotations shifts the objects, so readers rebuild the cross-reference table."""
    return pdf(content).replace(b"/Type /Page ", f"/Type /Page /Annots [{' '.join(annotations)}] ".encode())


def test_pages_are_marked_and_their_margins_kept(app):
    copy = app.text_of("a.pdf", pdf(*(at(72, 800, "Account 4711") + prose() + at(300, 30, n) for n in (71, 72, 73))))
    assert re.findall(r"Page \d|4711|7\d$", copy, re.MULTILINE) == ["Page 1", "4711", "71", "Page 2", "4711", "72", "Page 3", "4711", "73"]


@pytest.mark.parametrize("by_line", [False, True], ids=["drawn by column", "drawn by line"])
def test_columns_of_prose_are_read_one_after_the_other(app, by_line):
    lines = [(n, at(x, 700 - 14 * n, text)) for x, column in [(72, LEFT), (320, RIGHT)] for n, text in enumerate(column)]
    page = "".join(line for _, line in (sorted(lines, key=lambda line: line[0]) if by_line else lines))
    assert re.findall(r".* line \d", app.text_of("a.pdf", pdf(page))) == LEFT + RIGHT


@pytest.mark.parametrize("turn", ["", "0 1 -1 0 800 0 cm\n"], ids=["upright", "sideways"])
def test_a_table_that_is_drawn_by_column_keeps_its_rows(app, turn):
    rows = [(f"Payment for the delivery of lot {n}", "" if n == 2 else f"{n}.50", f"-{n}00") for n in range(1, 7)]
    page = "".join(at(x, 700 - 14 * n, row[column]) for column, x in enumerate([72, 320, 420]) for n, row in enumerate(rows))
    copy = app.text_of("a.pdf", pdf(turn + page))
    assert [row for row in rows if f"| {' | '.join(row)} |" not in copy] == []


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("BT /F 11 Tf 72 700 Td (10) Tj /F 7 Tf 4 Ts (6) Tj /F 11 Tf 0 Ts ( cells) Tj ET", "10<sup>6</sup> cells"),
        ("BT /F 11 Tf 72 700 Td (H) Tj /F 6 Tf -1 Ts (2) Tj /F 11 Tf 0 Ts (O) Tj ET", "H<sub>2</sub>O"),
        (at(72, 700, "Total 125") + at(72.3, 700, "Total 125"), "Total 125"),
        (at(72, 700, "3") * 3 + at(72, 700, "3 March"), "3 March"),
        (at(72, 700, "1234") + at(72, 700, "9239"), "1234 9239"),
        (at(72, 700, "pages 3-") + at(72, 687, "5"), "pages 3-\n5"),
        ("/Span << /ActualText (42) >> BDC " + at(72, 700, "xy") + "EMC", "42"),
    ],
    ids=["superscript", "subscript", "bold by overprinting", "overprint that runs on", "overlap", "range across lines", "replacement text"],
)
def test_figures_are_neither_joined_nor_doubled(app, page, expected):
    assert app.text_of("a.pdf", pdf(page)) == f"[Page 1]\n\n{expected}\n"


def test_a_font_that_is_not_embedded_does_not_split_words(app):
    widths = " ".join("900" if code % 2 else "300" for code in range(32, 127))
    font = HELVETICA.replace("/Helvetica", f"/Orchard /FirstChar 32 /LastChar 126 /Widths [{widths}] /FontDescriptor << /FontName /Orchard /Flags 32 >>")
    assert PROSE in app.text_of("a.pdf", pdf(prose(1), font=font))


@pytest.mark.parametrize(
    ("cmap", "codec", "ordering", "text"),
    [("KSCms-UHC-H", "cp949", "Korea1", "예산승인"), ("ETen-B5-H", "big5", "CNS1", "預算通過"), ("90ms-RKSJ-V", "cp932", "Japan1", "予算の承認")],
)
def test_korean_traditional_chinese_and_vertical_text(app, cmap, codec, ordering, text):
    glyphs = f"<< /Type /Font /Subtype /CIDFontType0 /BaseFont /Any /CIDSystemInfo << /Registry (Adobe) /Ordering ({ordering}) /Supplement 1 >> >>"
    font = f"<< /Type /Font /Subtype /Type0 /BaseFont /Any /Encoding /{cmap} /DescendantFonts [{glyphs}] >>"
    assert text in app.text_of("a.pdf", pdf(f"BT /F 12 Tf 72 600 Td <{text.encode(codec).hex()}> Tj ET", font=font))


def test_comments_links_and_form_fields_are_kept(app):
    comment = f"<< /Subtype /Text /T (Reviewer) /Contents <FEFF{'需要 30'.encode('utf-16-be').hex()}> >>"
    field = r"<< /Subtype /Widget /Parent << /T (Amount) /V (\240 1250) >> >>"
    copy = app.text_of("a.pdf", annotated(prose(1), comment, field, "<< /Subtype /Link /A << /URI (https://a.test/b) >> >>"))
    assert "[Comment by Reviewer: 需要 30]" in copy and "[Form field Amount: € 1250]" in copy and "[Link: https://a.test/b]" in copy


def test_a_large_picture_gets_a_note_and_a_logo_none(app):
    logo, photo = app.text_of("a.pdf", pdf(*(f"q {size} 0 0 {size} 72 72 cm /P Do Q\n" + prose(1) for size in (40, 400)))).split("[Page 2]")
    assert "pictures" not in logo and "pictures" in photo
