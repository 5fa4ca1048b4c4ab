"""Pressing Ctrl-C during a call."""

import signal
import threading
import time

import pytest


def seconds_to_interrupt(function, delay=0.1):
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
