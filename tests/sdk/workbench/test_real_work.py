"""Whole pieces of work, done as the built-in skills describe them, with the real toolbox."""

import io
import re
import shutil
import zipfile

import docx
import openpyxl
import pptx
import pypdfium2
import pytest
from PIL import Image

import toolboxkit
from harness import bash, call
from toolboxkit import PackageIndex, git, git_server, index_settings, serving
from workkit import Thread

# The first test may have to download the toolbox.
pytestmark = [pytest.mark.timeout(900), pytest.mark.sqlite]
OUTPUTS = "/mnt/user-data/outputs"
REPORT = 'python "$SKILLS_DIR/public/reports/scripts/report.py"'
PREVIEW = 'python "$SKILLS_DIR/public/reports/scripts/preview.py"'
RECALCULATE = 'python "$SKILLS_DIR/public/spreadsheets/scripts/recalculate.py"'
HAS_LIBREOFFICE = shutil.which("soffice", path="/usr/local/bin:/usr/bin")
SALES = [("North", "Q1", 52000), ("North", "Q2", 68000), ("华东", "Q1", 47000), ("华东", "Q2", 51000), ("서울", "Q1", 24000), ("서울", "Q2", 21000)]

WRITE_REPORT = """
from pathlib import Path
import pandas as pd

revenue = pd.read_excel("../uploads/sales.xlsx").groupby("Region")["Revenue"].sum().sort_values(ascending=False)
rows = "".join(f"| {region} | {amount:,} |\\n" for region, amount in revenue.items())
Path("report.md").write_text(f'''# Sales review 销售回顾

## {revenue.idxmax()} earns the most

Revenue was **{revenue.sum():,}**, with <b> & co. as [customers](https://example.com/?a=1&b=2).

**注意：**华东地区排名第二。

![Revenue by region](../outputs/revenue.png)

| Region | Revenue |
|---|--:|
{rows}
1. Hire in the north
   - Two people
2. Review prices
''')
"""

BUILD_DECK = """
import pandas as pd
from deckkit import Deck

sales = pd.read_excel("../uploads/sales.xlsx").pivot(index="Region", columns="Quarter", values="Revenue")
deck = Deck(language="zh-CN")
deck.title("上半年销售回顾", "董事会汇报")
deck.chart("三个地区中有两个增长", "column", sales.index, {quarter: sales[quarter] for quarter in sales}, bullets=["North 增长最快"], notes="先讲结论")
deck.table("各地区收入", [["地区", *sales], *sales.itertuples()])
deck.save("../outputs/review.pptx")
"""

APP = """
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

from markup import paragraph

PAGE = '''<!doctype html><html lang="en"><meta charset="utf-8"><title>Notes</title><body style="font-family: system-ui; margin: 2rem">
<h1>Notes</h1><form method="post"><label>Note <input name="note"></label> <button>Add</button></form>{}'''
notes = []

class Notes(BaseHTTPRequestHandler):
    def do_GET(self, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(PAGE.format("".join(map(paragraph, notes))).encode())

    def do_POST(self):
        added = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()).get("note", [])
        notes.extend(added)
        self.do_GET(201 if added else 400)

HTTPServer(("127.0.0.1", 8000), Notes).serve_forever()
"""

APP_TESTS = """
import markup
import requests

URL = "http://127.0.0.1:8000/"

def test_a_note_is_kept_as_text():
    assert requests.post(URL, {"note": "<script>你好"}).status_code == 201
    assert markup.paragraph("<script>你好").encode() in requests.get(URL).content

def test_an_empty_note_is_refused():
    assert requests.post(URL, {"note": ""}).status_code == 400
"""


@pytest.fixture(scope="module")
def repositories(tmp_path_factory):
    return tmp_path_factory.mktemp("repositories")


@pytest.fixture(scope="module")
def git_host(repositories):
    with git_server(repositories) as host:
        yield host


@pytest.fixture(scope="module")
def workbench(tmp_path_factory, model_url, git_host):
    home = tmp_path_factory.mktemp("workbench")
    env = {"ANTLER_TOOLBOX_PATH": str(toolboxkit.real_toolbox(home))}
    with serving(PackageIndex) as index, toolboxkit.server(home, model_url, env, allowed_hosts=[index, git_host], environment=index_settings(index)) as server:
        yield server


@pytest.fixture
def thread(workbench):
    thread = Thread(workbench.url)
    thread.http.timeout = 300
    return thread


