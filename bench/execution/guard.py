"""A script that kills a child's whole family once the harness closes its input, or dies.

    python guard.py MARK, then the child's process group on standard input

It is a process of its own because a killed harness can do nothing, and a child stuck in native
code will not notice.
"""

import os
import signal
import sys
from contextlib import suppress

# In the environment of every descendant, so that those who leave the group are found too.
MARK_VARIABLE = "TISSUEBENCH_CHILD"


def main() -> None:
    for group in sys.stdin.read().split():
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(int(group), signal.SIGKILL)

    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            ours = process.uids().real == os.getuid()
            if ours and process.environ().get(MARK_VARIABLE) == sys.argv[1]:
                process.kill()


if __name__ == "__main__":
    main()
