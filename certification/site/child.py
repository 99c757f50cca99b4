"""Runs one of `serve`'s parts, and stops it if `serve` dies: `child.py MODULE ARGUMENTS...`."""

import os
import runpy
import signal
import sys
import threading

from certification.site.collector import collect_less


def _stop_when_orphaned(lifeline: int) -> None:
    os.read(lifeline, 1)  # `serve` holds the other end open, and never writes
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_when_orphaned, args=[os.dup(0)], daemon=True).start()
    collect_less()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
