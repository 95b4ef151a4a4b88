"""The windows of a dataset in which nothing moves."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from acan_data.errors import AcanError, VideoError
from acan_data.store.dataset import Split


def is_quiet(split: Split, index: int) -> bool:
    from acan_data.video.motion.clips import motion_in_stored  # Late: a training step needs no video library.

    if (entry := split.entries[index]).still is not None:
        return entry.still
    try:
        return not motion_in_stored(split.read(index), entry.pace, entry.height, entry.width)
    except VideoError as error:
        raise AcanError(f"The clip {entry.name} in {split.shard_of(index)} {error}.") from None


def still_classes(sources: Sequence[Split]) -> tuple[str, ...]:
    """The classes in which a third of the clips or more are quiet. A split is shuffled, so its first clips will do."""
    from acan_data.video.motion.clips import CLIPS_OF_A_CLASS, is_a_still_class

    found = []
    for label, name in enumerate(sources[0].classes):
        clips = [(split, at) for split in sources for at, own in enumerate(split.labels) if own == label]
        found += [name] * is_a_still_class(is_quiet(*clip) for clip in clips[:CLIPS_OF_A_CLASS])
    return tuple(found)


def without_quiet(split: Split, kept: Collection[str] = ()) -> Split:
    """Only the parts of recordings are judged. `kept` are the digests of clips that stay in any case."""
    entries = [
        entry
        for index, entry in enumerate(split.entries)
        if not entry.recording or entry.content in kept or not is_quiet(split, index)
    ]
    return replace(split, entries=entries)


def mix_allowing_for_motion(mix: Tensor, split: Split, is_still_class: Tensor) -> Tensor:
    """A window that moves is not of a still class, such as `nothing`, whatever share that class was given."""
    given = mix[is_still_class].sum()
    if not (0 < given < 1 and all(entry.recording for entry in split.entries)):
        return mix
    quiet = 1 - len(without_quiet(split)) / len(split)
    return (
        mix
        if given <= quiet
        else mix * torch.where(is_still_class, max(quiet, 1e-3) / given, (1 - quiet) / (1 - given))
    )
