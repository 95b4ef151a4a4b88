"""`acan predict` beside a plain script of PyAV and transformers, on the same backbone and frames.

    python scripts/benchmark_predict.py XCLIP_RUN DEFAULT_RUN VIDEOS

XCLIP_RUN is from `--encoder xclip`. Every measurement starts with no stored features.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoVideoProcessor, VJEPA2ForVideoClassification, XCLIPModel, XCLIPProcessor

from acan_data.sources.discovery import videos_under
from acan_data.video.containers import open_video
from acan_train import load_model


def frames_of(video: Path, count: int) -> list:
    with open_video(video) as container:
        frames = list(container.decode(video=0))
    return [frames[int((step + 0.5) * len(frames) / count)].to_ndarray(format="rgb24") for step in range(count)]


def plain_xclip():
    name = "microsoft/xclip-base-patch32"
    model, processor = XCLIPModel.from_pretrained(name), XCLIPProcessor.from_pretrained(name).image_processor
    return lambda video: model.get_video_features(processor(frames_of(video, 8), return_tensors="pt").pixel_values)


def plain_both():
    """V-JEPA 2 with its pooler, on all patches: its interface takes no choice of them."""
    name, sizes = "facebook/vjepa2-vitl-fpc16-256-ssv2", {"size": {"shortest_edge": 192}, "crop_size": 192}
    model, xclip = VJEPA2ForVideoClassification.from_pretrained(name, crop_size=192), plain_xclip()
    processor = AutoVideoProcessor.from_pretrained(name, **sizes)
    return lambda video: (
        model(**processor(frames_of(video, 16), return_tensors="pt")),
        xclip(video),
    )


def ours(run: str, videos: list[Path]) -> tuple[float, float]:
    """Seconds a video, and the encoders' share of them."""
    model, spent = load_model(run), []
    encode = model.frozen.encode

    def timed(*arguments):
        start, features = time.perf_counter(), encode(*arguments)
        spent.append(time.perf_counter() - start)
        return features

    with TemporaryDirectory() as cache:
        model.cache = Path(cache)
        model.predict(videos[0])
        model.frozen.encode, start = timed, time.perf_counter()
        model.predict(videos[1:])
    seconds = time.perf_counter() - start
    return seconds / len(videos[1:]), sum(spent) / seconds


def first_answer(run: str, video: Path) -> float:
    with TemporaryDirectory() as cache:
        command = [Path(sys.executable).with_name("acan"), "predict", run, video, "--cache", cache]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline()
            return time.perf_counter() - start


@torch.no_grad()
def main(xclip_run: str, default_run: str, folder: str) -> None:
    videos = videos_under(Path(folder))
    for run, plain, some in ((xclip_run, plain_xclip, videos[:41]), (default_run, plain_both, videos[:18])):
        first = min(first_answer(run, some[0]) for _ in range(3))
        seconds, share = ours(run, some)
        print(f"{run}: {seconds:.3f} s a video, {share:.0%} in the encoders, first answer after {first:.1f} s")
        (classify := plain())(some[0])
        start = time.perf_counter()
        for video in some[1:]:
            classify(video)
        theirs = (time.perf_counter() - start) / len(some[1:])
        print(f"  the plain script: {theirs:.3f} s a video, {theirs / seconds:.1f} times ours")


if __name__ == "__main__":
    main(*sys.argv[1:])
