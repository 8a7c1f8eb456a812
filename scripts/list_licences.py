"""Prints the licences of the crates that the binary and the wheel contain, and of the code and fonts that those bundle."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice|copyright", re.IGNORECASE)
SOURCE_SUFFIXES = {".rs", ".c", ".h", ".py", ".sh"}
FEATURES = ["--locked", "--features", "antler-python/extension"]


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, *FEATURES], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def main() -> None:
    tree = cargo("tree", "--package", "antler-python", "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates_by_text: defaultdict[str, list[str]] = defaultdict(list)
    print("Antler contains these crates. The texts of their licences follow the list.\n")
    for package in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        if package["source"] is None or (package["name"], f"v{package['version']}") not in linked:
            continue
        print(f"{package['name']} {package['version']}: {package['license']} ({package['repository'] or 'crates.io'})")
        for file in sorted(Path(package["manifest_path"]).parent.rglob("*")):
            if file.is_file() and LICENCE_FILE.search(file.name) and file.suffix not in SOURCE_SUFFIXES:
                crates_by_text[file.read_text(encoding="utf-8", errors="replace").strip()].append(package["name"])
    for text, crates in crates_by_text.items():
        print(f"\n{'=' * 80}\nIn {', '.join(dict.fromkeys(crates))}:\n\n{text}")


if __name__ == "__main__":
    main()
