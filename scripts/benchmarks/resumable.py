"""Many runs in worker processes. Their results gather in a file, so the same command goes on where it stopped."""

import json
import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch


def results_of(work, jobs, file, at_once):
    """By job. Jobs are tuples, and they and their results can be written as JSON."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    done = {json.dumps(job): result for job, result in map(json.loads, file.read_text().splitlines())}
    waiting = [job for job in jobs if json.dumps(job) not in done]
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn"), _quietly) as pool, file.open("a") as lines:
        for job, result in zip(waiting, pool.map(work, waiting), strict=True):
            print(json.dumps([job, result]), file=lines, flush=True)
            done[json.dumps(job)] = result
    return {job: done[json.dumps(job)] for job in jobs}


def _quietly():
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
