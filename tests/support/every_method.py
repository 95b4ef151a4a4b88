"""Launched by the tests: trains every method in one set of processes, to pay for start-up only once."""

import sys
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from acan_train import methods, train
from acan_train.contract import STEPPING
from acan_train.features.backbones import Backbones
from acan_train.methods import ClassifierMethod
from acan_train.runs import result
from acan_train.runtime import processes


class Picky(ClassifierMethod):
    """Its terms, gradients and gathered rows depend on the clips, so that they differ between ranks."""

    def __init__(self, encoder, num_classes, config):
        super().__init__(encoder, num_classes, config)
        self.rare, self.unused = nn.Linear(num_classes, 1), nn.Linear(1, 1)

    def loss(self, batch, context):
        logits = self.predict(batch.source)
        terms = {"classification": cross_entropy(logits, batch.source_labels)}
        chosen = logits[batch.source_indices < 2]
        everyones = context.gather(chosen)
        if len(chosen):
            terms["rare"] = (self.rare(chosen) + everyones.mean()).square().sum() / len(logits)
        return terms


def main(data, out):
    def run(name, **settings):
        settings = {"workers": 0, "cache": out / "frames", "log_with": "none"} | exact | settings
        train(data, "day", "night", out / name, recipe="demo", **settings)

    exact = {"freeze_batchnorm": True, "max_steps": 3, "batch_size": 6, "size": 32, "test_clips": 1}
    exact["optimizer"] = {"name": "sgd", "learning_rate": 0.1}
    methods.registry.built_in["picky"] = "__main__:Picky"
    variants = {name: (name, {}) for name in (*STEPPING, "picky")}
    variants |= {"acan-norm": ("acan", {"norm_weight": 0.05}), "coral": ("coral", {"weight": 1e8})}
    for label, (name, options) in variants.items():
        run(label, method=name, method_options={"dropout": 0, **options})
    with patch.object(Backbones, "encode", autospec=True, side_effect=Backbones.encode) as encode:
        run("encode-once", method="infomax", encode_once=2, freeze_batchnorm=False, cache=out / "cache")
    (out / f"encoded-{processes.rank()}").write_text(str(sum(len(call.args[2]) for call in encode.call_args_list)))
    if processes.world_size() > 1:
        waits = processes._patient(torch.distributed.group.WORLD)._get_backend(torch.device("cpu")).options._timeout
        assert waits > timedelta(hours=24), "a rank must outwait another that fills a cache"
    for on in (True, False):
        with patch.object(result, "_answers", wraps=result._answers) as scoring:
            run(f".{on}", freeze_batchnorm=False, adapt=["statistics"] * on)
        torch.save(scoring.call_args.args[0].state_dict(), out / f"rank-{processes.rank()}-{on}.pt")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
