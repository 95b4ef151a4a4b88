"""Reading a pipe as fast as it is written, so that its sender never has to wait."""

import os
import time
from collections import deque
from threading import Condition, Thread

_MOST_BYTES, _CHUNK = 256 * 2**20, 2**16


class DrainedPipe:
    """A thread keeps what arrives until it is read. Only a file that is piped in fills all the room that it has."""

    def __init__(self, descriptor: int) -> None:
        self.chunks, self.changed = deque[tuple[float, bytes]](), Condition()
        self.held, self.was_full, self.has_ended, self.is_stopped = 0, False, False, False
        self.first_arrival = self.arrival = 0.0
        """When the first bytes arrived, and those that were last read, by `time.monotonic`."""
        Thread(target=self._drain, args=[descriptor], daemon=True).start()

    def read1(self, size: int) -> bytes:
        with self.changed:
            while not (self.chunks or self.has_ended or self.is_stopped):
                self.changed.wait(0.1)  # With a limit, because `stop` cannot take the lock.
            if self.is_stopped or not self.chunks:
                return b""
            self.arrival, chunk = self.chunks.popleft()
            self.chunks.extendleft([(self.arrival, chunk[size:])] * (len(chunk) > size))
            self.first_arrival, self.held = self.first_arrival or self.arrival, self.held - len(chunk[:size])
            self.changed.notify_all()
            return chunk[:size]

    def stop(self) -> None:
        """From now on it reads as if it had ended. A signal handler may call it."""
        self.is_stopped = True

    def _drain(self, descriptor: int) -> None:
        try:
            while chunk := os.read(descriptor, _CHUNK):
                with self.changed:
                    self.chunks.append((time.monotonic(), chunk))
                    self.held += len(chunk)
                    self.was_full |= self.held > _MOST_BYTES
                    self.changed.notify_all()
                    self.changed.wait_for(lambda: self.held <= _MOST_BYTES)
        finally:
            self.has_ended = True