def upload_sales(thread):
    workbook = openpyxl.Workbook()
    for row in [("Region", "Quarter", "Revenue"), *SALES]:
        workbook.active.append(row)
    workbook.save(content := io.BytesIO())
    thread.http.post(f"/api/threads/{thread.id}/uploads", files={"files": ("sales.xlsx", content.getvalue())}).raise_for_status()


def example(thread, skill):
    """Reads a skill as the model would, and returns the step that runs its first example."""
    [text] = thread.results(call("read_file", path=f"/mnt/skills/public/{skill}/SKILL.md"))
    return bash(re.search(r"```sh\n(.*?)```", text, re.S)[1])


def python(code, skill=""):
    return bash(f"PYTHONPATH=\"$SKILLS_DIR/public/{skill}/scripts\" python - <<'PY'\n{code}\nPY")


def write(path, content):
    return call("write_file", path=f"/mnt/user-data/workspace/{path}", content=content)


def succeed(thread, *steps):
    results = thread.results(*steps)
    assert len(results) == len(steps) and not re.search(r"Exit Code|Error|Warning", "".join(results)), results
    return results


def download(thread, name):
    return io.BytesIO(thread.output(name).raise_for_status().content)


def test_a_chart_and_a_report_from_an_uploaded_workbook(thread):
    upload_sales(thread)
    files = [f"{OUTPUTS}/{name}" for name in ("revenue.png", "report.docx", "report.pdf")]
    steps = example(thread, "charts"), python(WRITE_REPORT), example(thread, "reports"), bash(f"{PREVIEW} ../outputs/report.pdf ../outputs/pages")
    succeed(thread, *steps, call("present_files", filepaths=files))
    assert thread.http.get(f"/threads/{thread.id}/state").json()["values"]["artifacts"] == files

    chart = Image.open(download(thread, "revenue.png")).convert("RGB")
    pixels = {color: count for count, color in chart.getcolors(1 << 20)}
    # The highlighted bar is North's, and the grey ones are the other regions'.
    assert pixels[0x00, 0x72, 0xB2] / pixels[0xB8, 0xBE, 0xC6] == pytest.approx(120_000 / 143_000, rel=0.03)

    word = docx.Document(download(thread, "report.docx"))
    assert [(paragraph.style.name, paragraph.text) for paragraph in word.paragraphs if paragraph.text] == [
        ("Title", "Sales review 销售回顾"),
        ("Heading 1", "North earns the most"),
        ("Normal", "Revenue was 263,000, with <b> & co. as customers."),
        ("Normal", "注意：华东地区排名第二。"),
        ("Caption", "Revenue by region"),
        ("List Number", "Hire in the north"),
        ("List Bullet 2", "Two people"),
        ("List Number", "Review prices"),
    ]
    assert [[cell.text for cell in row.cells] for row in word.tables[0].rows] == [["Region", "Revenue"], ["North", "120,000"], ["华东", "98,000"], ["서울", "45,000"]]
    assert len(word.inline_shapes) == 1

    [page] = pypdfium2.PdfDocument(download(thread, "report.pdf"))
    text = page.get_textpage().get_text_range()
    assert all(words in text for words in ["销售回顾", "263,000", "<b> & co.", "华东地区排名第二", "서울"]), text
    assert Image.open(download(thread, "pages/page-1.png")).height in (1200, 1201)


def test_a_character_that_no_font_has_is_an_error_and_not_a_box(thread):
    # Unicode has not assigned this code point.
    draw = "import chartkit, matplotlib.pyplot as plt; plt.title('\\u0378'); chartkit.save(plt.gcf(), '../outputs/chart.png')"
    chart, pdf, files = thread.results(python(draw, "charts"), bash(f"printf '\\u0378' > a.md; {REPORT} a.md ../outputs/a.pdf"), bash("ls ../outputs | wc -l"))
    assert "no font here has \u0378" in chart and "no TrueType font here has \u0378" in pdf and files == "0\n"


