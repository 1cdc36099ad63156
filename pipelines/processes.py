"""Start child processes, and end any process with a message instead of a traceback."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from datamodules.console import console
from datamodules.errors import VisqError

REPORTED_ERROR = 2
INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM
_SECONDS_TO_STOP = 20
# By default glibc hands large freed blocks back to the system, and every training step pays to fault them in again.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


def run_reporting_errors(action: Callable[[], None]) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        action()
    except (VisqError, OSError) as error:
        console.print(f"Error: {error}", style="red")
        sys.exit(REPORTED_ERROR)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    sys.exit(0)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_modules(commands: Sequence[Sequence[str]], at_once: int = 1) -> None:
    """Run each as `python -m ...`. The first failure stops the others."""
    waiting, running = list(commands), list[subprocess.Popen[bytes]]()
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                sharing = min(at_once, len(running) + len(waiting))
                threads = {"OMP_NUM_THREADS": str(max(1, usable_cores() // sharing))} if sharing > 1 else {}
                # A safe path keeps the working folder, which may have its own `callbacks.py`, out of imports.
                environment = _KEEP_FREED_MEMORY | threads | dict(os.environ) | {"PYTHONSAFEPATH": "1"}
                running.append(subprocess.Popen([sys.executable, "-m", *waiting.pop(0)], env=environment))
            time.sleep(0.05)
            for process in [process for process in running if process.poll() is not None]:
                running.remove(process)
                if process.returncode == REPORTED_ERROR:
                    sys.exit(REPORTED_ERROR)
                if process.returncode:
                    raise VisqError(f"A stage stopped with status {process.returncode}. The same command resumes it.")
    finally:
        for process in running:
            process.terminate()
        for process in running:
            try:
                process.wait(_SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                process.kill()
