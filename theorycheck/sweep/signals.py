"""Starting worker processes so that Ctrl-C or `kill` stops a run cleanly, whenever it comes."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker


@contextmanager
def stops_deferred() -> Iterator[None]:
    """Handle Ctrl-C and `kill` only after the block, for work that cannot be left half done."""
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda received, _: arrived.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
        # Only a Python handler raises an exception, and only in the main thread.
        if callable(signal.getsignal(number))
        and threading.current_thread() is threading.main_thread()
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


@contextmanager
def children_deaf_to_ctrl_c() -> Iterator[None]:
    """Processes started in the block never receive Ctrl-C, so their parent has to stop them.

    A terminal signals every process of a command. A worker cannot ignore that by itself until it
    has imported its code, but it inherits a blocked signal from its first instruction.
    """
    with ExitStack() as restore:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # its start unblocks Ctrl-C, so it must come first
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
