"""The difference between two methods that were scored on the same videos with the same seeds."""

import numpy as np
from scipy.stats import t


def paired_interval(differences: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the mean of (seeds, videos) differences, allowing for other videos and other seeds.

    Seeds and videos are crossed random effects. Each gives a t interval, and the two are added in quadrature. With
    one seed the interval covers the choice of videos alone.
    """
    seeds, videos = differences.shape
    mean, by_seed, by_video = differences.mean(), differences.mean(1), differences.mean(0)
    square = t.ppf(0.975, videos - 1) ** 2 * by_video.var(ddof=1) / videos
    if seeds > 1:
        # Each video's own luck under a seed shows in both means, and is counted once.
        luck = np.square(differences - by_seed[:, None] - by_video + mean).sum() / (seeds - 1) / (videos - 1)
        square += t.ppf(0.975, seeds - 1) ** 2 * max(by_seed.var(ddof=1) / seeds - luck / differences.size, 0)
    return mean - square**0.5, mean + square**0.5
