import io
import sys
import threading

import pytest

from theorycheck.core import progress


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal, self.drawn = is_terminal, threading.Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        if "0:00" in text:
            self.drawn.set()
        return super().write(text)


@pytest.fixture
def screen(monkeypatch):
    def attach(is_terminal=True, patience=0):
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(progress, "PATIENCE", patience)
        monkeypatch.setattr(sys, "stderr", Screen(is_terminal))
        return sys.stderr

    return attach


def test_only_the_outermost_work_shows_a_clock_and_an_error_stops_it(screen):
    shown, threads = screen(), threading.active_count()
    with pytest.raises(KeyError), progress.waiting("Outer"), progress.waiting("Inner"):
        assert shown.drawn.wait(30)
        raise KeyError
    assert "Outer" in shown.getvalue()
    assert "Inner" not in shown.getvalue()
    assert not any(each.name.endswith("(_tick)") for each in threading.enumerate()[threads:])


@pytest.mark.parametrize(
    ("is_terminal", "patience", "show"), [(False, 0, True), (True, 600, True), (True, 0, False)]
)
def test_a_pipe_quick_work_and_quiet_work_show_nothing(screen, is_terminal, patience, show):
    shown = screen(is_terminal, patience)
    with progress.waiting("Work", show=show):
        shown.drawn.wait(0.5)
    assert not shown.getvalue()
