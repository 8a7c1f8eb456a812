#!/usr/bin/env sh
# Runs the system's Python in the thread's own virtual environment, which is created on first use. `pip install` writes
# there, and the toolbox's packages come after the thread's.

launchers=${0%/*}
environment=$HOME/.local

find_system_python() (
    set -f
    IFS=:
    for folder in ${PATH#*"$launchers":}; do
        if [ -x "$folder/python3" ] && [ ! "$folder" -ef "$launchers" ] && [ ! "$folder" -ef "$environment/bin" ]; then
            echo "$folder/python3"
            return
        fi
    done
    echo "python3 is not installed" >&2
    return 127
)

python=$(find_system_python) || exit
# The `system-python` link is created last, so it marks a complete environment. It stops matching when the system moves
# to another version of Python.
if [ ! "$environment/system-python" -ef "$python" ]; then
    "$python" -I "$launchers/../create_environment.py" "$environment" "$python" || exit
fi
exec "$environment/bin/python" "$@"
