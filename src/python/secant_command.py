"""The `secant` script that pip installs. It stands outside the package, so that it need not import NumPy."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    """Becomes the command, which then runs Python targets in this interpreter."""
    os.environ.setdefault("SECANT_PYTHON", sys.executable)

    # Python ignores these, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)

    is_on_path = Path(sys.argv[0]).parent in map(Path, os.get_exec_path())
    name = "secant" if is_on_path else sys.argv[0]
    os.execv(Path(__file__).parent / "secant" / "_native" / "secant", [name, *sys.argv[1:]])
