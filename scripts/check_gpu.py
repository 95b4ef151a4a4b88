"""Checks this machine's GPU against its CPU, and then times it.

    python scripts/check_gpu.py [--no-timing]

Every method takes a few steps in fp32, bf16 and fp16, followed by adapt, predict and report. It downloads nothing: the
videos are synthetic, and the weights random.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

TOLERANCES = {"fp32": (1e-4, 0.01), "bf16": (0.01, 0.1), "fp16": (0.01, 0.1)}
"""Of the first loss as a share of it, and of a probability after training.

The second is wide, because rounding can switch a ReLU, and one such switch changes a gradient by up to 1%.
"""


def values_of(folder: Path, precision: str) -> dict[str, dict[str, list[float]]]:
    import acan_train
    from acan_train.reports.page import write_report
    from acan_train.reports.run_figures import ReportOptions
    from acan_train.runs.folder import RunFolder

    # Dropout draws other numbers on a GPU.
    stepping = {"recipe": "demo", "max_steps": 3, "size": 32, "method_options": {"dropout": 0}}
    # Adam would turn rounding into whole steps, and its jumps make fp16's loss scaler skip some.
    stepping["optimizer"] = {"name": "sgd", "learning_rate": 0.05}
    runs = {name: stepping | {"method": name} for name in acan_train.methods.registry.built_in if name != "ridge"}
    runs["adapter"] = stepping | {"encode_once": 1}
    runs["default"] = {"weights": "none", "encoder_options": {"layer": 1}, "size": 64, "beside": ["small"]}
    runs["from ridge"] = runs["default"] | {"method": "acan", "method_options": {"dropout": 0}, "max_steps": 3}
    values, data, videos = {}, folder / "data", sorted(folder.glob("videos/night/test/*/*"))
    with TemporaryDirectory() as scratch:
        common = {"precision": precision, "log_with": "none", "cache": Path(scratch, "cache"), "workers": 2}
        for name, settings in runs.items():
            run = acan_train.train(data, "day", "night", Path(scratch, name), **settings, **common)
            later = acan_train.adapt(run, data, "day", Path(scratch, f"{name}-adapted"), **common)
            run.model.inputs.cache = later.model.inputs.cache = common["cache"]
            answers = [*run.model.predict(videos), *later.model.predict(videos)]
            values[name] = {
                "device": run.model.device.type,
                "loss": [row["loss"] for row in RunFolder(run.path).read_log()[:1]],
                "probabilities": [value for answer in answers for value in answer.probabilities.values()],
            }
            if name in ("acan", "default"):
                write_report(run.path, ReportOptions(None, 8, None, (0.5, 0.5, 0.5)))
    return values


def in_a_new_process(folder: Path, precision: str, on_the_cpu: bool) -> dict:
    """Accelerate chooses its device once for a process."""
    environment = os.environ | {"ACCELERATE_USE_CPU": str(on_the_cpu).lower(), "OMP_NUM_THREADS": "2"}
    command = [sys.executable, __file__, "--values", folder, precision]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def gaps(found: dict, expected: dict) -> tuple[float, float]:
    """In the first loss, and in any probability. NaN stays NaN, and so fails."""
    loss = np.abs(np.divide(found["loss"], expected["loss"]) - 1).max(initial=0)
    return loss, np.abs(np.subtract(found["probabilities"], expected["probabilities"])).max()


def failures() -> int:
    import acan_data
    from acan_data.sources.synthetic import synthetic_collection

    with TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        synthetic_collection((folder := Path(scratch)) / "videos", train_clips=4, test_clips=1)
        acan_data.build(folder / "videos", folder / "data")
        on_the_gpu = {precision: pool.submit(in_a_new_process, folder, precision, False) for precision in TOLERANCES}
        expected, count = in_a_new_process(folder, "fp32", on_the_cpu=True), 0
        for precision, values in on_the_gpu.items():
            for name, found in values.result().items():
                loss, answers = gaps(found, expected[name])
                is_right = np.less_equal((loss, answers), TOLERANCES[precision]).all() and found["device"] != "cpu"
                count += not is_right
                verdict = f"loss off by {loss:.6f}, probabilities by {answers:.4f}  {'ok' if is_right else 'FAILED'}"
                print(f"{name:14}{found['device']:6}{precision}  {verdict}", flush=True)
    return count


def main(timing: bool) -> None:
    if count := failures():
        sys.exit(f"{count} checks failed. One that ran on the CPU counts as failed.")
    for script in ("benchmark_step.py", "benchmark_stream.py") if timing else ():
        subprocess.run([sys.executable, Path(__file__).with_name("benchmarks") / script], check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--values"]:
        print(json.dumps(values_of(Path(sys.argv[2]), sys.argv[3])))
    else:
        main("--no-timing" not in sys.argv)
