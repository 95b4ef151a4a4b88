"""Self-training on the features of a sweep's finished ACAN runs, against each run's own classifier.

python scripts/benchmark_after_acan.py SWEEP
"""

import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from acan_train import load_model, methods
from acan_train.encoders import Spec
from acan_train.evaluation.paired import paired_interval
from acan_train.evaluation.predictions import predict_split
from acan_train.features.adapter import Rows
from acan_train.methods import Table, Tables
from acan_train.models.inputs import reader_for
from acan_train.runs.folder import RunFolder


def hits_of(run, cache):
    """Of the classifier, of a ridge head on the source, and of that head after self-training."""
    model, settings, dataset = load_model(run.path), run.read_settings(), run.open_dataset(None)

    def outputs(domain):
        split = dataset.split(domain, "train").labelled(model.config.classes)
        inputs = reader_for(model, dataset, 0, cache).scoring(split, dataset.domain(domain).colour)
        return *predict_split(model, inputs), torch.tensor(split.labels)

    (_, source, source_labels), (probabilities, target, labels) = outputs(settings.source), outputs(settings.target)
    backbones = SimpleNamespace(spec=Spec(source.shape[1], 1), emphasis=model.method.encoder.emphasis)
    ridge = methods.create("ridge", Rows(backbones), len(model.config.classes))
    ridge.fit(Tables([Table(source[:, None], source_labels)], target[:, None]))
    answers = probabilities, ridge.without_adaptation().predict(target), ridge.predict(target)
    return settings, 100 * np.array([(each.argmax(1) == labels).numpy() for each in answers], float)


def main(sweep):
    by_seed = defaultdict(lambda: defaultdict(list))
    for metrics in sorted(sweep.glob("*/paper/acan/seed-*/metrics.json")):
        settings, hits = hits_of(RunFolder(metrics.parent), sweep / "frames")
        by_seed[settings.recipe.seed][settings.target].append(hits)
    # As in the sweep's table, each target video counts once.
    seeds = [np.hstack([np.mean(runs, 0) for runs in targets.values()]) for targets in by_seed.values()]
    classifier, *others = np.stack(seeds, 1)
    print(f"ACAN's classifier: {classifier.mean():.1f}, over {len(seeds)} seeds")
    for name, hits in zip(("A ridge head", "With self-training"), others, strict=True):
        low, high = paired_interval(hits - classifier)
        print(f"{name}: {hits.mean():.1f}, {(hits - classifier).mean():+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    main(Path(sys.argv[1]))
