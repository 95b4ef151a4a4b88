"""Whether a file's own bytes show that its end is missing. Unlike its clock, they do not start late or jump."""

import os
import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_HEAD, _TAIL = 2**16, 512


def looks_cut(file: BinaryIO, container: str) -> bool:
    """It is shorter than it says, or it ends in the zeros that an unfinished download reserved."""
    if container not in _STATED_SIZES:
        return container == "mxf"  # Its clock counts frames, and can be trusted.
    size = file.seek(0, os.SEEK_END)
    return _STATED_SIZES[container](file) > size or not any(_read(file, max(size - _TAIL, 0), _TAIL))


def lacks_its_index(file: BinaryIO) -> bool:
    """A recorder writes an ordinary MP4's index last, so a power failure leaves none."""
    kinds = [kind for kind, _ in _top_boxes(file)]
    return kinds[:1] == [b"ftyp"] and b"mdat" in kinds and not {b"moov", b"meta"} & {*kinds}


def has_unread_fragments(file: BinaryIO) -> bool:
    """The reader of a fragmented MP4 stops at damage, and takes it for the end."""
    boxes = list(_top_boxes(file))
    return any(kind == b"moof" for kind, _ in boxes) and boxes[-1][1] < file.seek(0, os.SEEK_END) - _TAIL


def _riff(file: BinaryIO) -> int:
    end = 0
    while (head := _read(file, end, 8))[:4] == b"RIFF" and len(head) == 8:
        end += 8 + int.from_bytes(head[4:], "little")
    # A file of over a gigabyte has several parts, and may be cut between two.
    return end + (end > 2**30)


def _boxes(file: BinaryIO) -> int:
    return max((end for _, end in _top_boxes(file)), default=0)


def _top_boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each one's kind, and where it says that it ends."""
    end = 0
    while len(head := _read(file, end, 16)) >= 8 and head[4:8].isalnum():
        size = int.from_bytes(head[:4])
        size = int.from_bytes(head[8:]) if size == 1 else size
        end += size if size >= 8 else 2**62  # A box without a size runs to the end of the file, wherever that is.
        yield head[4:8], end


def _matroska(file: BinaryIO) -> int:
    end = 0
    for _ in ("header", "segment"):
        number = _read(file, end + 4, 8).ljust(8)
        width = min(9 - number[0].bit_length(), 8)
        unknown = 2 ** (7 * width) - 1
        size = int.from_bytes(number[:width]) & unknown
        end += 4 + width + (0 if size == unknown else size)
    return end


def _asf(file: BinaryIO) -> int:
    return int.from_bytes(_read(file, 0, _HEAD).partition(_ASF_FILE_PROPERTIES)[2][24:32], "little")


def _flv(file: BinaryIO) -> float:
    return struct.unpack(">d", _read(file, 0, _HEAD).partition(b"\x08filesize\0")[2][:8].ljust(8, b"\0"))[0]


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(min(start, 2**40))
    return file.read(count)


_STATED_SIZES: dict[str, Callable[[BinaryIO], float]] = {
    "asf": _asf,
    "avi": _riff,
    "flv": _flv,
    "matroska": _matroska,
    "mov": _boxes,
}
