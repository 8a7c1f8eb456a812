#!/usr/bin/env bash
# Builds a release into dist/: the binary in an archive, the wheel, and their checksums. Both contain their licences.
# Zig links them against glibc 2.17, so that they run on distributions older than this machine's.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.venv-cross/bin:$PATH
target=$(uname -m)-unknown-linux-gnu
licences=crates/antler-python/python/antler/THIRD_PARTY_LICENSES.txt
temp_dir=$(mktemp -d)
trap 'rm -rf "$temp_dir" "$licences"' EXIT

build() {
    maturin build --release --locked --zig --compatibility manylinux2014 --target "$target" "$@"
}

rm -rf dist
python scripts/list_licences.py >"$licences"
build --manifest-path crates/antler-python/Cargo.toml --out dist
# Maturin builds the binary too, because it then shares the wheel's artifacts and its check of glibc's symbols.
build --manifest-path crates/antler/Cargo.toml --bindings bin --out "$temp_dir"

binary=${CARGO_TARGET_DIR:-target}/$target/release/antler
name=$("$binary" --version | tr ' ' -)-$target
install -D --target-directory "$temp_dir/$name" "$binary"
cp LICENSE "$licences" "$temp_dir/$name"
tar --create --gzip --owner=0 --group=0 --file "dist/$name.tar.gz" --directory "$temp_dir" "$name"
cd dist
sha256sum -- *.tar.gz *.whl | tee SHA256SUMS
