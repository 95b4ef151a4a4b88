"""Telling apart the three things that make a file's clock jump forwards: a loss of data, a join and a pause.

A loss and a join leave marks in the file's bytes. A jump without either is a pause.
"""

from typing import BinaryIO

import numpy as np

from acan_data.video.tracks import Track

_PACKETS_TO_A_KEYFRAME = 2
_FRAMES_REORDERED = 16
_TRANSPORT_PACKETS, _SYNC_BYTE = (188, 192, 204), 0x47
_HEADER_BYTES = {"matroska": 128, "flv": 128, "mpegts": 128}
_PADDED_HEADER_BYTES = 4096


def joins_in(track: Track, file: BinaryIO, container: str) -> frozenset[float]:
    """The timestamps at which a transport stream goes on with another one that was appended to it."""
    keyframes = np.flatnonzero(track.keyframes)[1:].tolist() if container == "mpegts" else []
    seams = set(map(_seam_ends(track).get, track.corrupt))
    return frozenset(
        track.stamps[number]
        for number in keyframes
        if _follows_a_gap(track, number) and _starts_a_stream(track, number, number in seams, file)
    )


def holes_in(track: Track, file: BinaryIO, container: str, joins: frozenset[float], index: list[int]) -> frozenset[int]:
    """The numbers of the packets that are damaged, or that follow missing data. `index` has an AVI's positions."""
    if container == "avi":
        is_next = np.diff(np.searchsorted(index, track.positions), prepend=0) <= 1
        return frozenset([*track.corrupt, *np.flatnonzero(~is_next).tolist()])
    seams = _seam_ends(track) if container == "mpegts" else {}
    suspects = [*seams.values(), *([] if container == "mov" else _after_stray_bytes(track, file, container))]
    return frozenset(
        [number for number in track.corrupt if number not in seams]
        + [number for number in suspects if _follows_a_gap(track, number) and track.stamps[number] not in joins]
    )


def _seam_ends(track: Track) -> dict[int, int]:
    """A transport stream's packet is also flagged at a harmless seam, and then a keyframe comes right after it."""
    return {
        number: later
        for number in track.corrupt
        for later in reversed(range(len(track))[number + 1 : number + 1 + _PACKETS_TO_A_KEYFRAME])
        if track.keyframes[later]
    }


def _follows_a_gap(track: Track, number: int) -> bool:
    before, after = (
        [stamp for stamp in track.stamps[max(start, 0) : start + _FRAMES_REORDERED] if not np.isnan(stamp)]
        for start in (number - _FRAMES_REORDERED, number)
    )
    return bool(before and after) and min(after) - max(before) > 1.5 * track.step


def _after_stray_bytes(track: Track, file: BinaryIO, container: str) -> list[int]:
    """The packets that follow far more bytes than this file's headers take."""
    skipped = np.array([0, *track.skipped[1:]])
    usual = _HEADER_BYTES.get(container, _PADDED_HEADER_BYTES) + 2 * np.quantile(skipped, 0.9, method="lower")
    numbers = np.flatnonzero(skipped > usual).tolist()
    return [number for number in numbers if container != "mpegts" or not _is_stuffing(track, number, file)]


def _is_stuffing(track: Track, number: int, file: BinaryIO) -> bool:
    """Whether whole transport packets fill the space since the frame before."""
    start, stop = track.positions[number - 1], track.positions[number]
    file.seek(start)
    between = file.read(min(stop - start, 2**24))
    first = between.find(_SYNC_BYTE)
    return any(set(between[first::size]) == {_SYNC_BYTE} for size in _TRANSPORT_PACKETS)


def _starts_a_stream(track: Track, number: int, is_at_a_seam: bool, file: BinaryIO) -> bool:
    """It says so, or it has another track number, or its packet counter jumps back to zero."""
    before, header = (_transport_header(file, track.positions[at]) for at in (number - 1, number))
    is_renumbered = (before[1] ^ header[1]) & 0x1F or before[2] != header[2]
    says_so = header[3] & 0x20 and header[4] and header[5] & 0x80
    return bool(says_so or is_renumbered or (is_at_a_seam and header[3] & 0x0F == 0))


def _transport_header(file: BinaryIO, position: int) -> bytes:
    """A camcorder puts four bytes before each."""
    file.seek(position)
    two = file.read(400).ljust(400, b"\0")
    return two[4:] if two[4] == two[196] == _SYNC_BYTE != two[188] else two
