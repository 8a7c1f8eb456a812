# Relays standard input and output to port $1 of the container's loopback. It prints one byte first, to signal that the
# connection succeeded.

exec 2>/dev/null
exec 3<>"/dev/tcp/127.0.0.1/$1" || exec 3<>"/dev/tcp/::1/$1" || exit
printf +
# When either direction ends, so does the other. Without `<&0`, a background job would read from /dev/null.
cat <&0 >&3 &
cat <&3 &
wait -n
kill $(jobs -p)
