"""The motion in a short clip, as the detector of events sees it."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import av

from acan_data.boxes import Box
from acan_data.spans import Pace
from acan_data.video.decode import decode_pictures
from acan_data.video.motion.changes import STEP, TINY, Changes
from acan_data.video.motion.tracks import Tracker

CLIPS_OF_A_CLASS = 9
"""This many are enough to tell whether a class is still."""


def motion_in(read: Callable[[Sequence[int]], list[av.VideoFrame]], pace: Pace, short_side: int) -> Box | None:
    """The box around it, in shares of the picture. With under three frames, a clip cannot be known to be still."""
    step = max(min(math.ceil(STEP * pace.frames / max(pace.seconds, 1e-3)), pace.frames // 3), 1)
    used, firsts = step if short_side < TINY else 1, range(0, pace.frames - step + 1, step)
    if len(firsts) < 3:
        return Box(0, 0, 1, 1)
    pictures, changes, tracker = (
        read([at for first in firsts for at in range(first, first + used)]),
        Changes(),
        Tracker(),
    )
    steps = (
        changes(pictures[at * used :][:used], first * pace.seconds / pace.frames) for at, first in enumerate(firsts)
    )
    if not (tracks := [*(track for change in steps for track in tracker.add(change)), *tracker.finish()]):
        return None
    rows, columns = tracks[0].before[1].shape
    return Box.around(each.box for track in tracks for each in track.sightings).scaled(1 / columns, 1 / rows)


def motion_in_stored(mp4: bytes, pace: Pace, height: int, width: int) -> Box | None:
    return motion_in(partial(decode_pictures, mp4), pace, min(height, width))


def is_a_still_class(are_still: Iterable[bool]) -> bool:
    """Given whether each of its clips is."""
    verdicts = list(are_still)
    return 3 * sum(verdicts) >= len(verdicts) > 0
