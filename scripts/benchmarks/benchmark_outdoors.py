"""Events in wide scenes in which something always moves, as in docs/results.md.

    python scripts/benchmarks/benchmark_outdoors.py RAW OUT development|held-out [detectors] [limits] [classes MODEL]

RAW is as for build_test_bed.py. Real clips are shrunk to a quarter of the picture's height, and set into a still scene
that is tiled from other clips' frames. `detectors` needs OpenCV. MODEL was trained on J-HMDB's five actions.
"""

import sys
import time
from pathlib import Path

import numpy as np
from build_test_bed import ACTIONS, arid, sample, videos
from staged_recordings import NUISANCES, RATE, frames_of, outdoors, record, set_into, spans, with_noise

import acan_train
from acan_data.spans import Windows
from acan_data.video.footage import Footage
from acan_data.video.live import ArrayFootage
from acan_data.video.motion.events import EventRules, events_in
from acan_data.video.scaling import Scaling
from acan_data.video.survey import survey
from acan_train.events.notes import overlap

TILE, TILES, CLIP = (320, 240), (3, 2), (160, 120)
REST, CLIPS_A_RECORDING = 16, 3


def recordings(raw, out, half):
    """For each dataset and nuisance: the file, and each clip in it with its seconds. The halves share no clip."""
    night = sample((clip for clip in arid(raw / "arid") if clip.class_name in ACTIONS), 100)
    day = videos(raw / "surveillance")
    for name, paths in (("arid", [clip.path for clip in night]), ("surveillance", day)):
        order = np.random.default_rng(0).permutation(len(paths))[half == "held-out" :: 2][::-1]
        for number, nuisance in enumerate(NUISANCES):
            own = [paths[at] for at in order[number :: len(NUISANCES)][:CLIPS_A_RECORDING]]
            clips, video = [frames_of(path, CLIP)[:100] for path in own], out / f"{half}-{name}-{nuisance}.mp4"
            if not video.exists():
                rng = np.random.default_rng((number, len(half)))
                tiles = [[frames_of(rng.choice(paths), TILE)[0] for _ in range(TILES[0])] for _ in range(TILES[1])]
                scene, rest = np.vstack(list(map(np.hstack, tiles))), round(REST * RATE / 2)
                held = (frame for clip in clips for frame in [clip[0]] * rest + list(clip) + [clip[-1]] * rest)
                wide = set_into(scene, held, rng.integers(scene.shape[1] // 2), rng.integers(len(scene) - CLIP[1]))
                record(
                    video, with_noise(outdoors(wide, nuisance, number), 3, number), 38 if nuisance == "pulse" else 23
                )
            yield name, nuisance, video, list(zip(own, spans(clips, REST), strict=True))


def ours(video):
    by_track = {}
    for piece in events_in(Footage(video, survey(video)), EventRules(Windows()), Scaling()):
        by_track[piece.spot.track] = by_track.get(piece.spot.track, [piece.start])[0], piece.stop
    return list(by_track.values())


def by_opencv(subtractor, least_share):
    """Four frames a second at half the size, as a script would have it. Motion is a blob of `least_share` or more."""
    import cv2

    def detect(video):
        model, found = getattr(cv2, f"createBackgroundSubtractor{subtractor}")(history=240, detectShadows=False), []
        for number, shown in enumerate(Footage(video, survey(video))):
            if number % 6 == 0:
                grey = cv2.resize(shown.frame.to_ndarray(format="gray"), None, None, 0.5, 0.5, cv2.INTER_AREA)
                mask = cv2.morphologyEx(model.apply(grey), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
                areas = cv2.connectedComponentsWithStats(mask)[2][1:, cv2.CC_STAT_AREA]
                if shown.start > 2 and areas.max(initial=0) >= least_share * mask.size:
                    goes_on = found and shown.start - found[-1][1] <= 1
                    found.append((found.pop()[0] if goes_on else shown.start - 0.24, shown.start))
        return [(start, stop) for start, stop in found if stop - start > 0.4]

    return detect


def is_seen(span, reports):
    """By a report that is not much longer, since one row for the whole recording sees nothing."""
    return any(overlap(span, each) > 0 and each[1] - each[0] - overlap(span, each) < 4 for each in reports)


def detectors(staged, others=(("MOG2", 0.0003), ("MOG2", 0.002), ("KNN", 0.0003), ("KNN", 0.002))):
    for name, detect in {"ours": ours, **{f"{each}": by_opencv(*each) for each in others}}.items():
        counts, start = [], time.process_time()
        for dataset, nuisance, video, truth in staged:
            reports, noted = detect(video), [span for _, span in truth]
            alarms = sum(all(not is_seen(span, [each]) for span in noted) for each in reports)
            counts.append((sum(is_seen(span, reports) for span in noted), len(noted), alarms, len(reports)))
            if name == "ours":
                print(f"  {dataset}, {nuisance}: seen, events, false alarms, reports = {counts[-1]}")
        seen, events, alarms, reports = np.sum(counts, 0)
        print(
            f"{name}: {seen} of {events} seen, by {reports - alarms} reports, and {alarms} false alarms in "
            f"{events * REST / 60:.0f} empty minutes, in {time.process_time() - start:.0f} CPU-seconds"
        )


def limits(raw, heights=(240, 720)):
    """A plain figure, 40 grey levels off a real scene, and real clips of sitting down at a quarter of their speed."""

    def is_found(frames, rate):
        return any(events_in(ArrayFootage(with_noise(frames, 2), rate), EventRules(Windows()), Scaling()))

    def figure(scene, height, speed):
        for number in range(60):
            frame, left = scene.copy(), scene.shape[1] // 3 + round(speed * min(max(number / 5 - 1, 0), 10))
            own = frame[len(scene) // 3 :][:height, left : left + height // 3 + 1]
            own += 40
            yield frame

    for side in heights:
        scenes = [frames_of(path, (side * 4 // 3, side))[0].clip(0, 215) for path in videos(raw / "surveillance")[::60]]
        trials = [*((height, height) for height in (6, 8, 12, 16)), *((side // 3, speed) for speed in (1, 2, 4, 8))]
        for height, speed in trials:
            found = sum(is_found(figure(scene, height, speed), 5) for scene in scenes)
            print(f"{side}p, {height} pixels tall, {speed} a second: {found} of {len(scenes)}")
    sitting = [frames_of(clip.path) for clip in sample(arid(raw / "arid"), 10) if clip.class_name == "sit"]
    print(f"Slow sitting down: {sum(is_found(iter(clip), 30 / 4) for clip in sitting)} of {len(sitting)}")


def classes(staged, raw, model):
    """Each clip alone at the same size, the event that is found for it, and the whole wide picture at its time."""
    model, labels, right = acan_train.load_model(model), {clip.path: clip.class_name for clip in arid(raw / "arid")}, []
    for _, _, video, truth in (each for each in staged if each[0] == "arid"):
        events, pictures = model.predict(video).windows, {span: [] for _, span in truth}
        for shown in Footage(video, survey(video)):
            for span in (span for span in pictures if span[0] <= shown.start < span[1]):
                pictures[span].append(shown.frame.to_ndarray(format="rgb24"))
        whole = model.changed(still_classes=None, windows=Windows())
        for path, span in truth:
            event = max(events, key=lambda event: overlap(span, (event.start, event.stop)), default=None)
            found = event.class_name if event and overlap(span, (event.start, event.stop)) else None
            alone, wide = (
                whole.predict(each, fps=RATE).class_name for each in (frames_of(path, CLIP)[:100], pictures[span])
            )
            right.append([name == labels[path] for name in (alone, found, wide)])
    print(f"Right of {len(right)}: alone, as events, and in the whole picture = {np.sum(right, 0)}")


if __name__ == "__main__":
    raw, out, half, *parts = Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:]
    out.mkdir(parents=True, exist_ok=True)
    staged = list(recordings(raw, out, half))
    if "detectors" in parts:
        detectors(staged)
    if "limits" in parts:
        limits(raw)
    if "classes" in parts:
        classes(staged, raw, parts[-1])
