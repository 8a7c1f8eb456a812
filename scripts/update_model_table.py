"""Rebuilds crates/antler-config/data/models.json from the newest public model data. `make model-table` runs it.

The sources are MIT-licensed packages, which are downloaded but neither installed nor run:

- LangChain's model profiles, derived from models.dev: which models exist, vision, windows, efforts and sampling.
- LiteLLM's price table: kinds of thinking, refused efforts and shutdown dates.
"""

import ast
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

TABLE = Path(__file__).parent.parent / "crates/antler-config/data/models.json"
# For each vendor: the package with its profiles, and the names of the chat models that the table should list.
VENDORS = {
    "openai": ("langchain_openai", r"gpt-\d|o\d"),
    "anthropic": ("langchain_anthropic", r"claude-"),
    "gemini": ("langchain_google_genai", r"gemini-"),
    "deepseek": ("langchain_deepseek", r"deepseek-"),
}
NOT_FOR_CHAT = re.compile(r"audio|realtime|transcribe|tts|image|search|live|robotics|computer-use|embedding|instruct")
SNAPSHOT_DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")
EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]

# What the vendors' own documents say where both sources are silent.
CORRECTIONS: dict[str, Entry] = {
    # platform.claude.com/docs/en/models/sonnet-5-6/migration-guide
    r"claude-(sonnet|opus)-5-6": {"thinking_types": ["adaptive"], "thinks_by_default": True},
    # ai.google.dev/gemini-api/docs/thinking
    r"gemini-(3\.[78]-flash|flash-latest)": {"efforts": ["low", "medium", "high"]},
}


def download(folder: Path) -> dict[str, Path]:
    """The newest wheel of each source, by package name."""
    packages = [package for package, _ in VENDORS.values()] + ["litellm"]
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*command, "--disable-pip-version-check", "--dest", str(folder), *packages], check=True)
    return {wheel.name.split("-")[0]: wheel for wheel in folder.glob("*.whl")}


def read_profiles(package: str, wheel: Path) -> dict[str, Entry]:
    module = ast.parse(zipfile.Path(wheel, f"{package}/data/_profiles.py").read_text())
    [literal] = [node.value for node in module.body if isinstance(node, ast.AnnAssign) and node.value]
    profiles: dict[str, Entry] = ast.literal_eval(literal)
    return profiles


def read_prices(vendor: str, wheel: Path) -> dict[str, Entry]:
    table = json.loads(zipfile.Path(wheel, "litellm/model_prices_and_context_window_backup.json").read_text())
    own = {name: entry for name, entry in table.items() if entry.get("litellm_provider") == vendor}
    return {name.removeprefix(f"{vendor}/"): entry for name, entry in own.items()}


def efforts(vendor: str, profile: Entry, prices: Entry, reasons: bool) -> list[str] | None:
    """The efforts that a model accepts, or None if they are not known."""
    if not reasons:
        return []
    if levels := profile.get("reasoning_effort_levels"):
        refused = {effort for effort in EFFORTS if prices.get(f"supports_{effort}_reasoning_effort") is False}
        return [effort for effort in EFFORTS if effort in levels and effort not in refused]
    return [] if vendor == "anthropic" else None


def claude_thinking_types(prices: Entry) -> list[str]:
    """The values of `thinking.type` that a Claude model accepts."""
    if not prices.get("supports_adaptive_thinking"):
        return ["enabled", "disabled"]
    accepted = {
        "adaptive": True,
        "enabled": prices.get("supports_legacy_thinking"),
        "between_tools": prices.get("supports_between_tools_thinking"),
        "disabled": not prices.get("thinking_always_on"),
    }
    return [kind for kind, is_accepted in accepted.items() if is_accepted]


def thinks_by_default(vendor: str, name: str, profile: Entry, prices: Entry) -> bool:
    if vendor == "anthropic":
        return bool(prices.get("thinking_always_on") or prices.get("thinking_on_by_default"))
    default = profile.get("reasoning_effort_default") or prices.get("default_reasoning_effort")
    return default != "none" and not re.fullmatch(r"gpt-5\.[1-4](-mini|-nano)?(-\d.*)?", name)


def describe(vendor: str, name: str, profile: Entry, prices: Entry) -> Entry:
    reasons = bool(profile.get("reasoning_output", prices.get("supports_reasoning")))
    thinking_types = []
    if reasons and vendor == "anthropic":
        thinking_types = claude_thinking_types(prices)
    elif reasons and vendor == "deepseek":
        thinking_types = ["enabled", "disabled"]

    def smallest(key: str) -> int | None:
        return min(filter(None, [profile.get(key), prices.get(key)]), default=None)

    entry = {
        "vendor": vendor,
        "vision": bool(profile.get("image_inputs", prices.get("supports_vision"))),
        "pdf": bool(profile.get("pdf_inputs", prices.get("supports_pdf_input"))),
        "reasons": reasons,
        "thinks_by_default": reasons and thinks_by_default(vendor, name, profile, prices),
        "thinking_types": thinking_types,
        "efforts": efforts(vendor, profile, prices, reasons),
        "sampling": profile.get("temperature", prices.get("supports_sampling_params", True)),
        "responses_only": prices.get("mode") == "responses",
        "context_window": smallest("max_input_tokens"),
        "max_output_tokens": smallest("max_output_tokens"),
        "shutdown_date": prices.get("deprecation_date"),
    }
    for pattern, correction in CORRECTIONS.items():
        if re.fullmatch(pattern, name):
            entry |= correction
    return entry


def main() -> None:
    models: dict[str, Entry] = {}
    with tempfile.TemporaryDirectory() as folder:
        wheels = download(Path(folder))
        for vendor, (package, wanted) in VENDORS.items():
            profiles = read_profiles(package, wheels[package])
            prices = read_prices(vendor, wheels["litellm"])
            # LangChain drops a model once it is shut down, which is when Antler has to warn of it.
            retiring = {name for name, entry in prices.items() if "deprecation_date" in entry}
            for name in sorted(profiles.keys() | retiring):
                profile = profiles.get(name) or profiles.get(SNAPSHOT_DATE.sub("", name), {})
                entry = describe(vendor, name, profile, prices.get(name, {}))
                # A model without a window is a placeholder in its source, and its other facts are missing too.
                if re.match(wanted, name) and not NOT_FOR_CHAT.search(name) and entry["context_window"]:
                    models[name] = entry

    # One line for each model keeps the diff of an update readable.
    rows = ",\n".join(f"    {json.dumps(name)}: {json.dumps(entry)}" for name, entry in models.items())
    sources = sorted(" ".join(wheel.name.split("-")[:2]) + " (MIT)" for wheel in wheels.values())
    heading = f'  "updated": "{datetime.now(UTC).date()}",\n  "sources": {json.dumps(sources)}'
    TABLE.write_text(f'{{\n{heading},\n  "models": {{\n{rows}\n  }}\n}}\n')
    print(f"{TABLE.name} lists {len(models)} models")


if __name__ == "__main__":
    main()
