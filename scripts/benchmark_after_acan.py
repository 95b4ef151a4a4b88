"""Self-training on the features of a sweep's finished ACAN runs, against each run's own classifier.

python scripts/benchmark_after_acan.py SWEEP
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from acan_train import AdaptiveClassifier, load_model
from acan_train.evaluation.paired import paired_interval
from acan_train.evaluation.predictions import predict_split
from acan_train.models.inputs import Reader
from acan_train.runs.folder import RunFolder


def hits_of(run, cache):
    """Of the classifier, of a ridge head on the source, and of that head after self-training."""
    model, settings, dataset = load_model(run.path), run.read_settings(), run.open_dataset(None)

    def outputs(domain):
        split = dataset.split(domain, "train").labelled(model.config.classes)
        return *(rows.numpy() for rows in predict_split(model, split, Reader(dataset, cache=cache))), split.labels

    (_, source, source_labels), (probabilities, target, labels) = outputs(settings.source), outputs(settings.target)
    ridge = AdaptiveClassifier().fit(source, source_labels)
    answers = probabilities.argmax(1), ridge.predict(target), ridge.adapt(target).predict(target)
    return settings, 100.0 * (np.array(answers) == labels)


def main(sweep):
    by_seed = defaultdict(lambda: defaultdict(list))
    for metrics in sorted(sweep.glob("*/paper/acan/seed-*/metrics.json")):
        settings, hits = hits_of(RunFolder(metrics.parent), sweep / "frames")
        by_seed[settings.recipe["seed"]][settings.target].append(hits)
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
