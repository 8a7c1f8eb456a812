"""Chooses a font for each character of a PDF. ReportLab has no fallback of its own, and draws a box for what a font lacks."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFError, TTFont

# matplotlib brings these fonts, so they are on every machine that has the toolbox.
DEJAVU = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
BODY = "DejaVuSans"
CODE = "DejaVuSansMono"


class Fonts:
    def __init__(self, preferred: list[Path]) -> None:
        self.loaded: dict[str, TTFont] = {}
        self.fallbacks = [self.load(path) for path in preferred]
        self.untried = self.system_fonts()
        self.missing: set[str] = set()

    def name_for(self, character: str, bold: bool = False, italic: bool = False, code: bool = False) -> str:
        """The registered name of a font that has the character. If none has it, it is added to `missing`."""
        if unicodedata.bidirectional(character) in ("R", "AL"):
            raise ValueError("the PDF writer cannot lay out right-to-left text; make a .docx")
        variant = "Bold" * bold + "Oblique" * italic
        usual = self.load(DEJAVU / f"{CODE if code else BODY}-{variant}.ttf".replace("-.", "."))
        for name in (usual, *self.fallbacks):
            if character == "\n" or self.has(name, character):
                return name
        for name in self.untried:
            self.fallbacks.append(name)
            if self.has(name, character):
                return name
        self.missing.add(character)
        return usual

    def has(self, name: str, character: str) -> bool:
        return bool(self.loaded[name].face.charToGlyph.get(ord(character)))

    def load(self, path: Path) -> str:
        if path.stem not in self.loaded:
            try:
                self.loaded[path.stem] = TTFont(path.stem, str(path))
            except TTFError as error:
                raise ValueError(f"{path} cannot be embedded: {error}") from None
            pdfmetrics.registerFont(self.loaded[path.stem])
        return path.stem

    def system_fonts(self) -> Iterator[str]:
        """Loads the machine's fonts one at a time, largest first, since those have the most characters."""
        paths = [Path(path) for path in font_manager.findSystemFonts()]
        for path in sorted(paths, key=lambda path: ("Bold" in path.name, -path.stat().st_size)):
            try:
                yield self.load(path)
            except ValueError:
                # It has PostScript outlines, or its licence forbids embedding.
                continue
