"""Videos as the clips that scoring would take from them, had they been built into a dataset."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from acan_data.errors import VideoError
from acan_data.loading.views import ClipShape, at_short_side, scoring_views
from acan_data.spans import WHOLE, Pace, Span, Spot, Windows
from acan_data.system.pipes import DrainedPipe
from acan_data.video.consecutive import footage_of
from acan_data.video.footage import Footage, decoding_explained
from acan_data.video.live import PipedFootage
from acan_data.video.motion.events import EventRules, events_in
from acan_data.video.pictures import as_arrays
from acan_data.video.pieces import Piece, pieces
from acan_data.video.scaling import Scaling
from acan_data.video.stills import NEEDS_A_RATE

Source = list[Path] | Footage | DrainedPipe
"""A list holds one video, or the consecutive files of one recording."""
_DELAY_FOR_FEWER_WINDOWS, _DELAY_FOR_NONE, _START_UP = 0.5, 3, 15
"""In seconds. While a model starts up, a stream's delay is high for a moment."""


class Place(NamedTuple):
    """Of one file in its recording."""

    number: int
    offset: float
    """The second of the recording at which it starts."""
    began: datetime | None
    """When it started, if it says so."""
    first_seen: float
    """When the recording's start reached acan, by `time.time`."""

    @classmethod
    def of(cls, footage: Footage, number: int) -> "Place":
        offset, file = footage.files[number]
        return cls(number, offset, file.found.began, footage.files[0][1].first_seen)


class Excerpt(NamedTuple):
    views: Tensor
    """(count, 3, T, H, W) uint8. There are none if a live stream leaves no time to classify it."""
    window: tuple[float, float] | None
    """Its start and stop in seconds of the recording, unless it is the whole video."""
    ends_a_stretch: bool
    spot: Spot | None
    place: Place
    is_live: bool


class Ending(NamedTuple):
    """Of one file. Those of a recording's files all come after its last excerpt."""

    seconds: float
    is_recording: bool
    """It was long enough to be cut into events or windows."""
    place: Place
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
    events: EventRules | None = None
    """Without them, all of a recording is cut into windows."""

    def excerpts(self, source: Source) -> Iterator[Item]:
        """From one pass over the video. They are followed, for each file, by an `Ending` or by what went wrong."""
        try:
            with decoding_explained():
                is_recording = self._is_recording(footage := self._opened(source))
                if is_recording and not footage.found.is_rate_known:
                    raise VideoError(NEEDS_A_RATE)
                yield from self._excerpts(footage, is_recording)
        except VideoError as error:
            yield from [error] * (len(source) if isinstance(source, list) else 1)
            return
        for number, (_, file) in enumerate(footage.files):
            place = Place.of(footage, number)
            yield file.failure or Ending(round(file.reached, 3), is_recording, place, (*file.lost,), (*file.remarks(),))

    def excerpts_if_short(self, paths: list[Path]) -> list[Item] | None:
        """All at once. None for a recording, whose windows might not fit in memory, and for a file that fails."""
        with suppress(VideoError), decoding_explained():
            if not self._is_recording(footage := self._opened(paths)):
                return list(self.excerpts(footage))
        return None

    def _excerpts(self, footage: Footage, is_recording: bool) -> Iterator[Excerpt]:
        if is_recording and self.events:
            cut = events_in(footage, self.events, self.scaling)
        else:
            cut = pieces(footage, [WHOLE], self.scaling, self.windows)
        going_on = set[int | None]()
        for piece in cut:
            track, delay = piece.spot.track if piece.spot else None, footage.delay
            allowed = (
                _DELAY_FOR_FEWER_WINDOWS
                if track in going_on
                else _DELAY_FOR_NONE
                if piece.start > _START_UP
                else math.inf
            )
            views = torch.zeros(0)
            if delay is None or delay <= allowed:
                pace = Pace(len(piece.pictures), round(piece.seconds, 3))
                views = scoring_views(partial(self._read, piece), pace, self.shape, self.count)
                going_on.add(track)
            if piece.ends_a_stretch:
                going_on.discard(track)
            window, place = (piece.start, piece.stop), Place.of(footage, footage.file_at(piece.start))
            yield Excerpt(
                views, window if is_recording else None, piece.ends_a_stretch, piece.spot, place, delay is not None
            )

    def _is_recording(self, footage: Footage) -> bool:
        return bool(self.windows.length_for(WHOLE, footage.found.seconds, footage.found.step))

    def _opened(self, source: Source) -> Footage:
        if isinstance(source, list):
            return footage_of(source, self.rate)
        return source if isinstance(source, Footage) else PipedFootage(source)

    def _read(self, piece: Piece, positions: Sequence[int]) -> Tensor:
        frames = as_arrays(piece.pictures[position] for position in positions)
        return at_short_side(torch.from_numpy(frames), self.shape.short_side)
