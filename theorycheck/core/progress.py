"""Signs of life on standard error: a bar for work that can be counted, and else a clock."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

PATIENCE = 2.0  # seconds
_LINE = threading.Lock()  # held by whichever display is on the terminal


@contextmanager
def progress(
    description: str, total: int, *, done: int = 0, show: bool = True
) -> Iterator[Callable[[], None]]:
    """Show a progress bar, and yield the function that advances it."""
    from rich import progress as bars
    from rich.console import Console

    with (
        _claimed(),
        bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TimeRemainingColumn(),
            console=Console(stderr=True, quiet=not show),
            disable=not show,
            redirect_stdout=False,
        ) as bar,
    ):
        task = bar.add_task(description, total=total, completed=done)
        yield lambda: bar.advance(task)


@contextmanager
def waiting(description: str, *, show: bool = True) -> Iterator[None]:
    """In a terminal, show a clock once this block or function has outlasted `PATIENCE`.

    Work that is part of other work, or that runs in a worker process, shows nothing.
    """
    is_watched = show and sys.stderr is not None and sys.stderr.isatty()
    with _claimed() as is_outermost, ExitStack() as stack:
        if is_outermost and is_watched and multiprocessing.parent_process() is None:
            finished = threading.Event()
            clock = threading.Thread(target=_tick, args=(description, finished), daemon=True)
            clock.start()
            stack.callback(clock.join)
            stack.callback(finished.set)
        yield


@contextmanager
def _claimed() -> Iterator[bool]:
    with ExitStack() as stack:
        if is_free := _LINE.acquire(blocking=False):
            stack.callback(_LINE.release)
        yield is_free


def _tick(description: str, finished: threading.Event) -> None:
    started = time.monotonic()
    if finished.wait(PATIENCE):
        return
    from rich.console import Console
    from rich.live import Live

    with Live(
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        get_renderable=lambda: f"{description} {timedelta(0, int(time.monotonic() - started))}",
    ):
        finished.wait()
