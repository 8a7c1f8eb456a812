"""Computes a workbook's formulas with LibreOffice, prints their results, and fails if any is an error."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import openpyxl

MAX_LINES = 40


def recalculate(workbook: Path, folder: Path) -> Path:
    if not shutil.which("soffice"):
        raise SystemExit("The formulas cannot be computed here, because LibreOffice (soffice) is not installed.")
    result = subprocess.run(["soffice", "--headless", "--convert-to", "xlsx", "--outdir", folder, workbook], capture_output=True, text=True)
    computed = folder / workbook.name
    if not computed.exists():
        raise SystemExit(f"LibreOffice could not open {workbook}: {result.stdout}{result.stderr}")
    return computed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workbook", type=Path)
    parser.add_argument("--save", action="store_true", help="replace the workbook with the computed copy, unless it has errors")
    options = parser.parse_args()
    if not options.workbook.is_file() or options.workbook.suffix != ".xlsx":
        parser.error(f"{options.workbook} is not an .xlsx file")

    results: list[str] = []
    errors: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        computed = recalculate(options.workbook, Path(scratch))
        values = openpyxl.load_workbook(computed, data_only=True)
        for sheet in openpyxl.load_workbook(options.workbook):
            for formula in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
                result = values[sheet.title][formula.coordinate]
                lines = errors if result.data_type == "e" else results
                lines.append(f"{sheet.title}!{formula.coordinate} {formula.value} gives {result.value}")
        if options.save and not errors:
            shutil.copyfile(computed, options.workbook)

    lines = errors or results
    # Totals are usually at the end.
    print(*(lines if len(lines) <= MAX_LINES else [*lines[: MAX_LINES // 2], "...", *lines[-MAX_LINES // 2 :]]), sep="\n")
    print(f"{len(results) + len(errors)} formula(s), {len(errors)} with errors")
    raise SystemExit(bool(errors))


if __name__ == "__main__":
    main()
