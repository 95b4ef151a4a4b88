"""Writing files so that a crash, or a second process, cannot leave half of one."""

import hashlib
import json
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from acan_data.errors import AcanError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """What is written there appears under its name whole and on disk, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        yield partial
        with partial.open("ab") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # A failed write does not say where.
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    with atomic_path(path) as partial, partial.open("wb") as file:
        yield file


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_writer(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def exclusive(lock_file: Path, busy_message: str, patience: float = 1) -> Iterator[None]:
    """Hold a lock that the system releases when the process dies."""
    lock = FileLock(lock_file)
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise AcanError(busy_message) from None
    try:
        yield
    finally:
        lock.release()


def require_space(folder: Path, size: int, purpose: str) -> None:
    needed, free = size + 2**30, shutil.disk_usage(folder).free  # The rest of the run needs room too.
    if needed > free:
        raise AcanError(
            f"The disk is too full. {purpose} needs {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f}."
        )


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


@contextmanager
def stored_json(path: Path, newest_format: int, what: str) -> Iterator[Any]:
    """A file's content, if this release knows its format. Whatever the block then finds amiss counts as damage."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > newest_format:
            raise AcanError(f"{path} has format version {stored['format_version']}. Upgrade acan to read it.")
        yield stored
    except (ValueError, KeyError, TypeError) as error:
        raise AcanError(f"{path} is damaged, or is not {what}: {error}") from None
