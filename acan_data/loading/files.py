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
from acan_data.spans import WHOLE, Windows
from acan_data.video.footage import decoding_explained
from acan_data.video.pictures import as_arrays
from acan_data.video.pieces import Piece, pieces
from acan_data.video.scaling import Scaling
from acan_data.video.survey import survey


class Excerpt(NamedTuple):
    views: Tensor
    """(count, 3, T, H, W) uint8"""
    window: tuple[float, float] | None
    """Its start and stop in seconds, unless it is the whole video."""
    is_last: bool = False


@dataclass(frozen=True)
class FileReader:
    shape: ClipShape
    count: int
    scaling: Scaling
    windows: Windows

    def excerpts(self, path: Path) -> Iterator[Excerpt | VideoError]:
        """From one pass over the file. They end with one that `is_last`, or with what went wrong."""
        try:
            with decoding_explained():
                found = survey(path)
                spans = self.windows.cut(WHOLE, found.seconds, found.step)
                excerpts = map(self._excerpt, pieces(path, found, spans, self.scaling))
                held = next(excerpts)
                for following in excerpts:
                    yield held
                    held = following
            yield held._replace(is_last=True)
        except VideoError as error:
            yield error

    def _excerpt(self, piece: Piece) -> Excerpt:
        views = scoring_views(partial(self._read, piece), len(piece.pictures), self.shape, self.count)
        return Excerpt(views, None if piece.span == WHOLE else (piece.start, piece.stop))

    def _read(self, piece: Piece, positions: Sequence[int]) -> Tensor:
        frames = as_arrays(piece.pictures[position] for position in positions)
        return at_short_side(torch.from_numpy(frames), self.shape.short_side)
