"""Reads Markdown into the flat list of blocks that the Word and PDF writers share."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from PIL import Image

# The page's margin, in points.
MARGIN = 68
ACCENT = "1F3A5F"
SHADE = "EEF2F7"
# CommonMark leaves the stars in `**注意：**请`, because punctuation comes before the closing pair and no space after it.
UNPARSED_BOLD = re.compile(r"\*\*(\S(?:.*?\S)?)\*\*")


@dataclass(frozen=True)
class Span:
    text: str = ""
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    link: str = ""


@dataclass
class Text:
    spans: list[Span]
    style: Literal["body", "title", "heading", "quote", "code"] = "body"
    # A heading's level, or the number of lists around the text.
    level: int = 0
    # Set on the first paragraph of a list item: its number, or 0 for a bullet.
    item: int | None = None


@dataclass
class Figure:
    path: Path
    caption: str

    def size(self, page: tuple[float, float]) -> tuple[float, float]:
        """As wide as the text, unless the picture is small or would take more than half the page."""
        with Image.open(self.path) as image:
            scale = min(0.75, (page[0] - 2 * MARGIN) / image.width, page[1] / 2 / image.height)
            return image.width * scale, image.height * scale


@dataclass
class Table:
    # The first row is the header.
    rows: list[list[list[Span]]]
    alignments: list[str]

    def widths(self, page: tuple[float, float]) -> list[float]:
        """Shares the text's width among the columns by their longest cells, within bounds."""
        longest = [max(display_width(plain(cell)) for cell in column) for column in zip(*self.rows, strict=True)]
        weights = [min(length, 40) + 4 for length in longest]
        return [(page[0] - 2 * MARGIN) * weight / sum(weights) for weight in weights]


class PageBreak:
    pass


Block = Text | Figure | Table | PageBreak


def plain(spans: list[Span]) -> str:
    return "".join(span.text for span in spans)


def is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def display_width(text: str) -> int:
    return len(text) + sum(map(is_wide, text))


def title(blocks: list[Block]) -> str:
    return next((plain(block.spans) for block in blocks if isinstance(block, Text) and block.style == "title"), "")


def read(path: Path) -> list[Block]:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    tree = SyntaxTreeNode(parser.parse(path.read_text(encoding="utf-8-sig")))
    blocks = list(child_blocks(tree, path.parent, Text([])))
    headings = [block for block in blocks if isinstance(block, Text) and block.style == "heading"]
    # A lone `#` is the document's title, which makes `##` the top level of its sections.
    if [heading for heading in headings if heading.level == 1] == headings[:1] != []:
        headings[0].style = "title"
        for heading in headings:
            heading.level -= 1
    return blocks


def child_blocks(parent: SyntaxTreeNode, folder: Path, context: Text) -> Iterator[Block]:
    """`context` has the style and the level that paragraphs take here."""
    for node in parent.children:
        match node.type:
            case "heading":
                yield Text(inline_spans(node), "heading", int(node.tag[1]))
            case "paragraph":
                spans = inline_spans(node)
                if plain(spans).strip():
                    yield replace(context, spans=spans)
                yield from (figure(image, folder) for image in node.walk() if image.type == "image")
            case "fence" | "code_block":
                yield Text([Span(node.content.rstrip("\n").expandtabs(4), code=True)], "code", context.level)
            case "blockquote":
                yield from child_blocks(node, folder, replace(context, style="quote"))
            case "bullet_list" | "ordered_list":
                for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                    blocks = list(child_blocks(item, folder, replace(context, level=context.level + 1)))
                    if blocks and isinstance(blocks[0], Text):
                        blocks[0].item = number if node.type == "ordered_list" else 0
                    yield from blocks
            case "table":
                yield table(node)
            case "hr":
                yield PageBreak()


def figure(image: SyntaxTreeNode, folder: Path) -> Figure:
    path = folder / unquote(str(image.attrs["src"]))
    if not path.is_file() or path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ValueError(f"the picture {path} must be a PNG or JPEG file on this machine")
    return Figure(path, plain(inline_spans(image)))


def table(node: SyntaxTreeNode) -> Table:
    if any(inner.type == "image" for inner in node.walk()):
        raise ValueError("a picture cannot be in a table; give it a paragraph of its own")
    rows = [row for section in node.children for row in section.children]
    alignments = [str(cell.attrs.get("style", "left")).removeprefix("text-align:") for cell in rows[0].children]
    return Table([[inline_spans(cell) for cell in row.children] for row in rows], alignments)


def inline_spans(parent: SyntaxTreeNode, style: Span | None = None) -> list[Span]:
    style = style or Span()
    spans: list[Span] = []
    for node in parent.children:
        match node.type:
            case "text":
                pieces = UNPARSED_BOLD.split(node.content) if any(map(is_wide, node.content)) else [node.content]
                spans += [replace(style, text=piece, bold=style.bold or index % 2 == 1) for index, piece in enumerate(pieces) if piece]
            case "code_inline":
                spans.append(replace(style, text=node.content, code=True))
            case "softbreak" if not (spans and is_wide(spans[-1].text[-1])):
                spans.append(replace(style, text=" "))
            case "hardbreak":
                spans.append(replace(style, text="\n"))
            case "strong":
                spans += inline_spans(node, replace(style, bold=True))
            case "em":
                spans += inline_spans(node, replace(style, italic=True))
            case "s":
                spans += inline_spans(node, replace(style, strike=True))
            case "link":
                spans += inline_spans(node, replace(style, link=str(node.attrs["href"])))
            case "inline":
                spans += inline_spans(node, style)
    return spans
