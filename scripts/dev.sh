#!/usr/bin/env bash
# Runs the server with nginx in front of it, until a signal arrives or either one ends.
#
#   ANTLER_BIN   the binary to run
#   PORT         the server's port (default: 2024, or a free one if that is taken)
#   NGINX_PORT   nginx's port (default: 2026)
set -euo pipefail

: "${ANTLER_BIN:?must name the antler binary}"
nginx_port=${NGINX_PORT:-2026}
if [[ ! $nginx_port =~ ^[1-9][0-9]{0,4}$ ]] || ((nginx_port > 65535)); then
    echo "NGINX_PORT must be a number from 1 to 65535, not '$nginx_port'." >&2
    exit 2
fi

template=$(dirname "$0")/../nginx/nginx.conf.template
temp_dir=$(mktemp -d)
server_pid='' server_url='' nginx_pid=''

is_running() {
    kill -0 "$1" 2>/dev/null
}

# Stop the server first, so that the last events of its streams still pass through nginx.
stop_all() {
    trap '' INT TERM HUP
    for pid in $server_pid $nginx_pid; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" || true
    done
    rm -rf "$temp_dir"
}

start_server() {
    local announcement
    mkfifo "$temp_dir/stdout"
    "$ANTLER_BIN" serve ${PORT:+--port "$PORT"} >"$temp_dir/stdout" &
    server_pid=$!
    exec 3<"$temp_dir/stdout"
    if ! read -r announcement <&3; then
        echo "Antler did not start." >&2
        exit 1
    fi
    server_url=${announcement##* }
}

# Leaves nginx_pid empty if nginx cannot run, since the server works without it.
start_nginx() {
    local nginx
    if ! nginx=$(PATH=$PATH:/usr/sbin command -v nginx); then
        echo "nginx is not installed. Going on without it." >&2
        return
    fi
    sed -e "s/@NGINX_PORT@/$nginx_port/" -e "s/@SERVER_PORT@/${server_url##*:}/" "$template" >"$temp_dir/nginx.conf"
    chmod go+x "$temp_dir" # started by root, nginx's workers run as nobody
    "$nginx" -p "$temp_dir/" -c nginx.conf &
    nginx_pid=$!
    # nginx writes this file once it has bound its port.
    until [[ -s $temp_dir/nginx.pid ]]; do
        if ! is_running "$nginx_pid"; then
            nginx_pid=''
            echo "nginx did not start on port $nginx_port. Going on without it; if the port is taken, set NGINX_PORT to another." >&2
            return
        fi
        sleep 0.05
    done
}

print_welcome() {
    local base_url=$server_url
    [[ -z $nginx_pid ]] || base_url=http://127.0.0.1:$nginx_port
    local api=$base_url/api/langgraph
    printf '\nAntler is running. Ctrl-C stops it.\n\n'
    echo "  Console         $base_url"
    echo "  Server          $server_url"
    [[ -z $nginx_pid ]] || echo "  Through nginx   $api"
    cat <<TEXT

Open the console in a browser, or try the API:

  curl -N $api/runs/stream -H 'Content-Type: application/json' -d '{"assistant_id": "lead_agent", "input": {"messages": [{"role": "user", "content": "Hello!"}]}}'

TEXT
}

require_running() {
    is_running "$2" && return
    echo "$1 has stopped." >&2
    exit 1
}

trap stop_all EXIT
trap 'exit 0' INT TERM HUP

start_server
start_nginx
print_welcome
while true; do
    require_running Antler "$server_pid"
    [[ -z $nginx_pid ]] || require_running nginx "$nginx_pid"
    sleep 0.5
done
