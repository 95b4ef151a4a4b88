"""Unpacking chosen members of zip and rar archives."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath, PurePosixPath

import rars

from acan_data.errors import AcanError
from acan_data.sources.discovery import is_clutter
from acan_data.system.files import atomic_writer, write_atomically

_MAX_MEMBER_BYTES = 16 * 2**30

Choose = Callable[[list[PurePosixPath]], list[PurePosixPath]]

_RAR_MEMBERS_A_READ = 64  # Each read of a solid archive starts from its beginning.


def is_archive(path: PurePath) -> bool:
    return path.suffix.lower() in (".zip", ".rar")


def unpack(archive: Path, choose: Choose, scratch: Path) -> list[Path]:
    """Unpack the members that `choose` picks, unless an earlier call did."""
    status = archive.stat()
    folder = scratch / _token(archive.resolve(), status.st_size, status.st_mtime_ns)
    try:
        with _open(archive) as opened:
            members = {
                PurePosixPath(info.filename.replace("\\", "/")): info for info in opened.infolist() if not info.is_dir()
            }
            chosen = choose([path for path in members if not any(map(is_clutter, path.parts[-2:]))])
            if oversized := [path for path in chosen if members[path].file_size > _MAX_MEMBER_BYTES]:
                raise AcanError(f"{oversized[0]} in {archive} is past the limit of {_MAX_MEMBER_BYTES // 2**30} GiB.")
            places = {members[path].filename: folder / _token(path) / _safe_tail(path) for path in chosen}
            _extract(opened, {name: place for name, place in places.items() if not place.exists()})
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, rars.Error) as error:
        raise AcanError(f"Cannot unpack {archive}; is it a whole download? ({error})") from None
    return list(places.values())


@contextmanager
def _open(archive: Path) -> Iterator[zipfile.ZipFile | rars.RarFile]:
    if archive.suffix.lower() == ".rar":
        yield rars.RarFile(str(archive))
    else:
        with zipfile.ZipFile(archive) as opened:
            yield opened


def _extract(opened: zipfile.ZipFile | rars.RarFile, places: dict[str, Path]) -> None:
    """Members are written as plain files, so a link in an archive is never followed."""
    if isinstance(opened, zipfile.ZipFile):
        for name, place in places.items():
            with opened.open(name) as member, atomic_writer(place) as file:
                shutil.copyfileobj(member, file)
        return
    names = list(places)
    for start in range(0, len(names), _RAR_MEMBERS_A_READ):
        some = names[start : start + _RAR_MEMBERS_A_READ]
        for name, content in zip(some, opened.read_many(some), strict=True):
            # The reader is young, so its output is checked here. RAR 5 may state a BLAKE2 hash instead.
            member = opened.getinfo(name)
            if len(content) != member.file_size or member.CRC not in (None, zlib.crc32(content)):
                raise RuntimeError(f"{name} does not match its checksum")
            write_atomically(places[name], content)


def _safe_tail(member: PurePosixPath) -> Path:
    """The class folder and the name, without any root, drive or "..", so that nothing lands outside."""
    return Path(*(part.replace(":", "_") for part in member.parts[-2:] if part.strip("./")))


def _token(*identity: object) -> str:
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
