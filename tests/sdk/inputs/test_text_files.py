"""Text files and file names as people save them."""

import re
import unicodedata

import pytest

from documentkit import zipped
from harness import bash, call
from inputkit import NAMES_THE_ENCODING, PNG, UPLOADS, opened_as_listed


@pytest.mark.parametrize(("codec", "word"), [("gbk", "北京"), ("cp1252", "Zürich")], ids=["gbk", "cp1252"])
def test_a_csv_in_a_windows_code_page_is_not_garbled_in_silence(app, codec, word):
    """read_file gives the text, or says that the file has another encoding."""
    [result] = app.play(call("read_file", path=f"{UPLOADS}/cities.csv"), files={"cities.csv": f"city,sales\r\n{word},120\r\n".encode(codec)})
    assert word in result or NAMES_THE_ENCODING.search(result), result


def test_utf16_with_a_byte_order_mark_is_text(app):
    """What Excel saves as Unicode text can be read."""
    [result] = app.play(call("read_file", path=f"{UPLOADS}/export.txt"), files={"export.txt": "name\tcity\r\nAnn\tOslo\r\n".encode("utf-16")})
    assert "Ann\tOslo" in result


def test_a_mac_screenshot_opens_under_its_name_with_plain_spaces(app):
    """The narrow space before AM does not make the file unreachable."""
    result = opened_as_listed(app, "Screenshot 2026-01-05 at 9.41.07\u202fAM.png", PNG, lambda path: call("view_image", image_path=path))
    assert not result.startswith("Error"), result


def test_grep_says_when_it_left_out_a_large_file(app):
    """No matches means that there are none."""
    [result] = app.play(call("grep", pattern="walnut", path=UPLOADS), files={"stock.csv": b"apple,1\n" * 200_000 + b"walnut,2\n"})
    assert re.search("stock.csv|skip|not searched|left out", result), result


WORKSPACE = "/mnt/user-data/workspace"


def test_the_tools_take_an_encoding_and_an_edit_keeps_it(app):
    path, named = f"{UPLOADS}/cities.csv", {"encoding": "cp1252"}
    steps = [
        call("grep", pattern="Zürich", path=UPLOADS),
        call("grep", pattern="Zürich", path=UPLOADS, **named),
        call("str_replace", path=path, old_str="120", new_str="€5"),
        call("str_replace", path=path, old_str="120", new_str="北", **named),
        call("str_replace", path=path, old_str="120", new_str="€5", **named),
        call("write_file", path=path, content="Genève,7\n", append=True),
        call("write_file", path=path, content="Genève,7\n", append=True, **named),
        call("read_file", path=path, **named),
        call("read_file", path=path, encoding="klingon"),
    ]
    unnamed, found, unedited, unmappable, _, unappended, _, text, unknown = app.play(*steps, files={"cities.csv": "Zürich,120\n".encode("cp1252")})
    assert unnamed.startswith("No matches") and "encoding" in unnamed.splitlines()[-1] and found.endswith(":1: Zürich,120")
    assert "`encoding`" in unedited and "`encoding`" in unappended and "cannot represent" in unmappable and "not a known encoding" in unknown
    assert text == "Zürich,€5\nGenève,7\n"


def test_a_utf16_file_is_searched_edited_and_appended_to_as_utf16(app):
    path = f"{UPLOADS}/export.txt"
    steps = [call("str_replace", path=path, old_str="Oslo", new_str="Åre"), call("write_file", path=path, content="鹿\n", append=True), call("grep", pattern="Åre|鹿", path=UPLOADS)]
    *_, found, decoded = app.play(*steps, bash(f"python3 -c \"print(open('{path}', encoding='utf-16').read())\""), files={"export.txt": "Oslo\n".encode("utf-16")})
    assert found.startswith("Found 2 matches") and decoded.split() == ["Åre", "鹿"]


