"""Keeping Ctrl-C and `kill` away from steps that cannot be left half done."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from multiprocessing import resource_tracker


@contextmanager
def stops_deferred() -> Iterator[None]:
    """Handle Ctrl-C or `kill` only after the block."""
    with ExitStack() as guards:
        if _is_main_thread():
            guards.enter_context(_deferred(signal.SIGINT))
            guards.enter_context(_deferred(signal.SIGTERM))
        yield


@contextmanager
def starting_workers() -> Iterator[None]:
    """Handle a stop only after the block. Processes started in it leave Ctrl-C to this one."""
    # Another thread is never interrupted, so only its workers can tell it of Ctrl-C.
    with stops_deferred(), _ctrl_c_blocked() if _is_main_thread() else nullcontext():
        yield


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def _deferred(number: signal.Signals) -> Iterator[None]:
    """Put off a signal's Python handler until the block ends, or until the signal comes again."""
    handler, waiting = signal.getsignal(number), False
    if not callable(handler):
        yield
        return

    def wait(*_: object) -> None:
        nonlocal waiting
        waiting = True
        signal.signal(number, handler)

    signal.signal(number, wait)
    try:
        yield
    finally:
        signal.signal(number, handler)
        if waiting:
            signal.raise_signal(number)


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """A terminal signals every process of a command.

    A worker cannot ignore that by itself until it has imported its code, but it inherits a blocked
    signal from its first instruction.
    """
    with ExitStack() as restore:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # its start unblocks Ctrl-C, so it must come first
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
