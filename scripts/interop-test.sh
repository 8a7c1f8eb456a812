#!/usr/bin/env bash
# Runs tests/interop: each provider API against LiteLLM's proxy, and a real model served by llama.cpp.
# The first run installs both servers and the model (about 2 GB) in target/interop.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${CARGO_TARGET_DIR:-$PWD/target}/interop
mkdir -p "$tools"

if [[ ! -f $tools/venv/.installed ]]; then
    python3 -m venv "$tools/venv"
    "$tools/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/interop/requirements.txt
    touch "$tools/venv/.installed"
fi

if ! command -v llama-server >/dev/null; then
    if [[ ! -x $tools/llama/bin/llama-server ]]; then
        command -v micromamba >/dev/null || { echo "Put llama.cpp's llama-server on PATH, or micromamba to install it with." >&2; exit 1; }
        micromamba create --yes --quiet --prefix "$tools/llama" --channel conda-forge 'llama.cpp=*=cpu*'
    fi
    PATH=$PATH:$tools/llama/bin
fi

if [[ ! -f $tools/model.gguf ]]; then
    "$tools/venv/bin/python" tests/interop/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct "$tools/model.partial"
    mv "$tools/model.partial" "$tools/model.gguf"
fi

INTEROP_TOOLS=$tools PYTHONPATH=tests/sdk exec .venv/bin/pytest -c tests/sdk/pytest.ini --rootdir tests/interop --timeout 300 tests/interop "$@"
