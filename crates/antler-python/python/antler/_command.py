"""The command line that starts `antler` as a child process, which is how documents are converted."""

import os
import sys

# The child has no environment variables, so the native module's folder is passed as an argument. The child imports only
# that module.
_BOOTSTRAP = "import sys; sys.path.append(sys.argv[1]); import _native; sys.exit(_native.run(sys.argv[2:], None))"


def antler_command() -> tuple[str, list[str]] | None:
    """Returns the program and its arguments, or `None` in a frozen or embedded Python, which has no interpreter to
    start.
    """
    if not sys.executable or getattr(sys, "frozen", False):
        return None
    return sys.executable, ["-I", "-S", "-c", _BOOTSTRAP, os.path.dirname(os.path.abspath(__file__))]
