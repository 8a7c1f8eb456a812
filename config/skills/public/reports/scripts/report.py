"""Turns a Markdown file into Word and PDF documents."""

import argparse
from pathlib import Path

import report_blocks

# Width and height, in points.
PAPERS = {"a4": (595.3, 841.9), "letter": (612.0, 792.0)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("outputs", type=Path, nargs="+", help="files whose names end in .docx or .pdf")
    parser.add_argument("--paper", choices=PAPERS, default="a4")
    parser.add_argument("--language", default="en-US", help="the text's language, such as zh-CN")
    parser.add_argument("--font", type=Path, action="append", default=[], help="a TrueType font for characters that the PDF's own font lacks")
    options = parser.parse_args()

    blocks = report_blocks.read(options.source)
    for output in options.outputs:
        # Each writer is imported only when it is needed, because its libraries take a while to load.
        match output.suffix.lower():
            case ".docx":
                import report_word

                report_word.write(blocks, output, PAPERS[options.paper], options.language)
            case ".pdf":
                import report_pdf

                report_pdf.write(blocks, output, PAPERS[options.paper], options.language, options.font)
            case _:
                parser.error(f"{output} must end in .docx or .pdf")
        print(f"Saved {output}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        raise SystemExit(f"Error: {error}") from None
