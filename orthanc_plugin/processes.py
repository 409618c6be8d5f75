"""Child processes that never outlive us."""

import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# The kernel signals a child when the thread that started it ends, so one lasting thread starts them all.
PARENT = ThreadPoolExecutor(1, "parent")


def child(command: list[str], parting_signal: str, **options: Any) -> subprocess.Popen[str]:
    """Starts a process that gets the signal when we die, even by SIGKILL, and what it writes is private."""
    bound = ["/usr/bin/setpriv", "--pdeathsig", parting_signal, *command]
    return PARENT.submit(lambda: subprocess.Popen(bound, text=True, umask=0o077, **options)).result()


def stop(process: subprocess.Popen[str], patience_s: float) -> None:
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(patience_s)
    process.kill()
    process.wait()
