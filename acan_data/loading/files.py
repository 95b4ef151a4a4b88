"""Videos as the clips that scoring would take from them, had they been built into a dataset."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from acan_data.errors import VideoError
from acan_data.loading.views import ClipShape, at_short_side, scoring_views
from acan_data.spans import WHOLE, Pace, Span, Windows
from acan_data.video.footage import Footage, decoding_explained
from acan_data.video.live import PipedFootage
from acan_data.video.pictures import as_arrays
from acan_data.video.pieces import Piece, pieces, with_short_stretches_whole
from acan_data.video.scaling import Scaling
from acan_data.video.stills import NEEDS_A_RATE
from acan_data.video.survey import survey

Source = Path | Footage | BufferedIOBase


class Excerpt(NamedTuple):
    views: Tensor
    """(count, 3, T, H, W) uint8"""
    window: tuple[float, float] | None
    """Its start and stop in seconds, unless it is the whole video."""
    ends_a_stretch: bool
    began: datetime | None
    """When the recording started, if it says so."""


class Ending(NamedTuple):
    seconds: float
    is_recording: bool
    """It was long enough to be cut into windows."""
    began: datetime | None
    lost: tuple[Span, ...]
    remarks: tuple[str, ...]
    """In words, what of the file was not used."""


Item = Excerpt | Ending | VideoError


@dataclass(frozen=True)
class FileReader:
    shape: ClipShape
    count: int
    scaling: Scaling
    windows: Windows
    rate: float | None = None
    """The frames a second of folders of frames."""
    skips_stillness: bool = False
    longest_action: float = 0
    """A stretch of motion of up to these seconds is not cut into windows."""

    def excerpts(self, source: Source) -> Iterator[Item]:
        """From one pass over the video. They are followed by an `Ending`, or by what went wrong."""
        try:
            with decoding_explained():
                found = (footage := self._opened(source)).found
                is_recording = self._is_recording(footage)
                if is_recording and not found.is_rate_known:
                    raise VideoError(NEEDS_A_RATE)
                skips = is_recording and self.skips_stillness
                cut = pieces(footage, [WHOLE], self.scaling, self.windows, moving_only=skips)
                for piece in with_short_stretches_whole(cut, self.longest_action) if skips else cut:
                    pace = Pace(len(piece.pictures), round(piece.seconds, 3))
                    views = scoring_views(partial(self._read, piece), pace, self.shape, self.count)
                    yield Excerpt(
                        views, (piece.start, piece.stop) if is_recording else None, piece.ends_a_stretch, found.began
                    )
            yield Ending(round(footage.reached, 3), is_recording, found.began, (*footage.lost,), (*footage.remarks(),))
        except VideoError as error:
            yield error

    def excerpts_if_short(self, path: Path) -> list[Item] | None:
        """All at once. None for a recording, whose windows might not fit in memory, and for a file that fails."""
        with suppress(VideoError), decoding_explained():
            if not self._is_recording(footage := self._opened(path)):
                return list(self.excerpts(footage))
        return None

    def _is_recording(self, footage: Footage) -> bool:
        return bool(self.windows.length_for(WHOLE, footage.found.seconds, footage.found.step))

    def _opened(self, source: Source) -> Footage:
        if isinstance(source, Path):
            return Footage(source, survey(source, self.rate))
        return source if isinstance(source, Footage) else PipedFootage(source)

    def _read(self, piece: Piece, positions: Sequence[int]) -> Tensor:
        frames = as_arrays(piece.pictures[position] for position in positions)
        return at_short_side(torch.from_numpy(frames), self.shape.short_side)
