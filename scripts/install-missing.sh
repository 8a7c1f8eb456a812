#!/usr/bin/env bash
# Installs the named Debian packages whose programs are missing. This needs apt, and root or sudo.
# A package that cannot be installed is reported but is not an error: most of Antler works without any of them.
set -euo pipefail
PATH=$PATH:/usr/sbin # where Debian keeps nginx, outside an ordinary user's PATH

is_present() {
    case $1 in
        bubblewrap) command -v bwrap ;;
        tinyproxy-bin) command -v tinyproxy ;;
        postgresql) command -v initdb || compgen -G "/usr/lib/postgresql/*/bin/initdb" ;;
        nodejs) command -v node ;;
        # The agent's shell sees only the system's Python, and a version manager's may come first on PATH.
        python3-venv) PATH=/usr/local/bin:/usr/bin:$PATH python3 -c 'import ensurepip' ;;
        fonts-wqy-microhei) find /usr/share/fonts -name 'wqy-*' | grep . ;;
        *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif [[ -t 0 ]]; then
        sudo "$@"
    else
        sudo --non-interactive "$@"
    fi
}

may_install() {
    command -v apt-get >/dev/null && as_root true 2>/dev/null
}

install_packages() {
    # One unreachable source fails the update, though the others may well have the packages.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# Debian's packages start a service, now and at every boot. Antler needs only the programs.
disable_service() {
    as_root service "$1" stop && as_root update-rc.d "$1" disable
}

missing=()
for package in "$@"; do
    is_present "$package" || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Missing: ${missing[*]}. Trying to install with apt."
if ! may_install; then
    echo "That needs apt, and root or sudo. Going on without: ${missing[*]}." >&2
    exit 0
fi
install_packages "${missing[@]}" || echo "The installation failed. Going on without: ${missing[*]}." >&2
for server in nginx postgresql pgbouncer; do
    if [[ " ${missing[*]} " == *" $server "* ]] && is_present "$server"; then
        disable_service "$server" || echo "Could not turn off the system's $server service, which Antler does not use." >&2
    fi
done
