"""Errors that users can act on. The command line prints them without a traceback."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class AcanError(Exception):
    """Bad input, with a message that names the cause."""

    exit_code = 1


class VideoError(AcanError):
    """A video that cannot be used. The caller adds which one."""


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def explained(error: Exception) -> str:
    return f"The disk is full. Make room, and run again. ({error})" if is_full_disk(error) else str(error)


@contextmanager
def as_acan_errors() -> Iterator[None]:
    """Turns the system's refusals, such as a full disk, into errors that users can act on. Also a decorator."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        # torch reports a dead worker from a signal handler, so at any line, and as a plain RuntimeError.
        if isinstance(error, RuntimeError) and not str(error).startswith("DataLoader worker"):
            raise
        raise AcanError(explained(error)) from error


def listing(heading: str, items: Iterable[object]) -> str:
    return "\n  ".join([heading, *map(str, items)])


def unknown(kind: str, name: str, choices: Iterable[str]) -> AcanError:
    return AcanError(f"Unknown {kind} {name!r}. Choose from: {', '.join(sorted(choices))}.")
