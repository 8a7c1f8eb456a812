"""Finds the words and numbers of a document that its Markdown copy lacks."""

import bisect
import html
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from readers import Number, Piece

# These scripts have no spaces between words, so each character counts as a word.
EAST_ASIAN = "\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff"
WORD = re.compile(rf"(?=\w)[{EAST_ASIAN}]|[^\W\d_{EAST_ASIAN}]+")
# A hyphen is a sign, unless it follows a word or a number.
NUMBER = re.compile(r"(?:(?<![\w)%.-])-)?\d+(?:[.,]\d+)*")
AMOUNT = re.compile(r"([-(]?)[^\d|()\n-]{0,5}?(\d[\d,]*\.?\d*|\.\d+)(E[-+]?\d+)?( ?%)?", re.IGNORECASE)
SCRIPT_TAG = re.compile(r"</?su[bp]>")


@dataclass
class Comparison:
    words: int
    numbers: int
    lost_words: list[str]
    lost_numbers: list[str]


def normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-").replace("\u2010", "-").replace("\xad", "")


def without_markup(copy: str) -> str:
    return html.unescape(re.sub(r"\\([^\w\s]|_)|(?<![^\W_])\*+|\*+(?![^\W_])|~~|<del>.*?</del>|</?(?:u|s|ins|hidden)>", lambda match: match[1] or "", copy.replace("<br>", "\n")))


def lost_cells(cells: list[Number], copy: str) -> list[str]:
    """Pairs each cell with a number of the copy that has its sign, and its value to the precision of its format."""
    shown = []
    for sign, digits, exponent, percent in AMOUNT.findall(copy):
        shown.append(float(digits.replace(",", "") + exponent) * (-1 if sign else 1) / (100 if percent else 1))
    shown.sort()

    def tolerance(cell: Number) -> float:
        code = re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].', "", cell.format).split(";")[0]
        exact = abs(cell.value) * 1e-9
        if not re.search("[0#]", code):
            return exact
        decimals = re.search(r"\.([0#?]*)", code)
        half_unit = 0.5 * 10.0 ** -((len(decimals[1]) if decimals else 0) + 2 * code.count("%"))
        return exact + half_unit * (abs(cell.value) if "E" in code.upper() else 1)

    lost = []
    for cell in sorted(cells, key=tolerance):
        after = bisect.bisect_left(shown, cell.value)
        near = [index for index in (after - 1, after) if 0 <= index < len(shown) and abs(shown[index] - cell.value) <= tolerance(cell)]
        if near:
            del shown[min(near, key=lambda index: abs(shown[index] - cell.value))]
        else:
            lost.append(str(cell.value))
    return lost


def compare(pieces: list[Piece], copy: str) -> Comparison:
    """Counts each occurrence, so a word that the document has twice must be in the copy twice."""
    text = normalise("\n".join(piece for piece in pieces if isinstance(piece, str)))
    cells = [piece for piece in pieces if isinstance(piece, Number)]
    copy = normalise(without_markup(copy))
    # The readers join a superscript to its base, or not; the copy may match either reading.
    readings = [SCRIPT_TAG.sub("", copy), SCRIPT_TAG.sub(" ", copy)]

    def lost(pattern: re.Pattern[str]) -> list[str]:
        joined, apart = (Counter(pattern.findall(reading)) for reading in readings)
        return list((Counter(pattern.findall(text)) - (joined | apart)).elements())

    return Comparison(len(WORD.findall(text)), len(NUMBER.findall(text)) + len(cells), lost(WORD), lost(NUMBER) + lost_cells(cells, copy))
