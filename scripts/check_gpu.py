"""Checks this machine's GPU against its CPU: every method for a few steps, then adapt, predict and report.

    python scripts/check_gpu.py [PRECISION...]

By default it checks fp32, bf16 and fp16. It downloads nothing: the videos are synthetic, and the weights random.
If it passes, time the GPU with benchmark_step.py.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

TOLERANCES = {"fp32": 0.01, "bf16": 0.1, "fp16": 0.1}
"""Of a probability, and of the first loss as a share of it."""


def values_of(folder: Path, precision: str) -> dict[str, dict[str, list[float]]]:
    import acan_train
    from acan_train.reports.page import write_report
    from acan_train.reports.run_figures import ReportOptions
    from acan_train.runs.folder import RunFolder

    # Dropout draws other numbers on a GPU.
    stepping = {"recipe": "demo", "max_steps": 3, "size": 32, "method_options": {"dropout": 0}}
    runs = {name: stepping | {"method": name} for name in acan_train.methods.registry.built_in if name != "ridge"}
    runs["adapter"] = stepping | {"encode_once": 1}
    runs["default"] = {"weights": "none", "encoder_options": {"layer": 1}, "size": 64, "beside": ["small"]}
    values, data, videos = {}, folder / "data", sorted(folder.glob("videos/night/test/*/*"))
    common = {"precision": precision, "log_with": "none", "cache": folder / "cache"}
    with TemporaryDirectory() as scratch:
        for name, settings in runs.items():
            run = acan_train.train(data, "day", "night", Path(scratch, name), **settings, **common)
            later = acan_train.adapt(run, data, "day", Path(scratch, f"{name}-adapted"), **common)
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
    environment = os.environ | {"ACCELERATE_USE_CPU": str(on_the_cpu).lower()}
    command = [sys.executable, __file__, "--values", folder, precision]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main(precisions: list[str]) -> None:
    import acan_data
    from acan_data.sources.synthetic import synthetic_collection

    with TemporaryDirectory() as scratch:
        synthetic_collection((folder := Path(scratch)) / "videos", train_clips=4, test_clips=1)
        acan_data.build(folder / "videos", folder / "data")
        expected, failures = in_a_new_process(folder, "fp32", on_the_cpu=True), 0
        for precision in precisions:
            for name, found in in_a_new_process(folder, precision, on_the_cpu=False).items():
                losses, answers = (
                    zip(found[key], expected[name][key], strict=True) for key in ("loss", "probabilities")
                )
                gap = max(
                    [*(abs(own / other - 1) for own, other in losses), *(abs(own - other) for own, other in answers)]
                )
                is_right = gap <= TOLERANCES[precision] and found["device"] != "cpu"
                failures += not is_right
                print(f"{name:14}{found['device']:6}{precision}  off by {gap:.4f}  {'ok' if is_right else 'FAILED'}")
    sys.exit(f"{failures} checks failed. One that ran on the CPU counts as failed." if failures else 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--values"]:
        print(json.dumps(values_of(Path(sys.argv[2]), sys.argv[3])))
    else:
        main(sys.argv[1:] or list(TOLERANCES))
