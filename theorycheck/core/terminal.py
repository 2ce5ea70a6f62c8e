"""How every command behaves: one message and status 2 for bad input."""

import contextvars
import io
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclopts import App


def run_command(app: "App", arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status. Bad input gets one message and status 2."""
    from cyclopts import CycloptsError

    # Results hold signs such as ≥, which the encoding of a Windows pipe lacks.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Stop as after Ctrl-C: killed outright, a command would leave its workers computing.
    on_kill = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        # What a command declares about its table ends with it.
        return contextvars.copy_context().run(command, *bound.args, **bound.kwargs) or 0
    except (CycloptsError, ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print(f"Interrupted. {stop}".strip(), file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, on_kill)
