"""Errors that users can act on. The command line prints them without a traceback."""

from collections.abc import Iterable


class AcanError(Exception):
    """Bad input, with a message that names the cause."""

    exit_code = 1


class VideoError(AcanError):
    """A video that cannot be used. The caller adds which one."""


def listing(heading: str, items: Iterable[object]) -> str:
    return "\n  ".join([heading, *map(str, items)])


def unknown(kind: str, name: str, choices: Iterable[str]) -> AcanError:
    return AcanError(f"Unknown {kind} {name!r}. Choose from: {', '.join(sorted(choices))}.")
