"""The cost of `acan export`, and the exported model's speed and answers beside acan's, on one core.

    python scripts/benchmarks/benchmark_onnx.py RUN DOMAIN COUNT [PRECISION...]

It classifies the first COUNT training clips of DOMAIN, in the dataset that RUN was trained on.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import torch
from benchmark_scale import cost

from acan_data.loading.clips import Clips
from acan_train import load_model
from acan_train.runs.folder import RunFolder


@torch.no_grad()
def main(run: str, domain: str, count: str, *precisions: str) -> None:
    torch.set_num_threads(1)
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
    model = load_model(run)
    split = (
        RunFolder(Path(run)).open_dataset(None).split(domain, "train").labelled(model.config.classes).first(int(count))
    )
    clips = [Clips(split, model.config.shape).for_scoring(index, 1).contiguous() for index in range(len(split))]
    runtimes = {"acan": lambda clip: model(clip).softmax(1).numpy()}
    for precision in precisions or ("auto", "fp32"):
        with TemporaryDirectory() as out:
            made, file = cost("export", run, "--out", out, "--precision", precision), Path(out, "model.onnx")
            print(
                f"export --precision {precision}: {made}, and the file has {file.stat().st_size / 1e6:.0f} MB",
                flush=True,
            )
            session = onnxruntime.InferenceSession(file, options)
        runtimes[precision] = lambda clip, session=session: session.run(None, {"clips": clip.numpy()})[0]
    answers, seconds = {name: [] for name in runtimes}, {name: [] for name in runtimes}
    for clip in clips:  # They take turns, so that a busy moment slows them all.
        for name, classify in runtimes.items():
            start = time.process_time()
            answers[name].append(classify(clip)[0])
            seconds[name].append(time.process_time() - start)
    for name, own in answers.items():
        classes, gaps = np.argmax(own, 1), abs(np.subtract(own, answers["acan"])).max(1)
        print(
            f"{name}: {np.median(seconds[name]):.2f} s a clip, {sum(classes == split.labels)} of {len(split)} right, "
            f"{sum(classes == np.argmax(answers['acan'], 1))} as acan, probabilities off by {gaps.mean():.3f}, "
            f"and at most by {gaps.max():.3f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
