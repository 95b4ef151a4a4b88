"""Launched by the tests: trains every method in one set of processes, to pay for start-up only once."""

import sys
from datetime import timedelta
from pathlib import Path

import torch

from acan_data import open_dataset
from acan_train import methods, recipes
from acan_train.runs.experiment import Experiment, Runtime
from acan_train.runs.folder import RunFolder
from acan_train.runs.run import run
from acan_train.runs.task import Task
from acan_train.runtime import processes


def main(data, out):
    task, runtime = Task(open_dataset(data), "day", "night"), Runtime(workers=0, trackers=())
    exact = {"freeze_batchnorm": True, "max_steps": 3, "batch_size": 6, "size": 32, "test_clips": 1}
    exact["optimizer"] = {"name": "sgd", "learning_rate": 0.1}
    variants = {name: (name, {}) for name in methods.registry.names()}
    variants |= {"acan-norm": ("acan", {"norm_weight": 0.05}), "coral": ("coral", {"weight": 1e8})}
    for label, (name, options) in variants.items():
        recipe = recipes.load("demo", exact, {"method": name, "method_options": {"dropout": 0, **options}})
        run(recipe, task, out / label, runtime)
    once = {"method": "infomax", "method_options": {"dropout": 0}, "encode_once": 2}
    run(recipes.load("demo", exact, once), task, out / "encode-once", runtime)
    if processes.world_size() > 1:
        waits = torch.distributed.group.WORLD._get_backend(torch.device("cpu")).options._timeout
        assert waits > timedelta(hours=24), "a rank must outwait another that fills a cache"
    for on in (True, False):
        recipe = recipes.load("demo", exact, {"freeze_batchnorm": False, "target_statistics": on})
        experiment = Experiment(recipe, task, RunFolder(out / f".{on}"), runtime)
        experiment.train()
        torch.save(
            experiment.model_for(experiment.unlabelled, 3).state_dict(), out / f"rank-{processes.rank()}-{on}.pt"
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
