"""The names that people's tables give to our columns."""

import re
from collections.abc import Sequence

# From the likeliest to the least. Two of one group in a table are ambiguous.
_OTHER_NAMES = {
    "path": [
        "file_name filename file file_path filepath video_path video_file clip_path",
        "video clip video_name clip_name",
        "video_id youtube_id clip_id",
        "name",
    ],
    "name": ["file_name filename file path video clip video_name clip_name"],
    "label": [
        "labels class class_name classname label_name category action activity",
        "class_id class_index label_id label_index verb_class",
        "verb tag",
    ],
    "domain": ["domain_name setting"],
    "split": ["subset set partition phase"],
    "start": ["start_time time_start start_timestamp start_s start_sec start_secs start_seconds t_start begin"],
    "stop": [
        "end stop_time end_time time_end stop_timestamp end_timestamp stop_s end_s stop_sec end_sec stop_secs end_secs "
        "stop_seconds end_seconds t_end"
    ],
    "start_frame": ["frame_start"],
    "stop_frame": ["end_frame frame_end frame_stop"],
}


def plain(heading: str) -> str:
    """`Start (s)` is `start_s`."""
    return re.sub(r"\W+", "_", heading.lower()).strip("_")


def places_of(column: str, header: Sequence[str]) -> list[int]:
    for group in (column, *_OTHER_NAMES.get(column, ())):
        if places := [place for place, name in enumerate(header) if name in group.split()]:
            return places
    return []
