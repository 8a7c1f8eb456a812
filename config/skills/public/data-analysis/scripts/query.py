"""Loads CSV, TSV, JSON, JSON Lines and .xlsx files as SQLite tables, and profiles or queries them."""

from __future__ import annotations

import argparse
import csv
import json
import re
import sqlite3
import sys
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

SHOWN_ROWS = 50
# No leading zeros and at most 15 digits, so that postcodes and long ids stay text.
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+][0-9]+)?")
DECIMAL_COMMA = re.compile(r"-?([0-9]{1,3}(\.[0-9]{3})+|[0-9]+)(,[0-9]+)?")


def read_tables(path: Path, options: argparse.Namespace) -> Iterator[tuple[str, list[list[str]]]]:
    """Each table's name and rows, the header first."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        sheets = read_workbook(path)
        for name, rows in sheets.items():
            yield path.stem if len(sheets) == 1 else f"{path.stem}_{name}", rows[options.skip :]
        return
    with path.open(encoding=options.encoding, newline="") as file:
        if suffix in (".json", ".jsonl", ".ndjson"):
            yield path.stem, tabulate(json.load(file) if suffix == ".json" else [json.loads(line) for line in file if line.strip()])
        else:
            rows = list(csv.reader(file, delimiter=options.delimiter or ("\t" if suffix == ".tsv" else ",")))[options.skip :]
            if not options.delimiter:
                check_delimiter(rows)
            yield path.stem, rows


def check_delimiter(rows: list[list[str]]) -> None:
    """Refuses a file that another delimiter fits better, since its numbers would be split at their decimal commas."""
    sample = [row for row in rows if any(row)][:100]
    if not sample:
        return
    for delimiter, option in ((";", "';'"), ("\t", "$'\\t'"), ("|", "'|'")):
        counts = [sum(cell.count(delimiter) for cell in row) for row in sample]
        fits_header = counts[0] >= len(sample[0])
        fits_most_rows = 2 * sum(count >= max(1, len(row) - 1) for count, row in zip(counts, sample, strict=True)) > len(sample)
        header_has_only_commas = len(sample[0]) > 1 and counts[0] == 0
        if fits_header or (fits_most_rows and not header_has_only_commas):
            raise ValueError(f"its rows are separated by {delimiter!r}; pass --delimiter {option}, and --decimal , if its numbers look like 1,5")


def tabulate(records: object) -> list[list[str]]:
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise ValueError("expected a list of objects")
    keys = list(dict.fromkeys(key for record in records for key in record))
    cells = ([record.get(key) for key in keys] for record in records)
    return [keys, *([cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell, ensure_ascii=False) for cell in row] for row in cells)]


def read_workbook(path: Path) -> dict[str, list[list[str]]]:
    with zipfile.ZipFile(path) as book:

        def find(member: str, tag: str) -> list[ElementTree.Element]:
            return ElementTree.fromstring(book.read(member)).findall(f".//{{*}}{tag}") if member in book.namelist() else []

        strings = [rich_text(item) for item in find("xl/sharedStrings.xml", "si")]
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in find("xl/_rels/workbook.xml.rels", "Relationship")}
        sheets = {}
        for sheet in find("xl/workbook.xml", "sheet"):
            target = next(targets[value] for key, value in sheet.attrib.items() if key.endswith("}id"))
            member = target[1:] if target.startswith("/") else f"xl/{target}"
            sheets[sheet.attrib["name"]] = [read_row(row, strings) for row in find(member, "row")]
        return sheets


def rich_text(item: ElementTree.Element) -> str:
    return "".join(part.text or "" for part in item.findall("{*}t") + item.findall("{*}r/{*}t"))


def read_row(row: ElementTree.Element, strings: list[str]) -> list[str]:
    cells: list[str] = []
    for cell in row.findall("{*}c"):
        letters = cell.get("r", "").rstrip("0123456789")
        column = sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
        cells += [""] * (column - 1 - len(cells))
        inline, value = cell.find("{*}is"), cell.findtext("{*}v", "")
        cells.append(rich_text(inline) if inline is not None else strings[int(value)] if cell.get("t") == "s" else value)
    return cells


def typed(cell: str, decimal: str) -> str | int | float | None:
    cell = cell.strip()
    # With a decimal comma, points only group thousands.
    plain = cell.replace(".", "").replace(",", ".") if decimal == "," and DECIMAL_COMMA.fullmatch(cell) else cell
    if not (number := NUMBER.fullmatch(plain)):
        return cell or None
    return float(plain) if number[2] or number[3] else int(plain)


def free_name(wish: str, taken: list[str]) -> str:
    """A name of word characters that is not in `taken`, to which it is added."""
    name = re.sub(r"\W+", "_", wish).strip("_").lower() or "unnamed"
    taken.append(next(free for free in (name, *(f"{name}_{count}" for count in range(2, len(taken) + 2))) if free not in taken))
    return taken[-1]


def load(database: sqlite3.Connection, table: str, rows: list[list[str]], decimal: str) -> None:
    width = max(map(len, rows))
    if comma_numbers := [cell for row in rows[1:] for cell in row if decimal == "." and "," in cell and DECIMAL_COMMA.fullmatch(cell.strip())]:
        print(f"Note: cells of {table} such as {comma_numbers[0]!r} are kept as text; if the comma is a decimal point, pass --decimal ,")
    header, *body = (row + [""] * (width - len(row)) for row in rows)
    taken: list[str] = []
    columns = ", ".join(f'"{free_name(title, taken)}"' for title in header)
    database.execute(f'CREATE TABLE "{table}" ({columns})')
    database.executemany(f'INSERT INTO "{table}" VALUES ({", ".join("?" * width)})', ([typed(cell, decimal) for cell in row] for row in body))


def profile(database: sqlite3.Connection, table: str) -> None:
    rows, distinct = database.execute(f'SELECT COUNT(*), (SELECT COUNT(*) FROM (SELECT DISTINCT * FROM "{table}")) FROM "{table}"').fetchone()
    print(f"\nTable {table}: {rows} rows, {rows - distinct} of them repeats")
    lines: list[Sequence[object]] = [("column", "numbers", "texts", "blanks", "distinct", "min", "max", "commonest")]
    for _, name, *_ in database.execute(f'PRAGMA table_info("{table}")').fetchall():
        column, source = f'"{name}"', f'FROM "{table}"'
        counts = f"SUM(typeof({column}) IN ('integer', 'real')), SUM(typeof({column}) = 'text'), SUM({column} IS NULL), COUNT(DISTINCT {column})"
        facts = database.execute(f"SELECT {counts}, substr(MIN({column}), 1, 40), substr(MAX({column}), 1, 40) {source}").fetchone()
        common = database.execute(f"SELECT substr({column}, 1, 40), COUNT(*) {source} WHERE {column} NOT NULL GROUP BY {column} ORDER BY 2 DESC LIMIT 3")
        lines.append((name, *facts, "; ".join(f"{value} ({count})" for value, count in common)))
    show(lines)


def query(database: sqlite3.Connection, sql: str, out: Path | None) -> None:
    cursor = database.execute(sql)
    header, rows = [column[0] for column in cursor.description or ()], cursor.fetchall()
    show([header, *rows[:SHOWN_ROWS]])
    print(f"({len(rows)} rows)")
    if out:
        # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark.
        with out.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([header, *rows])


def show(rows: Iterable[Sequence[object]]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--sql", help="a query; without one, the tables are profiled")
    parser.add_argument("--out", type=Path, help="a CSV file for the query's whole result")
    parser.add_argument("--delimiter")
    parser.add_argument("--decimal", choices=[".", ","], default=".")
    parser.add_argument("--encoding", default="utf-8-sig")
    parser.add_argument("--skip", type=int, default=0, help="how many rows stand above the header")
    options = parser.parse_args()

    database = sqlite3.connect(":memory:")
    tables: list[str] = []
    for path in options.files:
        try:
            for name, rows in read_tables(path, options):
                if filled := [row for row in rows if any(row)]:
                    load(database, free_name(name, tables), filled, options.decimal)
                else:
                    print(f"{name} is empty")
        except (OSError, ValueError, csv.Error, zipfile.BadZipFile) as error:
            sys.exit(f"{path}: {error}")
    try:
        if options.sql:
            query(database, options.sql, options.out)
        else:
            for table in tables:
                profile(database, table)
    except sqlite3.Error as error:
        sys.exit(f"{error}; the tables are {', '.join(tables)}")


if __name__ == "__main__":
    main()
