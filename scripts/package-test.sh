#!/usr/bin/env bash
# Installs Antler in each of the four ways, outside the checkout, and runs a turn with each from an empty folder.
# Arguments choose among cargo-path, wheel, pip-git and cargo-git.
# The two installs from git take the last commit. PROFILE=dev builds sooner than the default, release.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD
commit=$(git rev-parse HEAD)
profile=${PROFILE:-release}
temp_dir=$(mktemp -d)
trap 'rm -rf "$temp_dir"' EXIT
# All four share the dependencies' builds.
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR

# Runs a command in an empty folder with no environment, and checks that its output contains the first argument.
expect() {
    local wanted=$1 output
    shift
    output=$(cd "$(mktemp -d -p "$temp_dir")" && env -i PATH=/usr/bin:/bin "$@" </dev/null)
    [[ $output == *"$wanted"* ]] || { printf '%s did not say "%s", but:\n%s\n' "$1" "$wanted" "$output" >&2; exit 1; }
}

# The demo model runs the `cat` command, which reads a skill that is built into the binary.
check_command() {
    expect "name: research" "$1/bin/antler" chat '!cat /mnt/skills/public/research/SKILL.md'
}

cargo_install() {
    local root=$temp_dir/cargo$1
    cargo install --locked --profile "$profile" --root "$root" "$@"
    check_command "$root"
    echo "ok: cargo install $*"
}

pip_install() {
    local venv
    venv=$(mktemp -d -p "$temp_dir")
    python3 -m venv "$venv"
    MATURIN_PEP517_ARGS="--profile $profile" "$venv/bin/pip" install --quiet --disable-pip-version-check --no-cache-dir "$1"
    check_command "$venv"
    expect 42 "$venv/bin/python" -c 'import antler; print(antler.DeerFlowClient().chat("!echo $((6 * 7))"))'
    echo "ok: pip install $1"
}

# Cargo mistakes a clone for this workspace, and would mix up their artifacts. Building through a wrapper keeps them
# apart.
from_clone() {
    ln -sf "$(command -v env)" "$temp_dir/wrapper"
    RUSTC_WORKSPACE_WRAPPER=$temp_dir/wrapper CARGO_INCREMENTAL=0 "$@"
}

(($#)) || set -- cargo-path wheel pip-git cargo-git
for method in "$@"; do
    case $method in
        cargo-path) cargo_install --path crates/antler ;;
        wheel)
            .venv/bin/maturin build --manifest-path crates/antler-python/Cargo.toml --interpreter .venv/bin/python \
                --profile "$profile" --out "$temp_dir/wheels"
            pip_install "$temp_dir"/wheels/*.whl
            ;;
        pip-git) from_clone pip_install "git+file://$repository@$commit#subdirectory=crates/antler-python" ;;
        cargo-git) from_clone cargo_install --git "file://$repository" --rev "$commit" antler ;;
        *) echo "Unknown installation method: $method" >&2 && exit 2 ;;
    esac
done
