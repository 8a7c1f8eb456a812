# Runs the text in $__command in a new bash, and returns its exit code. $1 is the command's tag, a number.
#
# Every process of the command carries the tag as its limit on file locks. Linux does not enforce that limit, children
# inherit it, and no process can raise it. So the tag identifies even a daemon that has left its session and its parent.
#
# The text goes through standard input, because an argument can hold only 128 KiB. The inner script is a single line, so
# that the line numbers in bash's error messages are those of the command.
__run() {
    # Outlive a `kill 0` in the command, in order to report its exit code.
    trap : HUP INT TERM
    PATH=$__path_prefix:$PATH
    unset __path_prefix
    "$BASH" --norc -c \
        'ulimit -x "$1" 2>&-; shift; IFS= read -rd "" __command; exec </dev/null; cd workspace; eval "$__command"' \
        bash "$1" <<<"$__command" 2>&1 3>&- 4>&-
}
