"""Finding out whether stored clips were cut from a given file. Cameras reuse names, so only the pictures can tell."""

from collections.abc import Collection
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

from acan_data.spans import Span, Windows
from acan_data.store.manifest import Entry
from acan_data.video.scaling import Scaling


class Cut(NamedTuple):
    """All that it takes to cut a stored clip from its recording again, and to recognise it."""

    start: float
    stop: float
    short_side: int
    content: str
    first_frame: str = ""
    """An event is recognised by this digest instead, since it may be a crop."""

    @classmethod
    def of(cls, entry: Entry) -> Self:
        side, first_frame = min(entry.height, entry.width), entry.spot.first_frame if entry.spot else ""
        return cls(entry.start, entry.stop or entry.seconds, side, entry.content, first_frame)


def cuts_found_in(path: Path, cuts: Collection[Cut], rate: float | None = None) -> set[Cut]:
    """Those that the video at `path` gives too. It is decoded up to the last of them."""
    events, others = {cut for cut in cuts if cut.first_frame}, [cut for cut in cuts if not cut.first_frame]
    contents = _digests_of_frames(path, [cut.start for cut in events], rate) if events else set()
    for side in {cut.short_side for cut in others}:
        spans = [Span(cut.start, cut.stop) for cut in others if cut.short_side == side]
        contents |= {cut.content for cut in cuts_of(path, spans, Scaling.to(side), None, rate)}
    return {cut for cut in cuts if (cut.first_frame or cut.content) in contents}


def _digests_of_frames(path: Path, starts: list[float], rate: float | None) -> set[str]:
    from acan_data.video.consecutive import footage_of  # Late: a training step needs no video library.
    from acan_data.video.footage import decoding_explained
    from acan_data.video.pictures import content_of

    wanted, last = {round(1000 * start) + slip for start in starts for slip in range(-2, 3)}, max(starts) + 1
    with decoding_explained(path):
        frames = takewhile(lambda shown: shown.start < last, footage_of([path], rate))
        return {content_of([shown.frame]) for shown in frames if round(1000 * shown.start) in wanted}


def cuts_of(path: Path, spans: list[Span], scaling: Scaling, windows: Windows | None, rate: float | None) -> list[Cut]:
    """What a build would store of these spans of a video."""
    from acan_data.video.footage import Footage, decoding_explained  # Late: a training step needs no video library.
    from acan_data.video.pictures import content_of
    from acan_data.video.pieces import pieces
    from acan_data.video.survey import survey

    with decoding_explained(path):
        return [
            Cut(piece.start, piece.stop, min(first.height, first.width), content_of(piece.pictures))
            for piece in pieces(Footage(path, survey(path, rate)), spans, scaling, windows)
            for first in piece.pictures[:1]
        ]
