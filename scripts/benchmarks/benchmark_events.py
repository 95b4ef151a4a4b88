"""The figures of docs/results.md on events, from real clips set between stretches of their own still scene.

    python scripts/benchmarks/benchmark_events.py RAW OUT [PART...]

RAW is as for build_test_bed.py. The source is J-HMDB, and the recordings are made of ARID's night-time clips.
"""

import sys
import time
from pathlib import Path

import numpy as np
from benchmark_outdoors import ours
from build_test_bed import ACTIONS, arid, by_folder, sample, videos
from staged_recordings import frames_of, record, spans, staged

import acan_data
import acan_train
from acan_data.video.containers import open_video, video_track
from acan_data.video.survey import survey
from acan_train.events.scoring import Event, Recording, score_events

TROUBLES = ("clock", "clock flicker", "counter exposure", "clock bands", "")
EVENTS, REST, CLIPS_A_CLASS = 40, 15, 6
EMPTY_SCENES = {(1920, 1080): 20, (320, 240): 120}
"""Seconds at each size."""


def staged_set(paths, folder, rest):
    """Five recordings, each with its own noise and trouble, and the seconds of each clip in them."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, trouble in enumerate(TROUBLES):
        own, video = paths[number :: len(TROUBLES)], folder / f"{number}00.mp4"
        clips = [frames_of(path)[:100] for path in own]
        if not video.exists():
            record(video, staged(clips, rest, 2 + number, trouble, number))
        yield video, list(zip(own, spans(clips, rest), strict=True))


def motion(raw, out):
    """The detector alone, on clips that did not guide its constants."""
    for name in ("arid", "surveillance"):
        paths, pairs, empty = videos(raw / name) if name != "arid" else videos(next(raw.rglob("validate"))), [], 0
        for video, truth in staged_set(paths[:: len(paths) // EVENTS][:EVENTS], out / name, REST):
            found = [Event(*span, "any") for span in ours(video)]
            pairs.append(([Event(*span, "any") for _, span in truth], found))
            empty += survey(video).seconds - sum(stop - start for _, (start, stop) in truth)
        scores = score_events([Recording(*pair, empty / len(pairs)) for pair in pairs], ["any"]).classes["any"]
        errors = [
            min((abs(event[end] - other[end]) for other in found), default=np.inf)
            for noted, found in pairs
            for event in noted
            for end in (0, 1)
        ]
        print(
            f"{name}: {scores} in {empty / 60:.1f} empty minutes; ends off by {np.median(errors):.2f} s at the median"
        )


def events(raw, out):
    """Through the default, with an event in about every thirtieth window."""
    classes = {
        clip.path: clip.class_name
        for clip in sample((clip for clip in arid(raw / "arid") if clip.class_name in ACTIONS), CLIPS_A_CLASS)
    }
    truth = [
        (video, *span, classes[path])
        for video, own in staged_set(list(classes), out / "night", 3 * REST)
        for path, span in own
    ]
    source = [(clip.path, clip.class_name) for clip in by_folder(raw / "jhmdb", "day") if clip.class_name in ACTIONS]
    for name, heading, rows in (("truth", "path,start,stop,label", truth), ("day", "path,label", source)):
        (out / f"{name}.csv").write_text("\n".join([heading, *(",".join(f'"{cell}"' for cell in row) for row in rows)]))
    if not (out / "data").exists():
        acan_data.build({"day": out / "day.csv", "night": out / "night"}, out / "data")
    for name, settings in {"unadapted": {"adapt": []}, "default": {}}.items():
        run = acan_train.train(out / "data", "day", "night", out / name, **settings)
        print(f"\n{name}\n{acan_train.evaluate(run, segments=out / 'truth.csv')}", flush=True)


def speed(raw, out):
    """An empty scene, against decoding it. Needs the run that `events` makes."""
    model = acan_train.load_model(out / "default")
    for size, seconds in EMPTY_SCENES.items():
        scene = frames_of(videos(raw / "surveillance")[0], size)[:1]
        if not (video := out / f"empty-{size[1]}.mp4").exists():
            record(video, staged([scene], seconds, 6, "clock"))
        model.predict(video)  # The first call imports modules.
        start = time.process_time()
        with open_video(video) as container:
            frames = sum(1 for _ in container.decode(video_track(container, 0)))
        decoded = time.process_time()
        found = model.predict(video).windows
        ratio, rate = (time.process_time() - decoded) / (decoded - start), video.stat().st_size * 8e-6 / seconds
        print(f"{size[1]}p, {frames} frames, {rate:.1f} Mbit/s: {ratio:.2f} times its decoding, {len(found)} events")


if __name__ == "__main__":
    for part in sys.argv[3:] or ("motion", "events", "speed"):
        {"motion": motion, "events": events, "speed": speed}[part](*map(Path, sys.argv[1:3]))