def test_a_deck(thread):
    upload_sales(thread)
    succeed(thread, example(thread, "slides"), python(BUILD_DECK, "slides"))
    assert len(pptx.Presentation(download(thread, "sales.pptx")).slides) == 5
    deck = pptx.Presentation(download(thread, "review.pptx"))
    _, chart_slide, table_slide = deck.slides
    assert [slide.shapes.title.text for slide in deck.slides] == ["上半年销售回顾", "三个地区中有两个增长", "各地区收入"]
    [plot] = chart_slide.shapes[-1].chart.plots
    assert list(plot.categories) == ["North", "华东", "서울"] and [series.values for series in plot.series] == [(52000, 47000, 24000), (68000, 51000, 21000)]
    assert chart_slide.notes_slide.notes_text_frame.text == "先讲结论"
    assert [cell.text for cell in table_slide.shapes[-1].table.rows[2].cells] == ["华东", "47000", "51000"]
    shapes = [shape for slide in deck.slides for shape in slide.shapes]
    assert all(shape.left + shape.width <= deck.slide_width and shape.top + shape.height <= deck.slide_height for shape in shapes)

    overflow, preview = thread.results(python("import deckkit; deckkit.Deck().bullets('Crowded', ['Point'] * 20)", "slides"), bash(f"{PREVIEW} ../outputs/review.pptx pages"))
    assert "the slide 'Crowded'" in overflow
    assert ("has 3 page(s)" if HAS_LIBREOFFICE else "is not installed") in preview


def test_a_workbook_with_formulas(thread):
    succeed(thread, example(thread, "spreadsheets"))
    sheet = openpyxl.load_workbook(download(thread, "orders.xlsx")).active
    assert (sheet["D4"].value, sheet.freeze_panes, sheet.auto_filter.ref) == ("=SUM(D2:D3)", "A2", "A1:D3")
    broken = python("import openpyxl; book = openpyxl.Workbook(); book.active['A1'] = '=1/0'; book.save('broken.xlsx')")
    computed, _, failed = thread.results(bash(f"{RECALCULATE} ../outputs/orders.xlsx --save"), broken, bash(f"{RECALCULATE} broken.xlsx"))
    if HAS_LIBREOFFICE:
        assert openpyxl.load_workbook(download(thread, "orders.xlsx"), data_only=True).active["D4"].value == 892.5, computed
        assert "Sheet!A1 =1/0 gives #DIV/0!" in failed and "Exit Code: 1" in failed
    else:
        assert "is not installed" in computed


def test_a_web_app_with_an_installed_package_is_served_in_the_background_and_tested(thread):
    serve = call("bash", description="serve", command="cd notes && python app.py", background=True)
    succeed(thread, bash("pip install markup"), write("notes/app.py", APP), write("notes/test_app.py", APP_TESTS), serve)

    pack = "pip freeze --local > notes/requirements.txt && python -m zipfile -c ../outputs/notes.zip notes/*.py notes/*.txt"
    page, tests, *_ = succeed(thread, example(thread, "web-apps"), bash("pytest -q notes"), bash("curl -s 127.0.0.1:8000 > ../outputs/notes.html"), bash(pack))
    assert "<h1>Notes</h1>" in page and "2 passed" in tests
    assert "<p>&lt;script&gt;你好</p>" in download(thread, "notes.html").read().decode()
    assert zipfile.ZipFile(download(thread, "notes.zip")).read("requirements.txt") == b"markup==2.0\n"


def test_a_cloned_repositorys_tests_are_fixed_and_committed(thread, repositories, git_host, tmp_path):
    (tmp_path / "stats.py").write_text("def median(values):\n    return sorted(values)[len(values) // 2]\n")
    (tmp_path / "test_stats.py").write_text("from stats import median\n\ndef test_odd():\n    assert median([3, 1, 2]) == 2\n\ndef test_even():\n    assert median([4, 1]) == 2.5\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "Add median"], ["clone", "--bare", ".", repositories / "stats.git"]):
        git(tmp_path, *command)
    git(repositories / "stats.git", "update-server-info")

    [before] = thread.results(bash(f"git clone -q http://{git_host}/stats.git && cd stats && pytest -q"))
    assert "1 failed, 1 passed" in before
    fixed = "ordered = sorted(values)\n    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2"
    fix = call("str_replace", path="/mnt/user-data/workspace/stats/stats.py", old_str="return sorted(values)[len(values) // 2]", new_str=fixed)
    commit = f"cd stats && git commit -qam 'Average the two middle values' && git bundle create -q {OUTPUTS}/fix.bundle main"
    _, after, _ = succeed(thread, fix, bash("cd stats && pytest -q"), bash(commit))
    assert "2 passed" in after

    (tmp_path / "fix.bundle").write_bytes(download(thread, "fix.bundle").read())
    git(tmp_path, "pull", "--ff-only", "fix.bundle", "main")
    assert git(tmp_path, "log", "--format=%an: %s") == "Antler: Average the two middle values\nTest: Add median\n"
    assert fixed in (tmp_path / "stats.py").read_text()
