"""What a build learns from its labelled clips about how to cut the recordings."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import median

from acan_data.boxes import Box
from acan_data.building.prepare import Prepared
from acan_data.spans import Pace, Windows
from acan_data.video.motion.clips import CLIPS_OF_A_CLASS, is_a_still_class, motion_in_stored

_CLIPS_FOR_THE_FILL, _FILLS = 24, (0.4, 0.8)
"""Where the camera moves too, the motion spans more of the picture than the actor does."""


class Framing:
    """It reads the clips that training reads to find still classes: the first by their digests."""

    def __init__(self, clips: Sequence[Prepared]) -> None:
        self.clips = [clip for _, clip in sorted({clip.facts.content: clip for clip in clips}.items())]
        self.facts, self.motion = {clip.mp4: clip.facts for clip in clips}, cache(self._motion)

    def windows(self, given: Windows | None) -> Windows:
        """As long as the clips, unless a length is `given`, and framed as they are."""
        windows = given or Windows.like([facts.seconds for facts in self.facts.values()])
        if not (boxes := list(filter(None, (self.motion(clip.mp4) for clip in self.clips[:_CLIPS_FOR_THE_FILL])))):
            return windows
        fill = median(max(box.width, box.height) for box in boxes)
        return windows.model_copy(update={"fill": round(min(max(fill, _FILLS[0]), _FILLS[1]), 1)})

    def has_a_still_class(self) -> bool:
        by_class = defaultdict(list)
        for clip in (clip for clip in self.clips if clip.record.split == "train"):
            by_class[clip.record.domain, clip.record.class_name].append(clip.mp4)
        return any(
            is_a_still_class(not self.motion(mp4) for mp4 in own[:CLIPS_OF_A_CLASS]) for own in by_class.values()
        )

    def _motion(self, mp4: Path) -> Box | None:
        facts = self.facts[mp4]
        return motion_in_stored(mp4.read_bytes(), Pace(facts.frames, facts.seconds), facts.height, facts.width)
