"""Finding out whether stored clips were cut from a given file. Cameras reuse names, so only the pictures can tell."""

from collections.abc import Collection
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

    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls(entry.start, entry.stop or entry.seconds, min(entry.height, entry.width), entry.content)


def cuts_found_in(path: Path, cuts: Collection[Cut], rate: float | None = None) -> set[Cut]:
    """Those that the video at `path` gives too. It is decoded up to the last of them."""
    contents = set()
    for side in {cut.short_side for cut in cuts}:
        spans = [Span(cut.start, cut.stop) for cut in cuts if cut.short_side == side]
        contents |= {cut.content for cut in cuts_of(path, spans, Scaling.to(side), None, rate)}
    return {cut for cut in cuts if cut.content in contents}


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
