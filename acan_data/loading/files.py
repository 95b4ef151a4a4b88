"""Video files as the clips that scoring would take from them, had they been built into a dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from acan_data.errors import VideoError
from acan_data.loading.views import ClipShape, at_short_side, scoring_views
from acan_data.spans import WHOLE, Pace, Span, Windows
from acan_data.video.footage import Footage, decoding_explained
from acan_data.video.pictures import as_arrays
from acan_data.video.pieces import Piece, pieces
from acan_data.video.scaling import Scaling
from acan_data.video.stills import NEEDS_A_RATE
from acan_data.video.survey import survey


class Excerpt(NamedTuple):
    views: Tensor
    """(count, 3, T, H, W) uint8"""
    window: tuple[float, float] | None
    """Its start and stop in seconds, unless it is the whole video."""
    is_last: bool = False
    lost: tuple[Span, ...] = ()
    remarks: tuple[str, ...] = ()
    """The last one has the stretches that could not be decoded, and says in words what of the file was not used."""


@dataclass(frozen=True)
class FileReader:
    shape: ClipShape
    count: int
    scaling: Scaling
    windows: Windows
    rate: float | None = None
    """The frames a second of folders of frames."""

    def excerpts(self, path: Path) -> Iterator[Excerpt | VideoError]:
        """From one pass over the file. They end with one that `is_last`, or with what went wrong."""
        try:
            with decoding_explained():
                footage = Footage(path, found := survey(path, self.rate))
                if not found.is_rate_known and self.windows.length_for(WHOLE, found.seconds, found.step):
                    raise VideoError(NEEDS_A_RATE)
                excerpts = map(self._excerpt, pieces(footage, [WHOLE], self.scaling, self.windows))
                held = next(excerpts)
                for following in excerpts:
                    yield held
                    held = following
            yield held._replace(is_last=True, lost=tuple(footage.lost), remarks=tuple(footage.remarks()))
        except VideoError as error:
            yield error

    def _excerpt(self, piece: Piece) -> Excerpt:
        pace = Pace(len(piece.pictures), round(piece.seconds, 3))
        views = scoring_views(partial(self._read, piece), pace, self.shape, self.count)
        return Excerpt(views, (piece.start, piece.stop) if piece.is_window else None)

    def _read(self, piece: Piece, positions: Sequence[int]) -> Tensor:
        frames = as_arrays(piece.pictures[position] for position in positions)
        return at_short_side(torch.from_numpy(frames), self.shape.short_side)
