"""Builds a 16:9 PowerPoint deck from a few kinds of slide, and refuses text that would overflow."""

import copy
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pptx
from pptx.chart.data import CategoryChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE, XL_LABEL_POSITION, XL_LEGEND_POSITION, XL_TICK_LABEL_POSITION
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Pt

Bullets = Sequence["str | Bullets"]


class Box(NamedTuple):
    """A place on a slide, in points."""

    left: float
    top: float
    width: float
    height: float


SLIDE = Box(0, 0, 960, 540)
TITLE = Box(48, 24, 864, 84)
BODY = Box(48, 120, 864, 372)
BESIDE_BULLETS = Box(48, 120, 560, 372)
SIDE = Box(628, 132, 284, 360)
COVER_TITLE = Box(72, 130, 816, 170)
COVER_SUBTITLE = Box(72, 310, 816, 110)
NUMBER = Box(840, 500, 72, 26)
TITLE_SIZE = 28
COVER_SIZE = 40
BULLET_SIZES = [22, 18, 16]
TABLE_SIZE = 16

# The positions of the layouts in python-pptx's template.
COVER_LAYOUT, BULLETS_LAYOUT, TITLE_ONLY_LAYOUT = 0, 1, 5
SERIES_COLORS = ["E69F00", "009E73", "CC79A7", "56B4E9", "D55E00"]
EAST_ASIAN_FONTS = {"zh-CN": "Microsoft YaHei", "zh-TW": "Microsoft JhengHei", "ja-JP": "Yu Gothic", "ko-KR": "Malgun Gothic"}
CHART_TYPES = {
    "column": XL_CHART_TYPE.COLUMN_CLUSTERED,
    "bar": XL_CHART_TYPE.BAR_CLUSTERED,
    "stacked": XL_CHART_TYPE.COLUMN_STACKED,
    "line": XL_CHART_TYPE.LINE,
    "pie": XL_CHART_TYPE.PIE,
}
NUMERIC = re.compile(r"[-+−(]?[$€£¥]?[\d.,\s]+[%kKMBx×)]?|[-–—]?")


