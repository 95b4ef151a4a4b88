"""The difference between two methods that were scored on the same videos with the same seeds."""

import numpy as np
from scipy.stats import t


def paired_interval(differences: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the mean of (seeds, videos) differences, allowing for other videos and other seeds.

    Seeds and videos are crossed random effects, with Satterthwaite's degrees of freedom. With one seed the interval
    covers the choice of videos alone.
    """
    seeds, videos = differences.shape
    mean, by_seed, by_video = differences.mean(), differences.mean(1), differences.mean(0)
    parts = [(by_video.var(ddof=1) / videos, videos - 1)]
    if seeds > 1:
        # Each video's own luck under a seed shows in both means, and is counted once.
        luck = np.square(differences - by_seed[:, None] - by_video + mean).sum() / (seeds - 1) / (videos - 1)
        parts.append((max(by_seed.var(ddof=1) / seeds - luck / differences.size, 0), seeds - 1))
    if not (variance := sum(part for part, _ in parts)):
        return mean, mean
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    reach = t.ppf(0.975, freedom) * variance**0.5
    return mean - reach, mean + reach
