"""Ten HMDB51 classes, lit and darkened: a benchmark that a laptop can run."""

from pathlib import Path

from acan_data.benchmarks.collect import side_records
from acan_data.benchmarks.definitions import LOW_LIGHT_SIDE
from acan_data.records import Collection
from acan_data.sources.low_light import Camera, low_light_collection

_CAMERA = Camera(short_side=160, frame_step=2)


def hmdb_low_light_collection(hmdb51: Path, lists: Path | None, scratch: Path) -> Collection:
    classes = list(LOW_LIGHT_SIDE.class_of)
    records = side_records("hmdb", LOW_LIGHT_SIDE, hmdb51, lists, scratch)
    # An HMDB51 name is <recording>_<class>_<visible body parts>_...
    recording = rf"^(.*?)_(?:{'|'.join(classes)})_[fuhl]_"
    videos = Collection(records, classes, kind="hmdb51", official_splits=True)
    return low_light_collection(videos, recording, _CAMERA, scratch)
