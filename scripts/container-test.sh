#!/usr/bin/env bash
# Runs the shell's tests on the container provider. ANTLER_TEST_ENGINE names the engine, which is podman by default.
# ANTLER_TEST_IMAGE names an image with bash, curl, git, and Python with pip. Without it, a small image is made from this
# machine's own programs, which takes Debian or Ubuntu but no image registry.
set -euo pipefail
cd "$(dirname "$0")/.."
export ANTLER_TEST_ENGINE=${ANTLER_TEST_ENGINE:-podman}

image_files() {
    local programs=(/usr/bin/{bash,sh,env,basename,cat,cmp,cut,dd,flock,grep,head,ln,ls,mkdir,mktemp,nohup,rm,seq,setsid,sleep,touch,wc,xargs,yes,echo,curl,git,python3})
    programs+=(/usr/lib/git-core/git-remote-http{,s})
    local python
    python=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
    printf '%s\n' "${programs[@]}" "$python" /usr/share/python-wheels /usr/share/git-core /usr/lib/locale/C.utf8
    ldd "${programs[@]}" "$python"/lib-dynload/*.so | awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' | sort -u
}

if [[ -z ${ANTLER_TEST_IMAGE:-} ]]; then
    export ANTLER_TEST_IMAGE=localhost/antler-test
    image_files | cut -c 2- | tar --create --dereference --exclude='config-3.*' --exclude=test --directory=/ --files-from=- |
        "$ANTLER_TEST_ENGINE" import --change 'ENV PATH=/usr/bin' - "$ANTLER_TEST_IMAGE" >/dev/null
    trap '"$ANTLER_TEST_ENGINE" rmi --force "$ANTLER_TEST_IMAGE" >/dev/null' EXIT
fi

cargo test --workspace --test sandbox shell:: -- --test-threads 2
.venv/bin/pytest tests/sdk/workbench/test_{background,allowed_hosts,containers,previews}.py --timeout 180 "$@"
