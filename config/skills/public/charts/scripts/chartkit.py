"""A style for matplotlib, set on import, and a `save` that refuses to draw a character that no font has."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

# From the palette of Okabe and Ito, which stays distinct under the common kinds of colour blindness.
COLORS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"]
GREY = "#B8BEC6"
CJK_FAMILY = re.compile(r"CJK|WenQuanYi|Source Han|Noto Sans (SC|TC|JP|KR)|PingFang|Hiragino Sans|IPA\w*Gothic|NanumGothic|Droid Sans Fallback")
MISSING_GLYPH = re.compile(r"Glyph (\d+) .*missing from")


def cjk_families() -> list[str]:
    names = {font.name for font in font_manager.fontManager.ttflist if CJK_FAMILY.search(font.name)}
    return sorted(names, key=lambda name: ("Mono" in name or "Serif" in name, name))


matplotlib.use("agg")
matplotlib.rcParams.update(
    {
        # Each character is drawn in the first of these families that has it.
        "font.family": ["DejaVu Sans", *cjk_families()],
        "font.size": 11,
        "text.parse_math": False,
        "figure.figsize": (8, 4.5),
        "figure.constrained_layout.use": True,
        "savefig.dpi": 160,
        "svg.fonttype": "none",
        "axes.prop_cycle": matplotlib.cycler(color=COLORS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": "#6B7280",
        "axes.titlesize": 14,
        "axes.titlelocation": "left",
        "axes.titlepad": 12,
        "axes.xmargin": 0.1,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-5, 12),
        "legend.frameon": False,
        "lines.linewidth": 2.2,
    }
)


def highlight(labels: Iterable[object], *chosen: object) -> list[str]:
    """A colour for each label: strong for the chosen ones, and grey for the rest."""
    return [COLORS[0] if label in chosen else GREY for label in labels]


def add_font(path: str | Path) -> None:
    """Adds a font file for the figures that are made after this call."""
    font_manager.fontManager.addfont(path)
    matplotlib.rcParams["font.family"] = [*matplotlib.rcParams["font.family"], font_manager.FontProperties(fname=path).get_name()]


def save(figure: Figure, path: str | Path) -> None:
    """Saves the figure in the format that the file's name gives."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(path)
    missing = set()
    for warning in caught:
        if glyph := MISSING_GLYPH.match(str(warning.message)):
            missing.add(chr(int(glyph[1])))
        else:
            print(f"Warning: {warning.message}")
    # An SVG keeps its text as text, which the reader's own fonts draw.
    if missing and Path(path).suffix.lower() != ".svg":
        Path(path).unlink()
        raise SystemExit(f"{path} was not saved: no font here has {' '.join(sorted(missing))}. Save an .svg, or use chartkit.add_font.")
    print(f"Saved {path}")
