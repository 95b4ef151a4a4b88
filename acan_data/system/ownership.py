"""The rule for every command that writes: replace or delete only what acan can prove that it wrote."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from acan_data.errors import AcanError, listing
from acan_data.system.files import atomic_path, checksum, write_atomically

RECEIPTS = ".acan-written"


def refuse_to_replace(theirs: Iterable[Path], advice: str = "Move them, or choose another place.") -> None:
    if paths := sorted(theirs):
        heading = f"These files are in the way, and acan did not write them or they were edited since. {advice}"
        raise AcanError(listing(heading, [*paths[:10], *[f"and {len(paths) - 10} more"] * (len(paths) > 10)]))


def require_writable(folder: Path, advice: str = "Choose another place.") -> None:
    """Refuses now a folder that could not be made or written to once the work is done."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise AcanError(f"{existing} is not a folder. {advice}")
    if not os.access(existing, os.W_OK):
        raise AcanError(f"{existing} is read-only. {advice}")


def entries_under(path: Path) -> Iterator[Path]:
    """Every file and link at or below `path`. No link is followed."""
    if path.is_dir() and not path.is_symlink():
        children = path.iterdir() if os.access(path, os.R_OK) else ()  # As a disk's lost+found is not.
        yield from (entry for child in children for entry in entries_under(child))
    elif os.path.lexists(path):
        yield path


@dataclass(frozen=True)
class Outputs:
    """Files in a folder that may hold the user's too. A hidden list there has the digest of each that acan wrote."""

    folder: Path

    def claim(self, paths: Iterable[Path]) -> None:
        """Call it before the work starts, with all that will be written."""
        paths, receipts = list(paths), self._receipts()
        for folder in {self.folder, *(path.parent for path in paths)}:
            require_writable(folder)
        refuse_to_replace(path for path in paths if os.path.lexists(path) and not self._is_ours(path, receipts))

    def write(self, path: Path, content: bytes | str) -> None:
        content = content.encode() if isinstance(content, str) else content
        self._announce(path, hashlib.sha256(content).hexdigest())
        write_atomically(path, content)

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """A place to write what is too large to hold in memory first."""
        self.claim([path])
        with atomic_path(path) as partial:
            yield partial
            self._announce(path, checksum(partial))

    def link(self, path: Path, original: Path) -> None:
        """A hard link, which takes no room and outlives its original, or a copy on a disk that has none."""
        self._announce(path, checksum(original))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        try:
            path.hardlink_to(original)
        except OSError:
            write_atomically(path, original.read_bytes())

    def _announce(self, path: Path, digest: str) -> None:
        """The receipt goes first, and earlier ones stay, so that a crash at any point leaves a file that has one."""
        self.claim([path])
        if (receipt := self._receipt(path, digest)) not in self._receipts():
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / RECEIPTS).open("ab") as receipts:
                receipts.write(receipt + b"\n")

    def _is_ours(self, path: Path, receipts: set[bytes]) -> bool:
        return path.is_file() and not path.is_symlink() and self._receipt(path, checksum(path)) in receipts

    def _receipt(self, path: Path, digest: str) -> bytes:
        return os.fsencode(f"{digest}  {path.relative_to(self.folder).as_posix()}")

    def _receipts(self) -> set[bytes]:
        path = self.folder / RECEIPTS
        return set(path.read_bytes().splitlines()) if path.is_file() else set()