class Deck:
    def __init__(self, accent: str = "1F3A5F", language: str = "en-US") -> None:
        """`accent` is a dark colour, as six hexadecimal digits."""
        if not re.fullmatch(r"#?[0-9A-Fa-f]{6}", accent):
            raise ValueError(f"accent must be six hexadecimal digits, not {accent!r}")
        self.language = language
        self.presentation: Any = pptx.Presentation()
        self.presentation.core_properties.author = self.presentation.core_properties.last_modified_by = ""
        set_theme(self.presentation, accent.removeprefix("#"), language)
        set_layouts(self.presentation)

    def title(self, title: str, subtitle: str = "", notes: str = "") -> Any:
        self.presentation.core_properties.title = title
        return self.section(title, subtitle, notes)

    def section(self, title: str, subtitle: str = "", notes: str = "") -> Any:
        require_fit(title, "title", text_height(title, COVER_SIZE, COVER_TITLE.width), COVER_TITLE)
        require_fit(title, "subtitle", text_height(subtitle, BULLET_SIZES[0], COVER_SUBTITLE.width), COVER_SUBTITLE)
        slide = self.add_slide(COVER_LAYOUT, title, notes)
        if subtitle:
            slide.placeholders[1].text = subtitle
        else:
            slide.shapes._spTree.remove(slide.placeholders[1]._element)
        return slide

    def bullets(self, title: str, bullets: Bullets, notes: str = "") -> Any:
        slide = self.add_slide(BULLETS_LAYOUT, title, notes)
        fill_bullets(slide, bullets, BODY)
        return slide

    def picture(self, title: str, path: str | Path, bullets: Bullets = (), notes: str = "") -> Any:
        slide, box = self.add_figure_slide(title, bullets, notes)
        picture = slide.shapes.add_picture(str(path), 0, 0)
        scale = min(box.width / picture.width, box.height / picture.height)
        width = picture.width * scale
        height = picture.height * scale
        place(picture, Box(box.left + (box.width - width) / 2, box.top + (box.height - height) / 2, width, height))
        return slide

    def table(self, title: str, rows: Sequence[Sequence[object]], bullets: Bullets = (), notes: str = "") -> Any:
        """The first row is the header."""
        slide, box = self.add_figure_slide(title, bullets, notes)
        texts = [[str(value) for value in row] for row in rows]
        columns = list(zip(*texts, strict=True))
        weights = [min(max(map(width_in_ems, column)), 20) + 2 for column in columns]
        widths = [box.width * weight / sum(weights) for weight in weights]
        heights = [max(text_height(text, TABLE_SIZE, width) for text, width in zip(row, widths, strict=True)) + 14 for row in texts]
        require_fit(title, "table", sum(heights), box)

        table = slide.shapes.add_table(len(texts), len(columns), *map(Pt, box)).table
        for row, height in zip(table.rows, heights, strict=True):
            row.height = Pt(height)
        for column_index, column in enumerate(columns):
            table.columns[column_index].width = Pt(widths[column_index])
            is_numeric = all(map(NUMERIC.fullmatch, column[1:]))
            for row_index, text in enumerate(column):
                cell = table.cell(row_index, column_index)
                cell.text = text
                cell.vertical_anchor = MSO_ANCHOR.MIDDLE
                for paragraph in cell.text_frame.paragraphs:
                    paragraph.alignment = PP_ALIGN.RIGHT if is_numeric else PP_ALIGN.LEFT
                    for run in paragraph.runs:
                        run.font.size = Pt(TABLE_SIZE)
        return slide

    def chart(
        self, title: str, kind: str, categories: Sequence[object], series: Mapping[str, Sequence[float]], number_format: str = "#,##0", bullets: Bullets = (), notes: str = ""
    ) -> Any:
        if kind not in CHART_TYPES:
            raise ValueError(f"a chart is one of {', '.join(CHART_TYPES)}, not {kind!r}")
        data: Any = CategoryChartData(number_format)
        data.categories = [str(category) for category in categories]
        for name, values in series.items():
            if len(values) != len(categories):
                raise ValueError(f"the series {name!r} has {len(values)} values for {len(categories)} categories")
            data.add_series(name, [None if value is None or math.isnan(value) else float(value) for value in values])
        slide, box = self.add_figure_slide(title, bullets, notes)
        chart = slide.shapes.add_chart(CHART_TYPES[kind], *map(Pt, box), data).chart
        style_chart(chart, kind, list(series), len(categories))
        return slide

    def save(self, path: str | Path) -> None:
        for slide in self.presentation.slides:
            for run in slide._element.xpath("//a:r"):
                run.get_or_add_rPr().set("lang", self.language)
        self.presentation.save(str(path))
        print(f"Saved {path}, with {len(self.presentation.slides)} slides")

    def add_slide(self, layout_index: int, title: str, notes: str) -> Any:
        layout = self.presentation.slide_layouts[layout_index]
        slide = self.presentation.slides.add_slide(layout)
        slide.shapes.title.text = title
        if layout_index != COVER_LAYOUT:
            require_fit(title, "title", text_height(title, TITLE_SIZE, TITLE.width), TITLE)
            # python-pptx does not copy the slide number from the layout.
            [number] = layout._element.xpath("//p:sp[.//p:ph[@type='sldNum']]")
            slide.shapes._spTree.append(copy.deepcopy(number))
        if notes:
            slide.notes_slide.notes_text_frame.text = notes
        return slide

    def add_figure_slide(self, title: str, bullets: Bullets, notes: str) -> tuple[Any, Box]:
        """The slide, and the place that is left on it for the figure."""
        if not bullets:
            return self.add_slide(TITLE_ONLY_LAYOUT, title, notes), BODY
        slide = self.add_slide(BULLETS_LAYOUT, title, notes)
        place(slide.placeholders[1], SIDE)
        fill_bullets(slide, bullets, SIDE)
        return slide, BESIDE_BULLETS


def set_theme(presentation: Any, accent: str, language: str) -> None:
    theme = presentation.slide_master.part.part_related_by(RELATIONSHIP_TYPE.THEME)
    xml = theme.blob.decode()
    for index, color in enumerate([accent, *SERIES_COLORS], 1):
        xml = re.sub(rf'(<a:accent{index}>\s*<a:srgbClr val=")\w+', rf"\g<1>{color}", xml)
    xml = xml.replace('<a:latin typeface="Calibri"', '<a:latin typeface="Arial"')
    xml = xml.replace('<a:ea typeface=""', f'<a:ea typeface="{EAST_ASIAN_FONTS.get(language, "")}"')
    theme._blob = xml.encode()