def test_searches_name_what_they_skipped_and_skip_nothing_that_was_asked_for(app):
    prepare = bash("mkdir -p build/dist; echo walnut | tee run.log build/dist/a.js > /dev/null; printf 'walnut\\0' > a.bin")
    steps = [call("ls", path=WORKSPACE), call("glob", pattern="*.js", path=WORKSPACE), call("grep", pattern="walnut", path=WORKSPACE)]
    asked = [call("glob", pattern="build/**/*.js", path=WORKSPACE), call("grep", pattern="walnut", path=WORKSPACE, glob="*.log")]
    asked += [call("grep", pattern="walnut", path=f"{WORKSPACE}/build")]
    _, listing, names, lines, *found = app.play(prepare, *steps, *asked)
    for result, skipped in [(listing, ["build/", "run.log"]), (names, ["build/"]), (lines, ["build/", "run.log", "a.bin"])]:
        last = result.splitlines()[-1]
        assert last.startswith("[") and last.endswith("]") and all(name in last for name in skipped), result
    assert all(result.startswith("Found 1 match") for result in found), found


def test_a_match_far_into_a_long_line_is_shown(app):
    [result] = app.play(call("grep", pattern="walnut", path=UPLOADS), files={"one-line.json": b"x" * 5000 + b" walnut " + b"y" * 5000})
    assert "x walnut y" in result and len(result) < 300


def test_a_name_with_separate_accents_is_found_by_every_tool(app):
    path = f"{UPLOADS}/café.txt"
    steps = [call("glob", pattern="café*", path=UPLOADS), call("str_replace", path=path, old_str="tea", new_str="rum"), call("read_file", path=path)]
    found, _, text = app.play(*steps, files={unicodedata.normalize("NFD", "café.txt"): b"tea"})
    assert found.startswith("Found 1 match") and text == "rum"


def test_a_quote_in_an_uploads_name_is_kept(app):
    assert app.upload(app.thread(), '27" screen.txt', b"x")["filename"] == '27" screen.txt'


def test_a_document_outside_the_uploads_is_read_and_searched(app):
    word = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    relation = 'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"'
    parts = {"word/document.xml": f'<w:document xmlns:w="{word}"><w:body><w:p><w:r><w:t>Plant the walnut</w:t></w:r></w:p></w:body></w:document>'}
    parts["_rels/.rels"] = f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="a" {relation}/></Relationships>'
    prepare = bash(f"cp {UPLOADS}/plan.bin plan.docx; echo %PDF-1.7 torn > torn.pdf")
    steps = [call("read_file", path=f"{WORKSPACE}/plan.docx"), call("grep", pattern="walnut", path=WORKSPACE), call("read_file", path=f"{WORKSPACE}/torn.pdf")]
    _, text, found, torn = app.play(prepare, *steps, files={"plan.bin": zipped(parts)})
    assert "Plant the walnut" in text and "plan.docx:1: Plant the walnut" in found and "torn.pdf" in found.splitlines()[-1]
    assert "cannot be converted" in torn


def test_the_analysis_script_refuses_a_csv_with_semicolons_until_it_is_told(app):
    script = f'python3 "$SKILLS_DIR/public/data-analysis/scripts/query.py" {UPLOADS}/sales.csv --sql "SELECT SUM(amount) FROM sales"'
    refused, total = app.play(bash(script), bash(f"{script} --delimiter ';' --decimal ,"), files={"sales.csv": b"town;amount\nBern;1.200,50\nChur;2,25\n"})
    assert "--delimiter ';'" in refused and "1202.75" in total


@pytest.mark.parametrize("content", [b"Name;Price, EUR\nA;1,5\nB;2,5\n", b"Sales\nitem;amount\nA;1,5\n"], ids=["comma in the header", "title line"])
def test_the_analysis_script_sees_semicolons_below_the_first_line(app, content):
    [refused] = app.play(bash(f'python3 "$SKILLS_DIR/public/data-analysis/scripts/query.py" {UPLOADS}/sales.csv'), files={"sales.csv": content})
    assert "--delimiter ';'" in refused


def test_a_text_export_with_a_workbooks_name_is_read_and_searched_as_text(app):
    path = f"{UPLOADS}/export.xls"
    steps = call("read_file", path=path, encoding="latin-1"), call("grep", pattern="30 days", path=path, encoding="latin-1")
    text, found = app.play(*steps, files={"export.xls": "Zürich\t30\xa0days\n".encode("latin-1")})
    assert text == "Zürich\t30\xa0days\n" and found.startswith("Found 1 match")
