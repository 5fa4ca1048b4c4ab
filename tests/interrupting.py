"""Pressing Ctrl-C during a call."""

import signal
import threading
import time

import pytest


def seconds_to_interrupt(function, delay=0.1):
    """How long `function` goes on after a Ctrl-C that comes `delay` seconds into it."""
    timer = threading.Timer(delay, signal.raise_signal, [signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            function()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    return time.monotonic() - start - delay
