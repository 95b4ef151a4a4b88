"""Running a sweep's jobs, each in a process of its own, so that one failure ends only that job."""

import logging
import multiprocessing
import os
import runpy
import sys
import time
from collections.abc import Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import patch_environment

from acan_data.system.ownership import Outputs
from acan_data.system.parallel import usable_cores
from acan_train.runtime.hardware import default_workers
from acan_train.sweeps.plan import Job

log = logging.getLogger(__name__)

_PRELOADED = ["acan_train.runs.train", "torch._dynamo"]
"""Imported once for all jobs. They take longer than a small run, and none starts CUDA, which a fork would break."""


def visible_gpus() -> list[str]:
    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(number) for number in range(count)]


def slots(gpus: Sequence[str], at_once: int | None) -> list[dict[str, str]]:
    """The environment of each job that runs at one time: by default, one on each GPU."""
    count = at_once or len(gpus) or 1
    threads = {"OMP_NUM_THREADS": str(max(usable_cores() // count, 1))} if count > 1 else {}
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[slot % len(gpus)]} if gpus else {}) for slot in range(count)]


def job_flags(environments: list[dict[str, str]], workers: int | None, cache: Path | None) -> list[str]:
    """Jobs that run side by side share the cores between their workers."""
    if workers is None and len(environments) > 1:
        device = torch.device("cuda" if "CUDA_VISIBLE_DEVICES" in environments[0] else "cpu")
        workers = default_workers(device, len(environments))
    return [f"--{name}={value}" for name, value in {"workers": workers, "cache": cache}.items() if value is not None]


def run_jobs(
    jobs: Sequence[Job], environments: list[dict[str, str]], flags: Sequence[str], outputs: Outputs
) -> list[str]:
    """Returns a line about each job that failed."""
    waiting, failures = [job for job in jobs if job.metrics() is None], []
    log.info("%d of %d runs are already finished.", len(jobs) - len(waiting), len(jobs))
    running: dict[int, tuple[Job, BaseProcess]] = {}
    try:
        while waiting or running:
            for slot, environment in enumerate(environments):
                if slot not in running and waiting:
                    job = waiting.pop(0)
                    running[slot] = job, _start(job, environment, flags, outputs)
                elif slot in running and not running[slot][1].is_alive():
                    job, process = running.pop(slot)
                    if process.exitcode:
                        failures.append(f"{job.folder.path}: {_last_words(job, process.exitcode)}")
                    log.info(
                        "%s %s; %d to go.",
                        job.folder.path,
                        "FAILED" if process.exitcode else "done",
                        len(waiting) + len(running),
                    )
            time.sleep(0.1)
    finally:
        for _, process in running.values():
            process.terminate()
        for _, process in running.values():
            process.join()
    return failures


def _start(job: Job, environment: dict[str, str], flags: Sequence[str], outputs: Outputs) -> BaseProcess:
    recipe, direction = job.recipe_file, job.direction
    outputs.write(recipe, job.settings.recipe_yaml())
    options = {"data": direction.data, "target": direction.target, "recipe": recipe, "out": job.folder.path}
    options["shared-weights"] = outputs.folder / ".acan-frozen"
    arguments = [
        *(f"--{name}={value}" for name, value in options.items()),
        *(f"--source={source}" for source in direction.source.split("+")),
        *flags,
    ]
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(_PRELOADED)
    process = context.Process(target=_train, args=(arguments, os.environ | environment, job.log))
    with patch_environment(**environment):  # A spawned process reads it when it imports torch.
        process.start()
    return process


def _train(arguments: list[str], environment: dict[str, str], output: Path) -> None:
    """What `python -m acan_train.run` does."""
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)  # The loader's workers start as in any other run.
    if threads := environment.get("OMP_NUM_THREADS"):
        torch.set_num_threads(int(threads))
    with output.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.argv[1:] = arguments
    runpy.run_module("acan_train.run", run_name="__main__")


def _last_words(job: Job, code: int) -> str:
    if code < 0:
        return f"killed by signal {-code}; see {job.log}"
    lines = job.log.read_text(errors="replace").strip().splitlines()[-20:]
    errors = [line for line in lines if line.startswith("Error")] or lines
    return f"{errors[-1] if errors else f'exit status {code}'} See {job.log}"
