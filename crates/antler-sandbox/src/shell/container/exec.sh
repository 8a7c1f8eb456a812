# Runs one command in a container. $1 is the command's tag, which run.sh explains. Standard input carries the variables,
# an empty field and the command, each of which ends with a NUL. The server closes standard input to have the command's
# processes killed. Standard error carries the `antler-exit` and `antler-killed` reports to the server.
#
# This script does not fork once the command has started, so that it still works when the container has reached its
# process limit.

# The server sets these variables to empty values only so that the engine does not pass in the host's values.
unset {http,https,ftp,all}_proxy {HTTP,HTTPS,FTP,ALL}_PROXY
while IFS= read -rd '' __variable && [[ $__variable ]]; do
    export "$__variable"
done
IFS= read -rd '' __command || exit
exec 4>&2 2>/dev/null

# Job control gives the command its own process group, and leaves SIGINT and SIGQUIT working in it.
set -m
{ __run "$1"; echo "antler-exit $?" >&4; } </dev/null &
__group=$!
read -r

# Lists the command's processes in $__found, except for zombies.
__find() {
    local process line hard_limit
    __found=()
    for process in /proc/[0-9]*; do
        while read -r line; do
            [[ $line =~ ^Max\ file\ locks\ +[0-9]+\ +([0-9]+) ]] && hard_limit=${BASH_REMATCH[1]} && break
        done <"$process/limits"
        if [[ $hard_limit == "$1" ]] && read -r line <"$process/stat" && [[ ${line##*) } != Z* ]]; then
            __found+=("${process#/proc/}")
        fi
        hard_limit=
    done
}

__find "$1"
__count=${#__found[@]}
kill -KILL -- "-$__group"
while ((${#__found[@]})); do
    kill -KILL "${__found[@]}"
    __find "$1"
done
echo "antler-killed $__count" >&4
