# The long-lived shell of a local sandbox, which forks the sandbox's commands. Its standard input is a socket to the
# server, and $1 is the path prefix of the commands' named pipes. Every field of a request ends with a NUL.

# Job control gives each command its own process group, and leaves SIGINT and SIGQUIT working in it.
set -m
echo ready >&0
exec 2>/dev/null

while IFS=' ' read -rd '' __request __tag; do
    case $__request in
    run)
        IFS= read -rd '' __command || break
        { __run "$__tag"; echo $? >&3; } </dev/null 3>"$1$__tag.exit" >"$1$__tag.out" &
        __groups[__tag]=$!
        ;;
    kill)
        kill -KILL -- "-${__groups[__tag]}"
        unset '__groups[__tag]'
        ;;
    esac
done

# The socket has closed, so the server has ended the sandbox or has been killed.
for __group in "${__groups[@]}"; do
    kill -KILL -- "-$__group"
done