def set_layouts(presentation: Any) -> None:
    """Turns the 4:3 template into a 16:9 one. The styles go into its master, where the user can change them all at once."""
    master = presentation.slide_master
    widening = Pt(SLIDE.width) / presentation.slide_width
    presentation.slide_width = Pt(SLIDE.width)
    presentation._element.sldSz.attrib.pop("type", None)
    for owner in (master, *master.slide_layouts):
        for offset in owner._element.xpath("//p:sp//a:xfrm/a:off"):
            offset.x = round(offset.x * widening)
            offset.getnext().cx = round(offset.getnext().cx * widening)
    title, body, _date, _footer, number = master.placeholders
    for shape, box in ((title, TITLE), (body, BODY), (number, NUMBER)):
        place(shape, box)

    [title_style] = master._element.xpath("//p:titleStyle/a:lvl1pPr")
    title_style.set("algn", "l")
    title_style.find("{*}defRPr").attrib.update({"sz": f"{TITLE_SIZE}00", "b": "1"})
    title_style.find(".//{*}schemeClr").set("val", "accent1")
    for level, style in enumerate(master._element.xpath("//p:bodyStyle/*[a:defRPr]")):
        style.find("{*}defRPr").set("sz", f"{BULLET_SIZES[min(level, 2)]}00")
        style.find(".//{*}spcPct").set("val", "50000")

    cover = master.slide_layouts[COVER_LAYOUT]
    cover.background.fill.solid()
    cover.background.fill.fore_color.theme_color = MSO_THEME_COLOR.ACCENT_1
    for shape, box, size, anchor in ((cover.placeholders[0], COVER_TITLE, COVER_SIZE, MSO_ANCHOR.BOTTOM), (cover.placeholders[1], COVER_SUBTITLE, BULLET_SIZES[0], MSO_ANCHOR.TOP)):
        place(shape, box)
        shape.text_frame.vertical_anchor = anchor
        style = f'<a:lvl1pPr marL="0" indent="0" algn="l"><a:buNone/><a:defRPr sz="{size}00"><a:solidFill><a:schemeClr val="bg1"/></a:solidFill></a:defRPr></a:lvl1pPr>'
        [old] = shape._element.xpath(".//a:lstStyle")
        old.getparent().replace(old, parse_xml(f"<a:lstStyle {nsdecls('a')}>{style}</a:lstStyle>"))


def style_chart(chart: Any, kind: str, names: list[str], category_count: int) -> None:
    chart.font.size = Pt(14)
    # With one series there is no legend to name it, so the chart's own title does.
    chart.has_title = len(names) == 1
    if chart.has_title:
        chart.chart_title.text_frame.text = names[0]
        font = chart.chart_title.text_frame.paragraphs[0].runs[0].font
        font.size = Pt(14)
        font.bold = False
    chart.has_legend = len(names) > 1 or kind == "pie"
    if chart.has_legend:
        chart.legend.position = XL_LEGEND_POSITION.BOTTOM
        chart.legend.include_in_layout = False

    plot = chart.plots[0]
    plot.vary_by_categories = kind == "pie"
    has_labels = kind == "pie" or (kind in ("column", "bar") and category_count * len(names) <= 16)
    if has_labels:
        for series in plot.series:
            series.data_labels.show_value = True
            series.data_labels.position = XL_LABEL_POSITION.OUTSIDE_END
    if kind == "pie":
        return
    chart.value_axis.visible = chart.value_axis.has_major_gridlines = not has_labels
    if not has_labels:
        chart.value_axis.major_gridlines.format.line.color.rgb = RGBColor.from_string("DDE1E6")
    chart.category_axis.reverse_order = kind == "bar"
    chart.category_axis.tick_label_position = XL_TICK_LABEL_POSITION.LOW
    if kind != "line":
        plot.gap_width = 60
        # Left to itself, PowerPoint cuts off the axis when the values are close, which makes the bars' lengths misleading.
        if all((value or 0) >= 0 for series in plot.series for value in series.values):
            chart.value_axis.minimum_scale = 0


def fill_bullets(slide: Any, bullets: Bullets, box: Box) -> None:
    frame = slide.placeholders[1].text_frame
    height = 0.0
    for index, (level, text) in enumerate(with_levels(bullets)):
        paragraph = frame.add_paragraph() if index else frame.paragraphs[0]
        paragraph.text = text
        paragraph.level = level
        size = BULLET_SIZES[min(level, 2)]
        height += text_height(text, size, box.width - 30 * (level + 1)) + size * 0.6
    require_fit(slide.shapes.title.text, "text", height, box)


def with_levels(bullets: Bullets, level: int = 0) -> Iterator[tuple[int, str]]:
    for bullet in [bullets] if isinstance(bullets, str) else bullets:
        if isinstance(bullet, str):
            yield level, bullet
        else:
            yield from with_levels(bullet, level + 1)


def place(shape: Any, box: Box) -> None:
    shape.left, shape.top, shape.width, shape.height = map(Pt, box)


def width_in_ems(text: str) -> float:
    """An estimate, on the generous side, since the reader's fonts are not known."""
    return sum(1 if unicodedata.east_asian_width(character) in "WF" else 0.55 for character in text)


def text_height(text: str, size: float, box_width: float) -> float:
    lines = sum(max(1, math.ceil(width_in_ems(line) * size / (box_width - 15))) for line in text.split("\n"))
    return lines * size * 1.2


def require_fit(title: str, part: str, height: float, box: Box) -> None:
    if height > box.height:
        raise ValueError(f"the {part} of the slide {title!r} needs about {height / box.height:.0%} of its space; shorten it or split the slide")
