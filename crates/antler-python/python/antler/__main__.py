"""The `antler` command."""

import signal
import sys

from . import _native
from ._command import antler_command


def main() -> int:
    # Python's SIGINT handler only sets a flag, which is not checked until the native command returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run(sys.argv[1:], antler_command())


if __name__ == "__main__":
    sys.exit(main())
