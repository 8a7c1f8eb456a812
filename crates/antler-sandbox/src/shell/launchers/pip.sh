#!/usr/bin/env sh
exec "${0%/*}/python" -m pip "$@"
