"""Draws the pages of a PDF, Word, PowerPoint or Excel file as PNG pictures."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import pypdfium2

LONGER_SIDE_PIXELS = 1200


def to_pdf(document: Path, folder: Path) -> Path:
    if not shutil.which("soffice"):
        raise SystemExit(f"{document} cannot be drawn, because LibreOffice (soffice) is not installed. Only a PDF can.")
    result = subprocess.run(["soffice", "--headless", "--convert-to", "pdf", "--outdir", folder, document], capture_output=True, text=True)
    pdf = folder / f"{document.stem}.pdf"
    if not pdf.exists():
        raise SystemExit(f"LibreOffice could not open {document}: {result.stdout}{result.stderr}")
    return pdf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("document", type=Path)
    parser.add_argument("folder", type=Path, help="where the pictures go")
    parser.add_argument("--pages", type=int, default=20, help="how many pages to draw (default: 20)")
    options = parser.parse_args()
    if not options.document.is_file():
        parser.error(f"there is no file {options.document}")

    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        is_pdf = options.document.suffix.lower() == ".pdf"
        pdf = pypdfium2.PdfDocument(options.document if is_pdf else to_pdf(options.document, Path(scratch)))
        print(f"{options.document} has {len(pdf)} page(s).")
        for index in range(min(len(pdf), options.pages)):
            picture = options.folder / f"page-{index + 1}.png"
            pdf[index].render(scale=LONGER_SIDE_PIXELS / max(pdf[index].get_size())).to_pil().save(picture)
            print(picture)


if __name__ == "__main__":
    main()
