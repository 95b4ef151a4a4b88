"""Top-1 of the transformers script beside the default's, on the test bed's twelve tasks with an even target.

    python scripts/benchmarks/benchmark_peer.py BED [EVERY]

Both get the same clips, draws, classifier and adaptation, so only the features differ. The script is slow, so its
features are kept in BED/transformers, and EVERY=2 takes only every second clip of each class.
"""

import copy
import sys
from functools import cache, partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import torch
from benchmark_adaptation import DRAWS, REAL, default_model, encoded, interval, line, tasks
from class_mixes import draws
from transformers_peer import Peer

from acan_data import open_dataset
from acan_train import AdaptiveClassifier

PEER_WEIGHTS = np.repeat([1, 1, 0.7 * 2**0.5], [1024, 1024, 512])
"""As in the default, X-CLIP counts 0.7 times as much as a part of V-JEPA 2. It is half as wide."""

peer = cache(Peer)


def peer_row(bed: Path, split, index: int) -> torch.Tensor:
    if not (path := bed / "transformers" / f"{split.entries[index].content}.pt").exists():
        path.parent.mkdir(exist_ok=True)
        torch.save(peer().features([split.read(index)])[0], path)
    return torch.load(path)


@cache
def domain(bed: Path, every: int, name: str) -> tuple[torch.Tensor, np.ndarray]:
    """Each clip's features, the script's before the default's, and the names of the clips' classes."""
    split, (ours, classes) = open_dataset(bed / "real").split(name, "train"), encoded(name)
    chosen = np.concatenate([np.flatnonzero(classes == each)[::every] for each in np.unique(classes)])
    theirs = torch.stack([peer_row(bed, split, index) for index in chosen])
    return torch.cat([theirs, ours[chosen, 0]], dim=1), classes[chosen]


def top1(source, source_classes, pool, pool_classes, weights) -> np.ndarray:
    """Before and after adaptation."""
    plain, found = AdaptiveClassifier(feature_weights=weights).fit(source, source_classes), []
    for _, chosen in takewhile(lambda draw: draw[0] == "even", draws(pool_classes, DRAWS)):
        rows, classes = pool[chosen], pool_classes[chosen]
        found.append([each.score(rows, classes) for each in (plain, copy.deepcopy(plain).adapt(rows))])
    return 100 * np.mean(found, 0)


def main(bed: str, every: str = "1") -> None:
    line("Task", "transformers: unadapted", "adapted", "Default: unadapted", "adapted")
    weights, results = (PEER_WEIGHTS, default_model().frozen.emphasis().numpy()), []
    for name, source, pool in tasks(REAL, partial(domain, Path(bed), int(every))):
        sources, pools = (np.split(side.rows.numpy(), [len(PEER_WEIGHTS)], axis=1) for side in (source, pool))
        both = zip(sources, pools, weights, strict=True)
        figures = [top1(rows, source.labels.numpy(), others, pool.labels.numpy(), own) for rows, others, own in both]
        results.append(np.concatenate(figures))
        line(name, *results[-1])
    line("Mean", *np.mean(results, 0))
    gains = np.array(results)[:, 2:] - np.array(results)[:, :2]
    print(f"The default's lead, paired by task: {interval(gains[:, 0])} unadapted, {interval(gains[:, 1])} adapted")


if __name__ == "__main__":
    main(*sys.argv[1:])
