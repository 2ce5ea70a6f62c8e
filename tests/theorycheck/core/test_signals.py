"""What a caller's own signal handlers see while workers start."""

import signal

import pytest

from theorycheck.core.signals import starting_workers


@pytest.fixture
def handled():
    received = []
    before = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    yield received
    signal.signal(signal.SIGTERM, before)


def test_a_stop_waits_for_the_workers(handled):
    with starting_workers():
        signal.raise_signal(signal.SIGTERM)
        assert not handled
    assert handled == [signal.SIGTERM]


def test_a_second_stop_does_not_wait(handled):
    with starting_workers():
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        assert handled


def test_handlers_and_the_mask_are_restored_even_after_an_error(handled):
    def signals():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return handlers, signal.pthread_sigmask(signal.SIG_BLOCK, [])

    before = signals()
    with pytest.raises(OSError, match="no more processes"), starting_workers():
        raise OSError("no more processes")
    assert signals() == before
    assert not handled
