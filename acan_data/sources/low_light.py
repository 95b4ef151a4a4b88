"""A lit and a dark domain from one set of labelled videos: real footage, synthetic shift."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np

from acan_data.copies import Occurrence, positions_to_keep
from acan_data.errors import AcanError, VideoError
from acan_data.records import Collection, Failure, Record
from acan_data.spans import WHOLE
from acan_data.system.files import write_atomically
from acan_data.system.parallel import parallel_map
from acan_data.video.encode import encode_rgb
from acan_data.video.footage import Footage, decoding_explained, loss_in_words
from acan_data.video.ingest import CRASHED
from acan_data.video.pictures import content_of
from acan_data.video.pieces import Piece, pieces
from acan_data.video.scaling import DEFAULT_SCALING, Scaling
from acan_data.video.survey import survey

_GAMMA = 2.2
_CAMERA_QUANTISER = 14
# Each half of the training clips keeps a third back, for choosing settings without the test clips.
_SHARES = {("lit", "train"): 2, ("dark", "train"): 2, ("lit", "validation"): 1, ("dark", "validation"): 1}


@dataclass(frozen=True)
class Camera:
    gain: tuple[float, float] = (0.015, 0.06)
    """The range of each clip's share of the original light."""
    full_well: int = 2000
    """Photoelectrons in a white pixel."""
    read_noise: float = 1.5
    """In photoelectrons."""
    short_side: int = 240
    frame_step: int = 1

    def darken(self, frame: np.ndarray, gain: float, rng: np.random.Generator) -> np.ndarray:
        """Dim in linear light, add shot and read noise, and quantise to 8 bits again."""
        electrons = ((np.arange(256) / 255) ** _GAMMA * gain * self.full_well)[frame]
        measured = rng.poisson(electrons) + self.read_noise * rng.standard_normal(frame.shape, np.float32)
        return (
            (255 * (measured.astype(np.float32) / self.full_well).clip(0, 1) ** (1 / _GAMMA)).round().astype(np.uint8)
        )


def low_light_collection(videos: Collection, recording: str | None, camera: Camera, scratch: Path) -> Collection:
    """`recording` is a pattern whose first group, in a clip's name, names the video that the clip was cut from."""
    if len({record.domain for record in videos.records}) > 1 or not all(r.class_name for r in videos.records):
        raise AcanError(
            "A low-light dataset is made from one domain, in which every video has a label. "
            "Give a folder that holds only that domain, as <domain>/<split>/<class>/<video>."
        )
    originals, failures = _distinct(videos)
    placed = list(assign_sides(originals, recording))
    render = partial(_render, camera=camera, folder=scratch / "rendered")
    rendered = parallel_map(render, placed, "Rendering", partial(Failure, reason=CRASHED))
    facts = {
        "camera": asdict(camera),
        "by_recording": recording is not None,
        "left_out": len(originals) - len(placed),
        "hmdb": videos.kind == "hmdb51",
    }
    records = [result for result in rendered if isinstance(result, Record)]
    failures += [result for result in rendered if isinstance(result, Failure)]
    return Collection(records, videos.classes, kind="low-light", card_facts=facts, failures=failures)


def _distinct(videos: Collection) -> tuple[list[Record], list[Failure]]:
    """Copies are looked for now, because darkening gives each its own noise."""
    results = parallel_map(_sight, videos.records, "Looking for copies", partial(Failure, reason=CRASHED))
    found = [
        (record, result)
        for record, result in zip(videos.records, results, strict=True)
        if isinstance(result, Occurrence)
    ]
    found.sort(key=lambda pair: (pair[0].split != "test", pair[0].name))
    if videos.official_splits:  # Nobody can mend those, so the test clip, or else the first, stands for all its copies.
        kept = sorted(
            {occurrence.content: place for place, (_, occurrence) in reversed(list(enumerate(found)))}.values()
        )
    else:
        kept = positions_to_keep([occurrence for _, occurrence in found])
    return [found[place][0] for place in kept], [result for result in results if isinstance(result, Failure)]


def _sight(record: Record) -> Occurrence | Failure:
    """All but the test clips are dealt out afresh, so they count as one split."""
    try:
        content = content_of(_piece(record, DEFAULT_SCALING)[0].pictures)
        return record.occurrence(content)._replace(split="test" if record.split == "test" else "train")
    except VideoError as error:
        return Failure(record, str(error))


def assign_sides(records: list[Record], recording: str | None) -> Iterator[Record]:
    """Test clips go dark, and training clips are shared out. A recording's clips stay on one side."""
    recordings = defaultdict(list)
    for record in records:
        recordings[_recording_of(record, recording)].append(record)
    filled: Counter[tuple[tuple[str, str], str | None]] = Counter()
    # The largest first, so that the small ones can even out each class.
    for _, clips in sorted(recordings.items(), key=lambda item: (-len(item[1]), _digest(item[0]))):
        if tests := [clip for clip in clips if clip.split == "test"]:
            yield from (replace(clip, domain="dark") for clip in tests)
            continue
        sizes = Counter(clip.class_name for clip in clips)
        crowding = {
            side: sum(size * (filled[side, name] + size / 2) for name, size in sizes.items()) / share
            for side, share in _SHARES.items()
        }
        side = min(crowding, key=crowding.__getitem__)
        filled.update((side, clip.class_name) for clip in clips)
        yield from (replace(clip, domain=side[0], split=side[1]) for clip in clips)


def _recording_of(record: Record, pattern: str | None) -> str:
    if pattern is None:
        return f"{record.split}/{record.class_name}/{record.name}" if record.span == WHOLE else record.name
    try:
        match = re.search(pattern, record.name)
    except re.error as error:
        raise AcanError(f"--recording is not a regular expression: {error}.") from None
    if not match or not match.groups():
        raise AcanError(f"--recording needs a group in brackets, and must match every name. It fails on {record.name}.")
    return match[1]


def _render(record: Record, camera: Camera, folder: Path) -> Record | Failure:
    path = folder / f"{_digest(ascii((record, camera, record.path.stat().st_mtime_ns))):x}.mp4"
    if not path.exists():
        try:
            write_atomically(path, _filmed(record, camera))
        except VideoError as error:
            return Failure(record, str(error))
    name = record.name if record.span == WHOLE else f"{record.name}, {record.span}"
    return replace(record, path=path, name=name, span=WHOLE)


@decoding_explained()
def _filmed(record: Record, camera: Camera) -> bytes:
    """Lit clips go through the same scaling and encoding, so that light is all that differs."""
    source, rate = _piece(record, Scaling.to(camera.short_side))
    rng = np.random.default_rng(_digest(f"{record.class_name}/{record.name}"))
    frames = (picture.to_ndarray(format="rgb24", threads=1) for picture in source.pictures[:: camera.frame_step])
    if record.domain == "dark":
        gain = float(np.exp(rng.uniform(*np.log(camera.gain))))
        frames = (camera.darken(frame, gain, rng) for frame in frames)
    return encode_rgb(frames, rate / camera.frame_step, _CAMERA_QUANTISER)


@decoding_explained()
def _piece(record: Record, scaling: Scaling) -> tuple[Piece, Fraction]:
    """With its frames a second."""
    footage = Footage(record.path, survey(record.path, record.rate))
    piece = next(pieces(footage, [record.span], scaling, None), None)
    if footage.lost or piece is None:
        raise VideoError(loss_in_words(footage.lost[0]) if footage.lost else "holds no frame")
    return piece, piece.rate(footage.found.rate)


def _digest(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest()[:24], 16)
