"""Pressing Ctrl-C during a call."""

import signal
import threading
import time

import pytest


def _seconds_to_interrupt(function, delay):
    """How long `function` goes on after a Ctrl-C that comes `delay` seconds into it."""
    # The second press makes a lost first one a failure instead of a hang.
    timers = [threading.Timer(at, signal.raise_signal, [signal.SIGINT]) for at in (delay, 20)]
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.monotonic()
    for timer in timers:
        timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            function()
    finally:
        for timer in timers:
            timer.cancel()
        signal.signal(signal.SIGINT, handler)
    return time.monotonic() - start - delay


def stops_within_a_second(function, delay=0.1):
    """A crowded machine may hold up one attempt, but a missing check holds up all three."""
    return any(_seconds_to_interrupt(function, delay) < 1 for _ in range(3))
