"""Turning SIGTERM and Ctrl-C into a request to stop at the end of a step."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from acan_data.errors import AcanError


class Stopped(AcanError):
    exit_code = 128 + signal.SIGTERM


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    requested = threading.Event()

    def request(number: int, frame: object) -> None:
        requested.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.

    handled = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, request) for number in handled}
    try:
        yield requested
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
