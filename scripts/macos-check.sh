#!/usr/bin/env bash
# Checks on Linux that Antler compiles for macOS, with Zig as the C compiler. Linking would take Apple's SDK.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.venv-cross/bin:$PATH
target=aarch64-apple-darwin

rustup target add $target
cargo-zigbuild check --locked --target $target --bin antler
