"""The mixes of classes that the benchmarks draw from a pool of target clips."""

from collections.abc import Iterator

import numpy as np

MIXES = ("even", "long tail", "one at 85%", "half absent", "10 clips")


def draws(labels: np.ndarray, count: int) -> Iterator[tuple[str, np.ndarray]]:
    """`count` samples of each mix, as positions. The classes take turns at being the commonest."""
    rng, members = np.random.default_rng(0), [np.flatnonzero(labels == label) for label in np.unique(labels)]
    classes, most = len(members), min(map(len, members))
    rank = np.arange(classes)
    sizes = {
        "even": np.full(classes, 0.85 * most),
        "long tail": most * 0.1 ** (rank / (classes - 1)),
        "one at 85%": np.where(rank, most * 0.15 / 0.85 / (classes - 1), most),
        "half absent": np.where(rank < classes / 2, most, 0),
    }
    for mix, size in sizes.items():
        for number in range(count):
            order = [number % classes, *rng.permutation(np.delete(rank, number % classes))]
            whole = np.floor(size + rng.random(classes)).astype(int)
            yield mix, np.concatenate([rng.permutation(members[at])[:n] for at, n in zip(order, whole, strict=True)])
    for _ in range(count):
        yield "10 clips", rng.choice(len(labels), 10, replace=False)
